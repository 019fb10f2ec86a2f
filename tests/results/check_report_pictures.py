"""The parts of the page that only pictures have: the slider, the classes and the features."""

import base64
import functools
import io
import json
import shutil
import unittest

import numpy as np
from browser import PageCase
from PIL import Image
from support import SCRATCH, images, master, train

CLASSES = {"7": 60, "<b id=intruder>bold": 100, "größe & 100%": 60, "secret ward": 20}
LABEL = {"type": "embedding", "outputs": 32, "name": "label"}
HIDDEN = {"type": "linear", "outputs": 32}
LAYERS = [LABEL, {"type": "concat", "from": ["input", "label"]}, HIDDEN, "leaky_relu", "linear"]
CRITIC = [{**HIDDEN, "name": "picture"}, LABEL, {"type": "add", "from": ["picture", "label"]}]
CONDITIONAL = {
    "network__generator": [*LAYERS, "tanh"],
    "network__discriminator": [*CRITIC, "leaky_relu", HIDDEN, "leaky_relu", "linear"],
}
NOT_INCEPTION, WEAK = "not the Inception FID of papers", "can rate bad pictures well"


@functools.cache
def named_run():
    """Each class has a bright bar in a row of its own."""
    random = np.random.default_rng(5)
    for label, (name, count) in enumerate(CLASSES.items()):
        (SCRATCH / "named" / name).mkdir(parents=True)
        for i in range(count):
            pixels = random.integers(0, 60, (8, 8), dtype=np.uint8)
            pixels[2 * label] += 190
            Image.fromarray(pixels).save(SCRATCH / "named" / name / f"{i}.png")
    data = {"path": "named", "image_size": 8, "batch_size": 8, "n_batches": 0}
    settings = {
        "trainer__n_iterations": 100,
        "trainer__params__default_adam_learning_rate": 0.002,
        "trainer__params__score__features": "classifier",
    }
    return train("named-run", data, grid__size=2, **settings, **CONDITIONAL)


def pixels_of(picture):
    encoded = picture.get_attribute("src").split(",")[1]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))


def bars_in(strip):
    return [pixels_of(each).mean(1).argmax() / 2 for each in strip.locator("img").all()]


def with_scores(name, change):
    """The report of a copy of the run, and its page for sharing."""
    run = shutil.copytree(named_run(), SCRATCH / name)
    scores = json.loads((run / "scores.json").read_text())
    change(scores)
    (run / "scores.json").write_text(json.dumps(scores))
    master("report", run)
    master("report", run, "--no-real-samples", "-o", f"{name}.html")
    return run / "report.html", SCRATCH / f"{name}.html"


class Pictures(PageCase):
    def test_the_keyboard_moves_through_the_iterations(self):
        result = json.loads((named_run() / "scores.json").read_text())["result"]
        page = self.open(named_run() / "report.html")
        self.assertIn(f"in {result['name']}/ (the result)", page.inner_text("#timeline"))
        page.focus("#timeline input")
        page.keyboard.press("Home")
        stops, sheets = sorted({*range(10, 101, 10), result["iteration"]}), set()
        for iteration in stops:
            self.assertEqual(page.inner_text("#timeline output"), str(iteration))
            self.assertIn(f"at iteration {iteration},", page.inner_text("#timeline figcaption"))
            sheets.add(page.get_attribute("#timeline img", "src"))
            page.keyboard.press("ArrowRight")
        self.assertEqual(len(sheets), len(stops))
        page.keyboard.press("ArrowLeft")
        page.reload()
        self.assertEqual(page.inner_text("#timeline output"), str(stops[-2]))

        sheet = pixels_of(page.locator("#timeline img"))[2:, 2:].reshape(6, 10, 6, 10)
        bars = sheet[:, :8, :, :8].mean(3).argmax(1).flatten() / 2
        self.assertGreater(np.mean(bars == np.arange(36) // 9), 0.8)

    def test_each_class_has_a_row_under_its_name(self):
        page = self.open(named_run() / "report.html")
        names = ["class 7", *[*CLASSES][1:]]
        self.assertEqual(page.locator("#class-rows b").all_inner_texts(), names)
        self.assertIn("8.33% of the data", page.locator("#class-rows .label").last.inner_text())
        strips = np.array([bars_in(strip) for strip in page.locator("#class-rows .strip").all()])
        wanted = np.arange(4)[:, None].repeat(8, 1)
        np.testing.assert_array_equal(strips[1::2], wanted)
        self.assertGreater(np.mean(strips[::2] == wanted), 0.8)
        for name in names:
            self.assertIn(f"{name}: ", page.text_content("#classes"))
        self.open(named_run() / "report.html", viewport={"width": 380, "height": 700})

    def test_a_page_for_sharing_numbers_the_classes(self):
        _, path = with_scores("anonymous", lambda scores: None)
        for secret in ("secret ward", "intruder", "größe", '"share"'):
            self.assertNotIn(secret, path.read_text())
        page = self.open(path)
        labels = page.locator("#class-rows .label").all_inner_texts()
        self.assertEqual(labels, [f"class {label}" for label in range(4)])
        self.assertEqual(page.locator("#class-rows img").count(), 4 * 8)
        self.assertEqual(page.locator("#timeline img").count(), 1)

    def test_of_many_classes_the_rarest_and_the_commonest_are_shown(self):
        for label in range(23):
            (SCRATCH / "many" / f"c{label:02}").mkdir(parents=True)
            for i in range(2 + label):
                picture = Image.new("L", (8, 8), 10 * label + i)
                picture.save(SCRATCH / "many" / f"c{label:02}" / f"{i}.png")
        run = train("many-run", {"path": "many", "image_size": 8}, grid__size=1, **CONDITIONAL)
        page = self.open(run / "report.html")
        names = [f"c{label:02}" for label in (*range(10), *range(13, 23))]
        self.assertEqual(page.locator("#class-rows b").all_inner_texts(), names)
        self.assertIn("20 of the 23 classes", page.inner_text("#class-rows"))
        self.assertEqual(page.locator("#class-rows .strip").nth(1).locator("img").count(), 2)

    def test_a_result_that_was_beaten_says_why(self):
        self.assertNotIn("copies", self.open(named_run() / "report.html").inner_text("#choice"))
        for path in with_scores("copying", lambda scores: scores["candidates"][1].update(fid=0)):
            self.assertIn("copies training pictures", self.open(path).inner_text("#choice"))

    def test_weak_features_are_called_so(self):
        for path in with_scores("weak", lambda scores: None):
            page = self.open(path)
            for place in ("#features", "#scores", "#curves"):
                for words in ("“classifier", NOT_INCEPTION, WEAK):
                    self.assertIn(words, page.inner_text(place))
            self.assertNotIn("cannot be compared", page.inner_text("#curves"))
            self.assertNotIn("held-out", page.inner_text("main"))
        self.assertIn(WEAK, master("runs", named_run()).stderr)

    def test_final_scores_are_kept_apart_from_those_of_training(self):
        for path in with_scores("resnet", lambda scores: scores.update(features="resnet18@3f9a")):
            page = self.open(path)
            self.assertRegex(page.inner_text("#features"), f"“resnet18.*{NOT_INCEPTION}.$")
            self.assertRegex(page.inner_text("#curves"), "“classifier.*weak.*cannot be compared")
            self.assertIn("FID in training", page.inner_text("#curves figcaption"))
        own, shared = with_scores("onnx", lambda scores: scores.update(features="v3.onnx@12ab"))
        for path, name in ((own, "v3.onnx@12ab"), (shared, "an ONNX file")):
            page = self.open(path)
            self.assertEqual(page.inner_text("#features"), f"Measured on the features “{name}”.")
        self.assertNotIn("secret ward", self.open(own).text_content("#classes"))

        def unfinished(scores):
            scores.update(state="interrupted", features="resnet18@3f9a", result={"name": "best"})

        page = self.open(with_scores("unfinished", unfinished)[0])
        self.assertIn("in training, on the features “classifier@", page.inner_text("#features"))
        self.assertNotIn("Floor", page.inner_text("#summary"))
        self.assertIn("at iteration 100,", page.inner_text("#timeline figcaption"))

    def test_the_grid_is_a_map_of_the_regions(self):
        run = train("divided", images(), grid__size=2, grid__regions="clusters")
        master("report", run, "--no-real-samples", "-o", "divided.html")
        for path, sheets in ((run / "report.html", 2), (SCRATCH / "divided.html", 1)):
            tiles = self.open(path).locator("#regions figure").all()
            self.assertEqual([tile.locator("img").count() for tile in tiles], [sheets] * 4)
            self.assertRegex(tiles[3].inner_text(), r"cell-1-1 covers [\d.]+%")

    def test_held_out_pictures_are_named(self):
        def hold_out(scores):
            scores["held_out"] = "test"
            for cell in scores["cells"]:
                cell["training_fid"] = cell["fid"]

        for path in with_scores("tested", hold_out):
            page = self.open(path)
            for place in ("#features", "#scores"):
                self.assertIn("against held-out pictures", page.inner_text(place))
            self.assertIn("other pictures, and cannot be compared", page.inner_text("#curves"))
        shutil.copytree(SCRATCH / "tested", SCRATCH / "listed/run")
        self.assertIn(" (held out)", master("runs", "--output-dir", "listed").stdout)


if __name__ == "__main__":
    unittest.main()
