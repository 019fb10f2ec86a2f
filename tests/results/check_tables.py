"""ONNX Runtime and the Python module must make of one-hot tables what Quadrille does."""

import csv
import datetime
import functools
import hashlib
import itertools
import json
import shutil
import unittest
import warnings

import numpy as np
import onnx
import torch
from check_export import SOURCE, drawn, exported, headed, layout_of, quadrille
from safetensors.numpy import save_file
from support import SCRATCH, master, read_csv, train

ROWS = 10000
# Two sets of ROWS rows from one source are further apart than this in one column of 100,000.
CLOSE = 0.035
CITIES = {"Oslo": "north", "Bergen": "north", "=Rome": "south", "Bari": "south", "Graz": "middle"}


def written(name, header, rows):
    with open(SCRATCH / name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return name


def day(number):
    return f"{datetime.date(2019, 12, 1) + datetime.timedelta(int(number)):%d %b %Y}"


@functools.cache
def customers():
    random, rows = np.random.default_rng(5), []
    for i in range(600):
        city, age = random.choice(list(CITIES)), random.integers(1, 900) / 10
        start, ordered = random.integers(900), random.integers(300)
        end = day(start + random.integers(1, 40)) if i % 5 else ""
        price = f"${random.lognormal(3):.2f}" if i % 7 else ""
        stage = "child" if age < 18 else "adult" if age < 65 else "senior"
        amounts = [ordered, random.integers(ordered, 301)]
        person = [f"p{i}@real.org", city, CITIES[city], age, stage]
        rows.append([7000 + i, *person, day(start), end, price, *amounts])
    header = ["customer_id", "email", "city", "region", "age", "stage"]
    header += ["start", "end", "price", "used", "stock"]
    return train("customers", {"path": written("customers.csv", header, rows)}, grid__size=1)


@functools.cache
def visits():
    random, rows = np.random.default_rng(6), []
    for i in range(200):
        days = random.integers(900) + random.integers(1, 30, i % 3 + 1).cumsum()
        rows += [[day(d), 100 + i, f"{random.normal(70, 9):.1f}", "ab"[d % 2]] for d in days]
    path = written("visits.csv", ["seen", "patient", "kg@home", "ward"], rows)
    data = {"path": path, "sequence_id": "patient", "sequence_time": "seen"}
    return train("visits", data, grid__size=1)


def column(name, levels=(), knots=(), **more):
    places = len(levels) + bool(knots)
    made = {"name": name, "type": "real", "min": -50, "max": 50, "levels": levels}
    if knots:
        made |= {"knots": knots, "ranks": (np.linspace(0, 1, len(knots)) ** 1.5).tolist()}
    return made | {"shares": [1 / max(places, 1)] * places} | more


def invented(name, columns, graph=False, **rules):
    """The file of a random generator of these columns, in a mixture's folder of its own."""
    blocks = [(len(c["levels"]) + ("knots" in c), "knots" in c) for c in columns]
    layout = layout_of([(places if places > 1 else 0, ranked) for places, ranked in blocks])
    scaling = {"kind": "table", "header": True, "one_hot": True, "columns": columns, **rules}
    (SCRATCH / name).mkdir()
    (SCRATCH / name / "mixture.yml").write_text("generator-0-0.safetensors: 1\n")
    return headed(f"{name}/generator-0-0", layout or [3], graph, scaling)


def generated(source, count, *flags):
    flags = "--overwrite", "--seed=1", "--exact-text", *flags
    master("generate", "--mixture-source", source, "-o", "new.csv", "--sample-size", count, *flags)
    return read_csv(SCRATCH / "new.csv")


def sampled(mixture, count, **options):
    rows = mixture.sample_rows(count, torch.Generator().manual_seed(1), **options)
    return [dict(zip(mixture.columns, row, strict=True)) for row in rows]


@functools.cache
def sort_key(cell):
    if cell in (None, ""):
        return 0, 0
    try:
        number = float(str(cell).replace("$", ""))
    except ValueError:
        return 2, cell
    assert np.isfinite(number)
    return 1, number


def distance(ours, theirs, names):
    """The largest Kolmogorov-Smirnov statistic of these columns."""
    largest = 0
    for name in names:
        sides = [[sort_key(row[name]) for row in rows] for rows in (ours, theirs)]
        places = {key: i for i, key in enumerate(sorted({*sides[0], *sides[1]}))}
        a, b = (np.bincount([places[k] for k in s], minlength=len(places)) / len(s) for s in sides)
        largest = max(largest, np.abs((a - b).cumsum()).max())
    return largest


class Decoding(unittest.TestCase):
    def assert_equal(self, got, wanted, blanks):
        self.assertEqual(got.dtype, np.float64)
        self.assertTrue(np.isfinite(got[:, ~blanks]).all())
        np.testing.assert_array_equal(got, wanted, strict=True)

    def check(self, path):
        """Returns the model that was exported from the generator's file."""
        own, module, session = drawn(path), quadrille.load(path), exported(path)
        columns = module.scaling["columns"]
        blanks = np.array([None in c.get("levels", []) + c.get("values", []) for c in columns])
        for order in module.scaling.get("orders", []):
            blanks[order["high"]] |= blanks[order["low"]] and order.get("difference", False)

        def decode(raw):
            return module.decode(torch.tensor(raw)).numpy()

        self.assert_equal(decode(own["raw"]), own["samples"], blanks)
        (raw,) = session.run(["raw"], {"noise": own["noise"]})
        for got in (raw, module(torch.tensor(own["noise"])).detach()):
            np.testing.assert_allclose(got, own["raw"], rtol=0, atol=2e-5, equal_nan=False)
        # Rounding can turn the least difference in `raw` into a whole unit, so ONNX is held to
        # Python's decoding of its own `raw`.
        for noise in (own["noise"][:1], 3 * torch.randn(300, *module.input_shape).numpy()):
            samples, raw = session.run(["samples", "raw"], {"noise": noise})
            self.assert_equal(samples, decode(raw), blanks)
        return onnx.load(SCRATCH / "model.onnx")

    def test_a_trained_table(self):
        scaling = quadrille.load(customers()).scaling
        columns = {c["name"]: c for c in scaling["columns"]}
        names = list(columns)
        self.assertEqual([names[columns[c]["key"]] for c in ("region", "stage")], ["city", "age"])
        orders = {(names[o["low"]], names[o["high"]], "difference" in o) for o in scaling["orders"]}
        self.assertLessEqual({("start", "end", True), ("used", "stock", False)}, orders)
        self.assertEqual((columns["price"]["prefix"], len(scaling["identifiers"])), ("$", 2))
        model = self.check(customers() / "cell-0-0/generator-0-0.safetensors")
        leaves_out = {entry.key: entry.value for entry in model.metadata_props}["leaves_out"]
        self.assertRegex(leaves_out, "calibration, rejection, .*rules.* identifiers")
        self.assertIn(leaves_out, master("export", customers(), "-o", "said.onnx").stdout)
        shapes = [output.shape for output in exported(customers()).get_outputs()]
        self.assertEqual(
            shapes, [["batch", 9], ["batch", *quadrille.load(customers()).sample_shape]]
        )

    def test_a_long_table(self):
        self.check(visits() / "cell-0-0/generator-0-0.safetensors")

    def test_rules_that_depend_on_each_other(self):
        columns = [
            column("early", key=7, keys=[None, 0], values=[1, 2]),
            column("a", [None, 3], [-40, -5, -5, 0, 1, 9, 45], decimals=1),
            column("b", [0], [0, 2, 30], decimals=2, step=0.25),
            column("c", [], [-20, 20], decimals=0, step=5),
            column("d", [], [-30, 0, 0, 30], ranks=[0, 0.5, 1, 1]),
            column("e", [-9, None, 9]),
            column("constant", [4]),
            column("by a", key=1, keys=[None, -3, 0, 3, 3.1], values=[7, -1, None, 5, 6]),
            column("by that", key=7, keys=[0, 6], values=[1, 2]),
            column("by e", key=5, keys=[None], values=[8]),
        ]
        orders = [
            {"low": 1, "high": 2, "margin": 0.25, "difference": True},
            {"low": 2, "high": 3, "margin": 5},
            {"low": 6, "high": 2, "margin": 0},
            {"low": 3, "high": 4, "margin": 0},
            {"low": 6, "high": 1, "margin": 0.1},
            {"low": 4, "high": 5, "margin": 0},
        ]
        for attempt in range(3):
            self.check(invented(f"ties-{attempt}", columns, orders=orders))

    def test_constants_alone(self):
        self.check(invented("constants", [column("a", [1]), column("b", [None])]))

    def test_a_wide_table_has_a_small_graph(self):
        columns, orders = [], []
        for i in range(0, 1002, 3):
            columns += [column(f"{i}", [*range(i % 4)], [0, 5, 9]), column(f"{i}+", [], [0, 9])]
            columns += [column(f"by {i}", key=i, keys=[0, 4], values=[i % 50, 1])]
            orders.append({"low": i, "high": i + 1, "margin": 0, "difference": bool(i % 2)})
        self.assertLess(len(self.check(invented("wide", columns, orders=orders)).graph.node), 250)


class Sampling(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("error", "this mixture has no calibration")

    def test_a_trained_table(self):
        mixture = quadrille.load(customers())
        ours, theirs = sampled(mixture, ROWS), generated(customers(), ROWS)
        self.assertEqual(mixture.columns, list(theirs[0]))
        self.assertLess(distance(ours, theirs, mixture.columns[2:]), CLOSE)
        self.assertEqual({(row["city"], row["region"]) for row in ours}, set(CITIES.items()))
        for name, kind in (("price", float), ("end", str)):
            self.assertEqual({type(row[name]) for row in ours}, {kind, type(None)})
        self.assertEqual(len({row["customer_id"] for row in ours}), ROWS)
        self.assertEqual(sampled(mixture, 3), sampled(mixture, 3))
        for count in (0, 1):
            self.assertEqual(mixture.sample(count).shape, (count, 9))
            self.assertEqual(len(mixture.sample_rows(count)), count)
        self.assertTrue(mixture(torch.randn(2, *mixture.input_shape)).requires_grad)
        mixture.calibration = None
        with self.assertWarnsRegex(UserWarning, "no calibration"):
            self.assertGreater(distance(sampled(mixture, ROWS), theirs, mixture.columns[2:]), 0.1)

    def test_a_long_table(self):
        mixture, sides = quadrille.load(visits()), []
        for rows in (sampled(mixture, ROWS), generated(visits(), ROWS)):
            self.assertEqual(list(rows[0]), ["seen", "patient", "kg@home", "ward"])
            groups = [list(own) for _, own in itertools.groupby(rows, lambda row: row["patient"])]
            self.assertEqual(len({row["patient"] for row in rows}), ROWS)
            sides.append([{"steps": len(own), **own[-1]} for own in groups])
            self.assertEqual(len(groups), ROWS)
        self.assertLess(distance(*sides, ["steps", "seen", "kg@home", "ward"]), CLOSE)
        rows = sampled(mixture, 50, where={"ward": "b"})
        self.assertEqual(set({row["patient"]: row["ward"] for row in rows[::-1]}.values()), {"b"})

    def test_each_part_of_a_calibration_counts(self):
        columns = [column(name, [0, 1]) for name in ("shifted", "x", "y", "low", "high")]
        columns += [column("mapped", [], [0, 50]), column("weighed", [None], [0, 50])]
        columns += [column("asked", [], [0, 50])]
        rules = {"never": [[2, 4]], "orders": [{"low": 3, "high": 4, "margin": 0}]}
        random, even = np.random.default_rng(7), np.linspace(-0.5, 0.5, 65) * 12**0.5
        neutral = {
            "shift": np.zeros(15, "f"),
            "ranks": np.tile(np.float32(even), (8, 2, 1)),
            "edges": np.tile(np.r_[0:50:10, [np.inf] * 249], (8, 1)),
            "weights": np.zeros((8, 256), "f"),
            "columns": random.choice(np.int32([0, 7, 7, 7]), (20, 63)),
            "bits": random.integers(0, 256, (20, 63, 32), np.uint8),
            "leaves": np.zeros((20, 64), "f"),
        }
        full = {name: tensor.copy() for name, tensor in neutral.items()}
        full["shift"][0], full["weights"][6, 255] = 1.5, -1.5
        full["ranks"][5] = even * 0.7, even**3 / 4 + 0.5
        full["leaves"][:] = random.normal(-0.03, 0.3, (20, 64))
        names = [c["name"] for c in columns]

        def calibrated(path, tensors):
            members = json.dumps([[hashlib.sha256(path.read_bytes()).hexdigest(), 1]])
            metadata = {"kind": "calibration", "quadrille_format": "1", "members": members}
            save_file(tensors, path.with_name("calibration.safetensors"), metadata)
            return quadrille.load(path.parent)

        for graph in (True, False):
            torch.manual_seed(2)
            path = invented(f"parts-{graph}", columns, graph, **rules)
            ours, theirs = sampled(calibrated(path, full), ROWS), generated(path.parent, ROWS)
            self.assertLess(distance(ours, theirs, names), CLOSE)
            self.assertTrue(all(row["x"] + row["y"] and row["low"] <= row["high"] for row in ours))
        for part in ("shift", "ranks", "weights", "leaves"):
            without = sampled(calibrated(path, {**full, part: neutral[part]}), ROWS)
            self.assertGreater(distance(without, theirs, names), 2 * CLOSE, part)
        with self.assertRaisesRegex(ValueError, "calibration.safetensors: .* 'edges'"):
            calibrated(path, {**full, "edges": full["edges"][1:]})

    def test_a_calibration_is_for_its_own_members(self):
        folder = shutil.copytree(customers() / "cell-0-0", SCRATCH / "changed")
        shutil.copy(folder / "generator-0-0.safetensors", folder / "generator-0-1.safetensors")
        quadrille.load(folder / "generator-0-0.safetensors").sample(1)
        lines = "generator-0-0.safetensors: 3\ngenerator-0-1.safetensors: {}\n"
        (folder / "mixture.yml").write_text(lines.format(0))
        quadrille.load(folder).sample(1)
        (folder / "mixture.yml").write_text(lines.format(1))
        self.assertWarnsRegex(UserWarning, "no calibration", quadrille.load(folder).sample, 1)
        other = folder / "generator-0-1.safetensors"
        other.write_bytes(other.read_bytes()[:-4] + np.float32(2.25).tobytes())
        self.assertWarnsRegex(UserWarning, "no calibration", quadrille.load(other).sample, 1)

    def test_where(self):
        mixture = quadrille.load(customers())
        ours = sampled(mixture, ROWS, where={"city": ["=Rome", "Oslo", "Graz"], "stage": "adult"})
        flags = [f"--where={c}" for c in ("city==Rome", "city=Oslo", "city=Graz", "stage=adult")]
        theirs = generated(customers(), ROWS, *flags)
        self.assertLess(distance(ours, theirs, mixture.columns[2:]), CLOSE)
        for name, value in (
            ("price", None),
            ("used", ours[0]["used"]),
            ("start", ours[0]["start"]),
        ):
            self.assertEqual(
                {row[name] for row in sampled(mixture, 2, where={name: value})}, {value}
            )
        refusals = [
            ({"citty": "Oslo"}, "no column 'citty' is learnt; did you mean 'city'"),
            ({"email": "a"}, "no column 'email' is learnt"),
            ({"city": "Olso"}, "no category 'Olso'; did you mean 'Oslo'"),
            ({"city": []}, "is empty"),
            ({"used": 1.5}, "never has 1.5"),
            ({"used": "many"}, "never has 'many'"),
            ({"used": None}, "never has None"),
            ({"age": 200}, "never has 200"),
            (
                {"start": "30 Feb 2020"},
                "never has '30 Feb 2020'; its values are from '.. Dec 2019'",
            ),
        ]
        for where, message in refusals:
            self.assertRaisesRegex(ValueError, message, mixture.sample, 1, where=where)
        old = quadrille.load(SOURCE / "tests/fixtures/table-format-1/run")
        self.assertEqual(len(old.sample_rows(3)), 3)
        self.assertRaisesRegex(ValueError, "one_hot", old.sample, 1, where={"a": 1})

    def test_sampling_gives_up(self):
        warnings.filterwarnings("ignore", "this mixture has no calibration")
        columns = [column("a", [0, 1]), column("b", [0, 1])]
        rare = quadrille.load(invented("rare", columns, never=[[0, 2]]))
        self.assertRaisesRegex(ValueError, "too rare: 0 of", rare.sample, 1, where={"a": 0, "b": 0})
        broken = quadrille.load(invented("broken", columns, never=[[0, 0], [1, 1]]))
        self.assertRaisesRegex(ValueError, "hardly any", broken.sample, 1)

    def test_dates_are_spelt_alike(self):
        warnings.filterwarnings("ignore", "this mixture has no calibration")
        random = np.random.default_rng(8)
        edges = [0, -0.5, 0.5, 43200, 86399.9999996, 951782400, -62135596801, 3e11, -5e10, 59.9995]
        seconds = [*edges, *random.uniform(-2e9, 4e9, 30)]
        clock, months = [*edges, *random.uniform(0, 86400, 30)], [*edges, *range(-15, 15)]
        formats = {
            "%Y-%m-%d": seconds,
            "%-d/%-m/%y %-H:%M": seconds,
            "%Y-%m-%dT%H:%M:%S.%3f+01:00": seconds,
            "%A, %B %-d, %Y %-I:%M:%S,%6f %p": seconds,
            "%a %d-%^b-%y %I%P %^A %^B %^P": seconds,
            "%-Y%% %q %f %7f %-f %2d %d%": seconds,
            "%H:%M:%S.%1f": clock,
            "%-I:%M %P": clock,
            "%b %Y": months,
            "%Y-%m": months,
        }
        keys = list(range(41))
        columns = [column("key", keys, type="integer", decimals=0)]
        for form, values in formats.items():
            lookup = {"key": 0, "keys": keys, "values": [None, *values]}
            columns.append(column(form, type="date", format=form, **lookup))
        path = invented("dates", columns)
        ours = {row["key"]: row for row in sampled(quadrille.load(path), 5000)}
        theirs = {int(row["key"]): row for row in generated(path.parent, 5000)}
        for key, form in itertools.product(keys, formats):
            self.assertEqual(ours[key][form], theirs[key][form] or None, form)

    def test_where_reads_dates_as_they_are_written(self):
        warnings.filterwarnings("ignore", "this mixture has no calibration")
        formats = {
            "%Y%m%d": [-86400, 951782400],
            "%a %-d %^B %y, %I:%M:%S.%3f %p UTC": [1700000000.123, -31490000.007],
            "%-I:%M%P": [60, 43260],
            "%b %Y": [-13, 611],
        }
        columns = [
            column(form, v, type="date", format=form, decimals=3) for form, v in formats.items()
        ]
        mixture = quadrille.load(invented("read", columns))
        for row in {tuple(row.items()) for row in sampled(mixture, 20)}:
            self.assertEqual(sampled(mixture, 1, where=dict(row)), [dict(row)])


if __name__ == "__main__":
    torch.manual_seed(1)
    unittest.main()
