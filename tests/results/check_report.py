"""The page in headless Chromium, and the events in TensorBoard's own reader."""

import datetime
import functools
import io
import itertools
import json
import re
import shutil
import unittest

import numpy as np
from browser import PageCase
from PIL import Image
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


@functools.cache
def loans():
    """Dates, blank dates, a blank category, and amounts that are all different."""
    random, first = np.random.default_rng(4), datetime.date(2021, 1, 1)
    lines = ["opened,closed,region,amount"]
    for i in range(200):
        opened, closed = (first + datetime.timedelta(days) for days in (i, 300 + i * 7 % 200))
        region = ("north", "south", "")[i % 3]
        lines.append(f"{opened},{closed if i % 4 else ''},{region},{random.lognormal(8):.0f}")
    (SCRATCH / "loans.csv").write_text("\n".join(lines))
    return train("loans", {"path": str(SCRATCH / "loans.csv")}, grid__size=1)


def cells_of(page, selector):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"{selector} tr").all()[1:]]


def copy_of(run, name):
    return shutil.copytree(run, SCRATCH / name)


class Page(PageCase):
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

    def test_a_tables_scores_stand_beside_those_of_real_rows(self):
        held_out = shutil.copy(table()["path"], SCRATCH / "held-out.csv")
        data = {**table(), "target": MARKUP, "test_path": str(held_out)}
        run = train("tested", data, grid__size=1)
        scores = json.loads((run / "scores.json").read_text())
        result, floor = scores["result"], scores["floor"]
        master("report", run, "--no-real-samples", "-o", "tested.html")
        self.assertNotIn("held-out.csv", (SCRATCH / "tested.html").read_text())
        narrow = {"viewport": {"width": 380, "height": 700}}
        own, shared = self.open(run / "report.html"), self.open(SCRATCH / "tested.html", **narrow)
        names = ("shapes", "pairs", "detector", "utility", "exact_matches", "closest_row")
        for page in (own, shared):
            self.assertRegex(self.sections(page), "^summary table-scores samples ")
            self.assertNotIn("FID", page.inner_text("#summary"))
            rows, tiles = cells_of(page, "#table-scores"), page.locator(".leading > div").all()
            for name, row, tile in zip(names, rows, tiles, strict=True):
                shown = [float(t[:-1]) / 100 if "%" in t else float(t) for t in row[1:3]]
                np.testing.assert_allclose(shown, [result[name], floor[name]], atol=6e-4)
                self.assertEqual(tile.inner_text(), "{}\n{}\nreal rows: {}".format(*row))
            for words in (MARKUP, "took no part in training", "None of this is a guarantee of"):
                self.assertIn(words, page.inner_text("#table-scores"))
            pairs = [" \u00d7 ".join(pair["columns"]) for pair in result["table"]["worst_pairs"]]
            self.assertEqual([row[0] for row in cells_of(page, "#pairs")], pairs)
        shapes = [[each["score"], each["floor"]] for each in result["table"]["shapes"]]
        charted = [re.findall(r"[\d.]+", text) for text in own.locator(".shape").all_inner_texts()]
        for shown in (charted, [row[1:3] for row in cells_of(shared, "#shapes")]):
            np.testing.assert_allclose(np.array(shown, float), shapes, atol=6e-4)

    def test_a_table_says_how_to_get_what_is_missing(self):
        text = self.open(loans() / "report.html").inner_text("#table-scores")
        for words in ("Set dataloader.target", "set dataloader.test_path", "has seen them"):
            self.assertIn(words, text)

    def test_blanks_dates_and_true_rows(self):
        page = self.open(loans() / "report.html")
        opened, closed, region, _ = page.locator("#columns figure").all()
        self.assertEqual(opened.locator("text").all_text_contents()[-2], "2021-01-01")
        self.assertRegex(opened.locator("text").all_text_contents()[-1], r"^2021-07-\d\d$")
        self.assertEqual(opened.locator(".blanks").count(), 0)
        self.assertRegex(closed.locator(".blanks").inner_text(), r"^\(blank\) [\d.]+% 25.0%$")
        self.assertIn("(blank)", region.locator("text").all_text_contents())
        rows = [[v or "(blank)" for v in row.values()] for row in read_csv(SCRATCH / "loans.csv")]
        real = cells_of(page, "#samples figure:last-child")
        nearest = [row[2:] for row in cells_of(page, "#nearest") if row[0] == "nearest"]
        self.assertEqual((len(real), len(nearest)), (8, 6))
        self.assertEqual([row for row in real + nearest if row not in rows], [])

    def test_a_table_without_its_scores_leads_with_fid(self):
        run = copy_of(loans(), "unscored")
        scores = json.loads((run / "scores.json").read_text())
        older = {k: v for k, v in scores["result"].items() if k not in ("shapes", "table")}
        for changed in ({**scores, "result": older}, {"format": 1, "state": "interrupted"}):
            (run / "scores.json").write_text(json.dumps(changed))
            master("report", run)
            page = self.open(run / "report.html")
            self.assertRegex(page.inner_text("#summary"), "^FID")
            self.assertEqual(page.locator("#table-scores, #pairs, #shapes, .shape").count(), 0)

    def test_a_long_table_is_shown_as_its_lines(self):
        lines = [f"p{i},{day},{i * 10 + day}" for i in range(60) for day in range(2 + i % 5)]
        (SCRATCH / "long.csv").write_text("\n".join(["who,day,pulse", *lines]))
        data = {"path": str(SCRATCH / "long.csv"), "sequence_id": "who", "sequence_time": "day"}
        run = train("long", data, grid__size=2)
        page = self.open(run / "report.html")
        names = page.locator("#samples th").all_inner_texts()
        self.assertEqual(names, ["who (made up)", "day", "pulse", "day", "pulse"])
        real = [row for row in cells_of(page, "#samples figure:last-child") if len(row) == 2]
        self.assertGreaterEqual(len(real), 6)
        for day, pulse in real:
            self.assertIn(f"p{int(pulse) // 10},{day},{pulse}", lines)
        page.fill("#columns input", "6")
        captions = [
            text.split()[0] for text in page.locator("#columns figcaption").all_inner_texts()
        ]
        self.assertEqual(captions, ["steps", "day@6", "pulse@6"])
        master("report", run, "--no-real-samples")
        page = self.open(run / "report.html")
        self.assertIn("Learnt columns: day, pulse\n", page.inner_text("#samples"))
        self.assertIn("a whole sequence is scored as one row", page.inner_text("#table-scores"))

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
