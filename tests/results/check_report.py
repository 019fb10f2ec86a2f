"""The page in headless Chromium, and the events in TensorBoard's own reader."""

import functools
import io
import itertools
import json
import shutil
import unittest

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from support import (
    COLUMNS,
    KINDS,
    MARKUP,
    SCRATCH,
    images,
    master,
    read_csv,
    sequences,
    table,
    train,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

NAME = "<i id=intruder>bars"


@functools.cache
def image_run():
    return train(NAME, images(), grid__size=3, network__width=16)


def copy_of(run, name):
    return shutil.copytree(run, SCRATCH / name)


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        cls.browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"],
        )
        cls.addClassCleanup(cls.browser.close)

    def open(self, path, **options):
        """The page must raise no error, fetch nothing, and make no element of the user's text."""
        page, problems = self.browser.new_page(offline=True, **options), []
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.is_navigation_request() or problems.append(r.url))
        self.addCleanup(lambda: self.assertEqual(problems, []))
        self.addCleanup(page.close)
        page.clock.install()
        page.goto(path.as_uri())
        self.assertEqual(problems, [])
        self.assertEqual(page.locator("#intruder").count(), 0)
        self.assertNotRegex(page.inner_html("main"), r"\b(NaN|undefined|Infinity)\b|>(null|false)<")
        self.assertTrue(page.evaluate("[...document.images].every(image => image.naturalWidth)"))
        self.assertTrue(page.evaluate("document.body.scrollWidth <= innerWidth"))
        return page

    def sections(self, page):
        return " ".join(page.eval_on_selector_all("section", "all => all.map(each => each.id)"))

    def test_images_show_the_runs_figures(self):
        run = image_run()
        page = self.open(run / "report.html")
        scores = json.loads((run / "scores.json").read_text())
        self.assertEqual(page.inner_text("h1"), NAME + "finished")
        self.assertEqual(
            self.sections(page),
            "summary samples grid curves lineage scores result nearest config",
        )
        best = scores["result"]["fid"]
        self.assertAlmostEqual(float(page.inner_text("#summary strong")) / best, 1, delta=1e-3)
        self.assertEqual(page.locator("#classes rect").count(), 8)
        self.assertEqual(page.text_content("#config pre"), (run / "config.yml").read_text())

    def test_an_earlier_result_is_named_and_marked(self):
        stages = [{"iterations": 12, "learning_rate": 0.005}, {"iterations": 4, "learning_rate": 3}]
        wrecked = {"stages": stages, "trainer__n_iterations": 16, "network__width": 16}
        run = train("wrecked", images(), grid__size=2, **wrecked)
        result = json.loads((run / "scores.json").read_text())["result"]
        self.assertEqual(result["name"], "best")
        name = f"the mixture of {result['origin']} at iteration {result['iteration']}"
        master("report", run, "--no-real-samples", "-o", "wrecked.html")
        for path in (run / "report.html", SCRATCH / "wrecked.html"):
            page = self.open(path)
            self.assertIn(f"The result is {name}, in the folder best/.", page.inner_text("#choice"))
            self.assertIn(name, page.inner_text("#samples figcaption"))
            for shown in ("#summary strong", "#scores td:nth-child(2)"):
                self.assertAlmostEqual(float(page.inner_text(shown)) / result["fid"], 1, delta=1e-3)
            mark = page.locator("#curves g.result").first
            self.assertEqual(mark.text_content(), f"result: {result['iteration']}")
            self.assertEqual(mark.locator("circle").count(), 1)

    def test_the_slider_and_cells_answer(self):
        run = image_run()
        page, rows = self.open(run / "report.html"), read_csv(run / "metrics.csv")
        cells = page.locator("#grid .map button")
        page.select_option("#grid select", "generator_loss")
        for iteration in (1, 3):
            page.fill("#grid input", str(iteration - 1))
            wanted = [float(r["generator_loss"]) for r in rows if r["iteration"] == str(iteration)]
            np.testing.assert_allclose([*map(float, cells.all_inner_texts())], wanted, rtol=6e-3)
        self.assertEqual(page.inner_text("#lineage output"), "3")

        cells.nth(1).click()
        page.keyboard.press("ArrowDown")
        page.reload()
        self.assertEqual(page.inner_text("#cell h3"), "cell-1-1")
        self.assertEqual(page.inner_text("#grid output"), "3")
        weights = json.loads((run / "scores.json").read_text())["cells"][4]["weights"]
        self.assertEqual(
            page.inner_text("#cell td") + ".safetensors", max(weights, key=weights.get)
        )
        self.assertEqual(page.locator("#cell img").count(), 1)

    def test_light_dark_and_narrow(self):
        for scheme in ("light", "dark"):
            narrow = {"width": 380, "height": 700}
            page = self.open(image_run() / "report.html", color_scheme=scheme, viewport=narrow)
            shade = np.median(
                Image.open(io.BytesIO(page.screenshot())).convert("L").crop((0, 0, 380, 200))
            )
            self.assertTrue(shade > 200 if scheme == "light" else shade < 50, shade)

    def test_a_table_keeps_its_names_as_text(self):
        run = train("table", table(), grid__size=1)
        page = self.open(run / "report.html")
        self.assertEqual(page.locator("#samples th").all_inner_texts(), 2 * COLUMNS)
        self.assertEqual(page.locator("#columns figure").count(), 4)
        self.assertEqual(page.locator("#columns path.real").count(), 3)
        for kind in KINDS:
            self.assertIn(kind, page.text_content("#columns"))
        self.assertNotIn("lineage", self.sections(page))

        stamps = [row["stamp"] for row in read_csv(SCRATCH / "table.csv")]
        master("report", run, "--no-real-samples", "-o", "shared.html")
        self.assertGreater(sum(s in (run / "report.html").read_text() for s in stamps), 20)
        shared = (SCRATCH / "shared.html").read_text()
        self.assertEqual([s for s in [*stamps, "__proto__", "table.csv"] if s in shared], [])
        page = self.open(SCRATCH / "shared.html")
        self.assertEqual(page.locator(".real").count(), 0)
        self.assertIn(", ".join(COLUMNS), page.inner_text("#samples"))
        self.assertIn("folder is not for sharing", page.inner_text("header"))
        self.assertIn("trainer.n_iterations: 4\n", page.text_content("#config pre"))

    def test_identifiers_are_shown_made_up(self):
        rows = "".join(f"{i % 9},pat{i % 40}@clinic.org,{'ab'[i % 2]}\n" for i in range(200))
        (SCRATCH / "people.csv").write_text(f"dose,email,ward\n{rows}")
        run = train("people", {"path": str(SCRATCH / "people.csv")}, grid__size=1)
        generated = self.open(run / "report.html").locator("#samples table").first
        names = generated.locator("th").all_inner_texts()
        self.assertEqual(names, ["dose", "email (made up)", "ward"])
        self.assertIn("@example.com", generated.locator("td").nth(1).inner_text())

    def test_warnings_stand_at_the_top_as_text(self):
        run = copy_of(image_run(), "warned")
        scores = json.loads((run / "scores.json").read_text())
        warnings = [MARKUP, "größe & 100%"]
        (run / "scores.json").write_text(json.dumps({**scores, "warnings": warnings}))
        lines = (run / "metrics.csv").read_text().splitlines(keepends=True)
        (run / "metrics.csv").write_text("".join(lines[:1] + lines[1 + 9 :]))
        master("report", run)
        notices = self.open(run / "report.html").locator("header .notice").all_inner_texts()
        self.assertEqual(notices[:2], warnings)
        self.assertIn("lacks 9 rows", notices[2])

        master("report", run, "--no-real-samples")
        page = self.open(run / "report.html")
        self.assertIn("gave 2 warnings", page.inner_text("header"))
        self.assertEqual(page.locator("#samples img").count(), 1)

    def test_an_axis_tells_close_large_values_apart(self):
        stamps = "".join(f"{1_700_000_000 + i}\n" for i in range(90))
        (SCRATCH / "stamps.csv").write_text(f"stamp\n{stamps}")
        run = train("stamps", {"path": str(SCRATCH / "stamps.csv")}, grid__size=1)
        page = self.open(run / "report.html")
        ticks = page.locator("#columns text[text-anchor=middle]").all_text_contents()
        self.assertGreater(len({float(tick) for tick in ticks}), 1)
        features = json.loads((run / "scores.json").read_text())["features"]
        self.assertIn(features, page.text_content("header"))

    def test_sequences_points_and_runs_without_scores(self):
        page = self.open(train("walks", sequences(), grid__topology="ring") / "report.html")
        self.assertEqual(page.locator("#samples path.real").count(), 16)
        page = self.open(train("points", {"dataset_name": "grid"}, grid__size=1) / "report.html")
        self.assertEqual(page.locator("#samples svg").count(), 2)
        bare = {"master__calculate_score": False, "trainer__params__score__enabled": False}
        page = self.open(train("bare", images(), trainer__n_iterations=0, **bare) / "report.html")
        self.assertEqual(self.sections(page), "summary samples grid result config")

    def test_only_the_best_64_cells_have_samples(self):
        small = {"network__width": 4, "trainer__n_iterations": 1, "master__score_sample_size": 10}
        run = train("wide", table(), grid__size=9, dataloader__n_batches=1, **small)
        page = self.open(run / "report.html")
        fids = [cell["fid"] for cell in json.loads((run / "scores.json").read_text())["cells"]]
        for rank, tables in ((63, 2), (64, 1)):
            page.locator("#grid .map button").nth(
                int(np.argsort(fids, kind="stable")[rank])
            ).click()
            self.assertEqual(page.locator("#cell table").count(), tables)

    def test_a_long_history_of_32x32_cells_is_thinned(self):
        run = SCRATCH / "large"
        run.mkdir()
        (run / "config.yml").write_text("grid: {size: 32}")
        (run / "scores.json").write_text('{"format": 1, "state": "running"}')
        with open(run / "metrics.csv", "w") as file:
            file.write("iteration,cell,generator_loss,fid\n")
            for i, cell in itertools.product(range(1, 202), range(1024)):
                fid = "" if i % 50 else 2000 - cell - i
                file.write(f"{i},cell-{cell // 32}-{cell % 32},{i + cell},{fid}\n")
        master("report", run)
        self.assertLess((run / "report.html").stat().st_size, 1e6)
        page = self.open(run / "report.html")
        self.assertEqual(page.inner_text(".state"), "killed")
        self.assertIn("777\nin training: cell-31-31, iteration 200", page.inner_text("#summary"))
        cells = page.locator("#grid .map button")
        self.assertEqual(cells.nth(33).get_attribute("title"), "cell-1-1: 1767")
        page.select_option("#grid select", "generator_loss")
        self.assertEqual(cells.nth(1023).get_attribute("title"), "cell-31-31: 1224")

    def test_a_running_page_reloads_itself(self):
        path = SCRATCH / "live.html"
        finished = (image_run() / "report.html").read_text()
        path.write_text(finished.replace('"state":"finished"', '"state":"running"'))
        page = self.open(path)
        self.assertIn("Time left", page.inner_text("#summary"))
        path.write_text(finished)
        page.clock.fast_forward(11_000)
        page.wait_for_selector(".state.finished")


class TensorBoard(unittest.TestCase):
    def assert_matches(self, reader, run):
        reader.Reload()
        rows = read_csv(run / "metrics.csv")
        for name in ("generator_loss", "discriminator_learning_rate", "fid"):
            steps = sorted({int(row["iteration"]) for row in rows if row[name]})
            values = np.array([float(row[name]) for row in rows if row[name]]).reshape(-1, 9)
            wanted = {"min": values.min(1), "mean": values.mean(1), "cell-1-2": values[:, 5]}
            for tag, numbers in wanted.items():
                events = reader.Scalars(f"{name}/{tag}")
                self.assertEqual([event.step for event in events], steps)
                np.testing.assert_allclose([e.value for e in events], numbers, rtol=1e-6)

    def test_scalars_and_pictures(self):
        reader = EventAccumulator(str(image_run() / "tensorboard"))
        self.assert_matches(reader, image_run())
        self.assertEqual(len(reader.Scalars("final/fid")), 1)
        for tag in ("samples/real", "samples/generated"):
            event = reader.Images(tag)[-1]
            picture = Image.open(io.BytesIO(event.encoded_image_string))
            self.assertEqual(picture.size, (event.width, event.height))
            self.assertGreater(np.asarray(picture).std(), 1)

    def test_an_open_reader_follows_a_run_that_went_back(self):
        run = copy_of(image_run(), "cut")
        reader = EventAccumulator(str(run / "tensorboard")).Reload()
        lines = (run / "metrics.csv").read_text().splitlines(keepends=True)
        for kept in (lines[: 1 + 2 * 9], lines):
            (run / "metrics.csv").write_text("".join(kept))
            master("report", run)
            self.assert_matches(reader, run)


if __name__ == "__main__":
    unittest.main()
