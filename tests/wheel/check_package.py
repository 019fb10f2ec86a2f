"""The installed wheel: its libraries, `fit` and `Model`. `.ci/checks/manual.sh` runs this."""

import datetime
import decimal
import html
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import quadrille

PACKAGE = Path(quadrille.__file__).parent
ROWS = 300
SMALL = {"network.width": 16, "master.score_sample_size": 100}
UNSCORED = {**SMALL, "master.calculate_score": False, "report.enabled": False}
QUICK = {"iterations": 2, "progress": False, "device": "cpu"}


def every_dtype():
    random = np.random.default_rng(1)

    def pick(values):
        return [values[i] for i in random.integers(len(values), size=ROWS)]

    def after(start, most, unit):
        return pd.Timestamp(start) + pd.to_timedelta(random.integers(most, size=ROWS), unit)

    return pd.DataFrame(
        {
            "plan": pick(["basic", "team", "NA", "=1+1", 'a,"b"\nc', None]),
            "email": pd.Categorical([f"secret{i}@corp.test" for i in range(ROWS)]),
            "size": pd.Categorical(pick(["S", "M", "L", None]), ["S", "M", "L", "XL"], True),
            "band": pd.cut(random.uniform(size=ROWS), [0, 0.25, 0.5, 1]),
            "dose": pd.Categorical(7 * random.integers(60, size=ROWS)),
            "zip": pd.array(pick(["02134", "10001", "94103"]), "string"),
            "version": pick(["1.10", "1.1", "401", "2e5", "?"]),
            "strength": pd.Categorical(pick(["0.5", "1", "NA"]), ["0.5", "1", "NA", "secret1"]),
            "id": np.arange(ROWS, dtype=np.int16),
            "seats": random.integers(100, size=ROWS, dtype=np.uint8),
            "children": pd.array(pick([0, 1, 2, None]), "Int64"),
            "fee": np.where(random.uniform(size=ROWS) < 0.2, np.nan, random.normal(size=ROWS)),
            7: random.normal(size=ROWS).astype(np.float32) * 1e-7,
            "renewed": pick([True, False]),
            "agreed": pd.array(pick([True, False, None]), "boolean"),
            "joined": after("2021-01-01", 900, "D").where(random.uniform(size=ROWS) < 0.8),
            "seen": after("2021-01-01", 10**7, "s").tz_localize("UTC").tz_convert("Europe/Paris"),
            "due": after("2022-01-01", 900, "D").date,
            "month": after("2020-01-01", 900, "D").to_period("M"),
            "wait": pd.to_timedelta(random.integers(10**4, size=ROWS), "s"),
            " price ": [decimal.Decimal(int(n)) / 100 for n in random.integers(9999, size=ROWS)],
        }
    )


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="a b;$(c) '")
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)

    def run(self, result=None):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", quadrille.QuadrilleWarning)
            return super().run(result)


class Tables(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.frame = every_dtype()
        with warnings.catch_warnings(record=True) as cls.warned:
            warnings.simplefilter("always")
            cls.model = quadrille.fit(
                cls.frame, cls.folder / "run", target="renewed", settings=SMALL, **QUICK
            )
        cls.rows = cls.model.sample(2000, seed=1)

    def test_samples_have_the_frames_columns_and_dtypes(self):
        pd.testing.assert_index_equal(self.rows.columns, self.frame.columns)
        pd.testing.assert_series_equal(
            self.rows.dtypes.drop(["email", "id"]), self.frame.dtypes.drop(["email", "id"])
        )
        self.assertIsInstance(self.rows["due"][0], datetime.date)
        self.assertIsInstance(self.rows[" price "][0], decimal.Decimal)

    def test_a_run_that_is_opened_again_lacks_only_the_unused_categories(self):
        again = quadrille.Model(self.model.folder).sample(2000, seed=1)
        self.assertEqual(list(again["size"].cat.categories), ["S", "M", "L"])
        pd.testing.assert_frame_equal(again, self.rows, check_categorical=False)

    def test_values_and_blanks_come_back_as_they_were(self):
        texts = ("plan", "size", "band", "zip", "version", "strength")
        self.assertLessEqual(set(self.rows["dose"]), set(self.frame["dose"]))
        for name in (*texts, "children", "renewed", "agreed"):
            self.assertEqual(set(self.rows[name].dropna()), set(self.frame[name].dropna()), name)
        blanks = (self.rows.isna().mean() - self.frame.isna().mean()).abs()
        self.assertTrue((blanks < 0.06).all(), blanks)
        for name in ("seats", "fee", 7, "joined", "seen", "due", "month", "wait", " price "):
            real, made = self.frame[name].dropna(), self.rows[name].dropna()
            self.assertTrue(made.between(real.min(), real.max()).all(), name)
            self.assertGreater(made.nunique(), 20, name)

    def test_identifiers_are_warned_of_and_stored_nowhere(self):
        self.assertTrue(any("email" in str(warning.message) for warning in self.warned))
        self.assertFalse(self.rows["email"].str.contains("secret").any())
        for path in self.model.folder.rglob("*"):
            self.assertFalse(path.is_file() and b"secret1" in path.read_bytes(), path)

    def test_where_takes_pythons_values(self):
        rows = self.model.sample(20, {"plan": "=1+1", "renewed": True, "children": [1, None]})
        self.assertEqual(set(rows["plan"]), {"=1+1"})
        self.assertTrue(rows["renewed"].all() and (rows["children"].fillna(1) == 1).all())
        with self.assertRaisesRegex(quadrille.InputError, "did you mean.*team"):
            self.model.sample(1, {"plan": "teem"})

    def test_only_a_seed_repeats_samples(self):
        self.assertTrue(self.model.sample(5, seed=3).equals(self.model.sample(5, seed=3)))
        self.assertFalse(self.model.sample(5).equals(self.model.sample(5)))

    def test_scores_and_report_are_the_runs(self):
        stored = json.loads((self.model.folder / "scores.json").read_text())
        self.assertEqual(self.model.scores["utility"], stored["result"]["utility"])
        self.assertEqual(self.model.scores["floor"]["pairs"], stored["floor"]["pairs"])
        shown = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<]*)"></iframe>', self.model._repr_html_())
        self.assertEqual(html.unescape(shown[1]), (self.model.folder / "report.html").read_text())

    def test_a_refusal_is_the_masters_and_changes_nothing(self):
        with self.assertRaisesRegex(ValueError, "--overwrite"):
            quadrille.fit(self.frame[["plan"]], self.model.folder, **QUICK)
        with self.assertRaisesRegex(quadrille.InputError, "did you mean --grid"):
            quadrille.fit(self.frame, self.folder / "other", gird=2)
        self.assertFalse((self.folder / "other").exists())
        self.assertTrue(self.model.sample(2000, seed=1).equals(self.rows))

    def test_a_file_gives_a_frame_even_over_a_frames_run(self):
        path, run = self.folder / "a: b.csv", self.folder / "file"
        chosen = {**UNSCORED, "dataloader.columns": ["version", {"fee": "real"}]}
        rows = quadrille.fit(self.frame, run, settings=chosen, **QUICK).sample(200)
        self.assertEqual(list(rows), ["version", "fee"])
        self.assertEqual(set(rows["version"]), set(self.frame["version"]))
        self.frame[["seats", "fee"]].to_csv(path, index=False)
        rows = quadrille.fit(path, run, overwrite=True, settings=UNSCORED, **QUICK).sample(9)
        pd.testing.assert_series_equal(rows.dtypes, pd.read_csv(path).dtypes)
        self.assertFalse((run / "quadrille-dtypes.json").exists())

    def test_every_row_of_a_frame_counts(self):
        rows = [(0, 1), (1, 1), (None, None), (1, 0)] * 50
        for labels in ([0, 1], pd.MultiIndex.from_tuples([("a", "x"), ("a", 2)])):
            frame = pd.DataFrame(rows, columns=labels, dtype="Int8")
            model = quadrille.fit(
                frame, self.folder / "rows", overwrite=True, settings=UNSCORED, **QUICK
            )
            made = model.sample(2000, seed=1)
            pd.testing.assert_index_equal(made.columns, frame.columns, exact=False)
            shares = made.value_counts(normalize=True, dropna=False)
            self.assertEqual(len(shares), 4, shares)
            self.assertTrue(shares.between(0.15, 0.35).all(), shares)

    def test_pytorch_is_needed_only_to_load(self):
        self.assertNotIn("torch", sys.modules)
        with self.assertRaisesRegex(ImportError, "pip install torch"):
            quadrille.load(self.model.folder)
        code = "import quadrille, sys; print(len(quadrille.load(sys.argv[1]).sample_rows(3)))"
        printed = subprocess.check_output(
            [os.environ["PYTHON_WITH_PYTORCH"], "-c", code, self.model.folder],
            env={**os.environ, "PYTHONPATH": str(PACKAGE.parent)},
        )
        self.assertEqual(printed, b"3\n")


class Arrays(Case):
    def test_samples_have_the_arrays_axes_and_dtype(self):
        random = np.random.default_rng(2)
        for shape, dtype in [
            ((), np.float64),
            ((3,), np.float32),
            ((5, 2), np.float32),
            ((8, 8), np.uint8),
            ((8, 10, 3), np.uint8),
            ((3, 8, 10), np.uint16),
            ((8, 8, 1), np.float64),
        ]:
            with self.subTest(shape=shape):
                data = random.uniform(10, 200, (60, *shape)).astype(dtype)
                model = quadrille.fit(
                    data, self.folder / "run", overwrite=True, settings=UNSCORED, grid=1, **QUICK
                )
                samples = model.sample(4)
                self.assertEqual((samples.shape, samples.dtype), ((4, *shape), dtype))

    def test_labels_become_classes(self):
        data = np.random.default_rng(3).integers(256, size=(40, 16, 16), dtype=np.uint8)
        settings = {"master.calculate_score": False, "trainer.params.score.features": "raw"}
        model = quadrille.fit(
            data, self.folder / "classes", labels=[3, 7] * 20, settings=settings, **QUICK
        )
        three, seven = (model.sample(2, classes=name, seed=1) for name in (3, 7))
        self.assertFalse(np.array_equal(three, seven))

    def test_an_interrupt_keeps_a_checkpoint_to_resume_from(self):
        code = (
            "import numpy, quadrille, sys;"
            "quadrille.fit(numpy.arange(600.0).reshape(-1, 2) ** 0.5, sys.argv[1], resume=True,"
            f" iterations=int(sys.argv[2]), settings={UNSCORED}, device='cpu')"
        )
        # A terminal signals the whole group, and some notebooks only their kernel.
        for send in (os.killpg, os.kill):
            run = self.folder / send.__name__
            command = [sys.executable, "-c", code, run]
            with subprocess.Popen(
                [*command, "1000000"], stderr=subprocess.PIPE, start_new_session=True
            ) as python:
                self.assertIn(b"training", python.stderr.read(10))
                time.sleep(0.2)
                send(python.pid, signal.SIGINT)
                self.assertIn(b"resume=True", python.stderr.read())
            scores = json.loads((run / "scores.json").read_text())
            self.assertEqual(scores["state"], "interrupted")
            self.assertGreater(scores["iterations"], 0)
        subprocess.run([*command, str(scores["iterations"] + 1)], check=True, capture_output=True)
        self.assertIn("resuming", (run / "logs/master.log").read_text())
        self.assertEqual(quadrille.Model(run).sample(3).shape, (3, 2))


class Libraries(Case):
    def found(self, path):
        listed = subprocess.check_output(["ldd", path], text=True)
        return dict(re.findall(r"(\S+) => (.+?)(?: \(0x|$)", listed, re.M))

    def test_programs_need_only_what_every_linux_has(self):
        everywhere = r"lib(c|m|dl|rt|pthread|resolv|z|gcc_s|stdc\+\+)\.so"
        for program in ("quadrille-master", "quadrille-client"):
            found = self.found(PACKAGE / "bin" / program)
            self.assertTrue(any(name.startswith("libdnnl") for name in found))
            for name, path in found.items():
                self.assertTrue("quadrille.libs" in path or re.match(everywhere, name), name)

    def test_the_plug_in_finds_nvidias_wheels(self):
        plugin = PACKAGE / "lib/quadrille/libquadrille-cuda.so"
        environment = Path(os.environ["PYTHON_WITH_PYTORCH"]).parent.parent
        nvidia = next(environment.glob("lib/*/site-packages/nvidia"), None)
        needed = [n for n in self.found(plugin) if n[:5] == "libcu"] if plugin.exists() else []
        if not (needed and nvidia and all(any(nvidia.glob(f"*/lib/{name}")) for name in needed)):
            print("SKIPPED: no CUDA plug-in, or none of NVIDIA's wheels for it", file=sys.stderr)
            self.skipTest("no plug-in or no wheels")
        (PACKAGE.parent / "nvidia").symlink_to(nvidia)
        self.addCleanup((PACKAGE.parent / "nvidia").unlink)
        for name in needed:
            self.assertIn("/nvidia/", self.found(plugin)[name])


if __name__ == "__main__":
    unittest.main()
