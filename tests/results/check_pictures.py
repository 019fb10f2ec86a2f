"""Classes, interpolations and own units, alike in `generate`, ONNX Runtime and Python."""

import json
import unittest

import numpy as np
import torch
from check_export import CONDITIONAL, drawn, exported, flat, quadrille
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import save_file
from support import SCRATCH, images, master, read_csv, train

NAMES, SHARES = ["", "=cmd", "caf\\xe9", "rare, größe"], [0.3, 0.5, 0.19, 0.01]
LATENT, REACH = 6, 8


def stored(path, layers, tensors, **description):
    """A generator's file, as Quadrille writes it."""
    description |= {"quadrille_format": 2, "layers": layers, "input_shape": [LATENT, 1, 1]}
    metadata = {"kind": "generator", **{key: json.dumps(v) for key, v in description.items()}}
    tensors = {key: np.float32(value) for key, value in tensors.items()}
    save_file(tensors, SCRATCH / "given.safetensors", metadata)
    path.parent.mkdir(exist_ok=True)
    drawn(SCRATCH / "given.safetensors", path)
    return path


def ranges(dtype, low, high, alpha=False):
    return {"kind": "pictures", "dtype": dtype, "low": low, "high": high, "alpha": alpha}


def telltale(member, names=NAMES):
    """A generator whose picture is its noise, then its class, then its own number."""
    layers = [
        {"type": "embedding", "outputs": 2, "classes": 4},
        {"type": "concat", "from": ["input", 0]},
        {"type": "linear", "outputs": LATENT + 2, "bias": False},
    ]
    return stored(
        SCRATCH / f"telltale/generator-0-{member}.safetensors",
        layers,
        {"0.weight": [[c, member] for c in range(4)], "2.weight": np.eye(LATENT + 2) / REACH},
        sample_shape=[1, 1, LATENT + 2],
        scaling=ranges("float32", [-REACH], [REACH]),
        class_shares=SHARES,
        class_names=names,
    )


def generate(source, output, count, *flags):
    where = "--mixture-source", source, "-o", output
    master("generate", *where, "--sample-size", count, "--overwrite", *flags)
    return SCRATCH / output


class Classes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        paths = [telltale(member) for member in range(2)]
        cls.folder = paths[0].parent
        (cls.folder / "mixture.yml").write_text("".join(f"{p.name}: 1\n" for p in paths))

    def array(self, count, *flags):
        """Each sample's noise, class and member. The labels must agree."""
        rows = flat(np.load(generate(self.folder, "told.npy", count, *flags)))
        labels = np.load(SCRATCH / "told-labels.npy")
        np.testing.assert_array_equal(labels, rows[:, -2].astype(np.int64), strict=True)
        return rows[:, :-2], labels, rows[:, -1]

    def test_labels_are_those_of_the_samples(self):
        _, labels, _ = self.array(4000, "--labels")
        np.testing.assert_allclose(np.bincount(labels) / 4000, SHARES, atol=0.025)
        plain = generate(self.folder, "plain.npy", 4000).read_bytes()
        self.assertEqual(plain, (SCRATCH / "told.npy").read_bytes())
        listed = [(row["label"], row["class"]) for row in read_csv(SCRATCH / "told-classes.csv")]
        self.assertEqual(listed, [("0", ""), ("1", "'=cmd"), ("2", NAMES[2]), ("3", NAMES[3])])
        _, labels, members = self.array(2402, "--balanced")
        self.assertEqual(np.bincount(labels).tolist(), [601, 601, 600, 600])
        np.testing.assert_allclose(np.bincount(labels, members) / 600, 0.5, atol=0.08)
        _, labels, _ = self.array(5, "--class", NAMES[3], "--class", "", "--class", NAMES[3])
        self.assertEqual(labels.tolist(), [3, 0, 3, 0, 3])

    def test_each_file_is_listed_with_its_class(self):
        for flags in (["--labels"], ["--balanced"], ["--balanced", "--interpolate=3"]):
            folder = generate(self.folder, "each", 30, "--exact-text", *flags)
            rows = read_csv(folder / "labels.csv")
            self.assertCountEqual([folder / row["file"] for row in rows], folder.rglob("*.npy"))
            for row in rows:
                self.assertEqual(NAMES[int(np.load(folder / row["file"])[0, -2])], row["class"])
                own = row["class"] if "--balanced" in flags else ""
                self.assertEqual((folder / row["file"]).parent, folder / own)

    def test_an_interpolation_is_an_arc_of_one_generator_and_class(self):
        steps = 7  # paths cross the ends of chunks and blocks
        noise, labels, members = self.array(300, "--labels", f"--interpolate={steps}")
        for values, count in ((labels, 3), (members, 2)):
            paths = values.reshape(-1, steps)
            self.assertTrue((paths == paths[:, :1]).all())
            self.assertGreaterEqual(len(set(values)), count)
        noise = np.float64(noise).reshape(-1, steps, LATENT)
        first, last = noise[:, :1], noise[:, -1:]
        for end in (first, last):
            np.testing.assert_allclose([end.mean(), end.std()], [0, 1], atol=0.07)
        lengths = np.linalg.norm(first, axis=2) * np.linalg.norm(last, axis=2)
        angle = np.arccos((first * last).sum(2) / lengths)[..., None]
        self.assertAlmostEqual(angle.mean(), np.pi / 2, delta=0.1)
        part = np.linspace(0, 1, steps)[:, None]
        arc = (np.sin((1 - part) * angle) * first + np.sin(part * angle) * last) / np.sin(angle)
        np.testing.assert_allclose(noise, arc, atol=1e-4)

    def test_a_sheet_has_a_row_for_each_interpolation(self):
        frames = np.load(generate(self.folder, "frames.npy", 3, "--interpolate=5"))
        sheet = np.asarray(Image.open(generate(self.folder, "sheet.png", 3, "--interpolate=5")))
        shown = sheet[2:, 2:].reshape(3, 3, 5, LATENT + 4)[:, 0, :, :-2]
        np.testing.assert_allclose(shown, (frames.reshape(3, 5, -1) / REACH + 1) * 127.5, atol=0.51)

    def test_without_a_class_the_noise_decides(self):
        session, module = exported(self.folder), quadrille.load(self.folder)
        self.assertEqual([one.name for one in session.get_inputs()], ["noise", "choice"])
        notes = session.get_modelmeta().custom_metadata_map
        self.assertEqual(json.loads(notes["class_names"]), NAMES)
        self.assertEqual(json.loads(notes["class_shares"]), SHARES)
        noise, choice = torch.randn(200_000, LATENT), torch.rand(200_000)
        noise[:2, 0] = torch.tensor([0, -1e-9])
        samples, raw = session.run(None, {"noise": noise.numpy(), "choice": choice.numpy()})
        np.testing.assert_allclose(raw, module(noise, choice).detach(), atol=1e-6)
        labels = np.int64(flat(samples)[:, -2])
        np.testing.assert_allclose(np.bincount(labels) / len(labels), SHARES, rtol=0.08)
        for label in range(4):
            own = noise[labels == label, 0]
            np.testing.assert_allclose([own.mean(), own.std()], [0, 1], atol=0.08)

    def test_python_takes_names_and_gives_labels(self):
        module = quadrille.load(self.folder)
        self.assertEqual(module.class_names, NAMES)
        cases = [(NAMES[3], [3] * 3), ("", [0] * 3), (2, [2] * 3), (["=cmd", 0, 3], [1, 0, 3])]
        cases += [(np.array(NAMES[1:]), [1, 2, 3]), (torch.tensor([2, 1, 0]), [2, 1, 0])]
        for given, wanted in cases:
            samples, labels = module.sample_labelled(3, classes=given)
            self.assertEqual([labels.tolist(), samples[:, 0, 0, -2].tolist()], [wanted] * 2)
        samples, labels = module.sample_labelled(5000, torch.Generator().manual_seed(1))
        self.assertTrue(torch.equal(samples, module.sample(5000, torch.Generator().manual_seed(1))))
        self.assertTrue(torch.equal(samples[:, 0, 0, -2].long(), labels))
        np.testing.assert_allclose(labels.bincount() / 5000, SHARES, atol=0.025)
        for given, complaint in (
            ("=cnd", "mean '=cmd'"),
            ([0, 1], "each of the 3"),
            (0.5, "whole"),
        ):
            self.assertRaisesRegex(ValueError, complaint, module.sample, 3, classes=given)
        others = [module.generators[0], quadrille.load_network(telltale(2, list("abcd")))]
        self.assertRaisesRegex(ValueError, "same classes", quadrille.Mixture, others, [1, 1])

    def test_a_program_for_the_first_release_works(self):
        lists = {"network__generator": CONDITIONAL, "network__discriminator": CONDITIONAL}
        run = train("released", images(), grid__size=1, **lists)
        mixture, path = quadrille.load(run), run / "cell-0-0/generator-0-0.safetensors"
        self.assertEqual(mixture.sample(5).shape, (5, 1, 8, 8))
        noise = torch.randn(64, *mixture.input_shape, requires_grad=True)
        raw = mixture(noise)
        critic = quadrille.load_network(run / "cell-0-0/discriminator-0-0.safetensors")
        odds = sum(critic(raw, name).exp() for name in critic.class_names) / 4
        torch.testing.assert_close(critic(raw), odds.log())
        self.assertGreater(torch.autograd.grad(critic(raw).sum(), noise)[0].abs().min(), 0)
        self.assertRaisesRegex(ValueError, "each sample's class", critic.layers, raw)

        layers = quadrille.load(path).generators[0].layers
        self.assertIsInstance(layers, torch.nn.Sequential)
        torch.testing.assert_close(layers[-1](layers[:-1](noise)), layers(noise))
        with safe_open(path, "pt") as file:
            built = quadrille.build(
                *(json.loads(file.metadata()[k]) for k in ("layers", "input_shape"))
            )
            built.load_state_dict({name: file.get_tensor(name) for name in layers.state_dict()})
        _, own = exported(path).run(None, {"noise": noise.detach().numpy()})
        for network in (layers, built):
            np.testing.assert_allclose(network(noise).detach(), flat(own), atol=2e-5)


class OwnUnits(unittest.TestCase):
    def check(self, scaling, extension):
        channels, dtype = len(scaling["low"]), np.dtype(scaling["dtype"])
        weights = np.random.default_rng(5).normal(0, 0.4, (channels * 15, LATENT))
        path = stored(
            SCRATCH / "units/generator.safetensors",
            [{"type": "linear", "outputs": channels * 15, "bias": False}],
            {"0.weight": weights},
            sample_shape=[channels, 3, 5],
            scaling=scaling,
        )
        own, module = drawn(path), quadrille.load(path)
        low, high = (np.float64(scaling[key])[:, None, None] for key in ("low", "high"))

        def in_units(raw):
            part = (np.float64(raw).reshape(-1, channels, 3, 5).clip(-1, 1) + 1) / 2
            values = low + part * (high - low)
            return (values if dtype.kind == "f" else values.round()).astype(dtype)

        samples, raw = exported(path).run(None, {"noise": own["noise"]})
        np.testing.assert_array_equal(samples, in_units(raw), strict=True)
        np.testing.assert_array_equal(
            module.decode(torch.tensor(raw)).numpy(), samples, strict=True
        )
        np.testing.assert_array_equal(flat(in_units(own["raw"])), own["samples"])

        array = np.load(generate(path, "units.npy", 60))
        self.assertEqual((array.dtype, array.shape), (dtype, (60, channels, 3, 5)))
        self.assertEqual(array.min((0, 2, 3)).tolist(), scaling["low"])
        self.assertEqual(array.max((0, 2, 3)).tolist(), scaling["high"])
        table = np.loadtxt(generate(path, "units.csv", 60, "--format=csv"), dtype, delimiter=",")
        np.testing.assert_array_equal(table, flat(array))
        last = generate(path, "singly", 60) / f"sample-60.{extension}"
        picture = np.load(last) if extension == "npy" else np.asarray(Image.open(last))
        planes = picture if extension == "npy" else np.atleast_3d(picture).transpose(2, 0, 1)
        np.testing.assert_array_equal(
            planes, array[-1].squeeze() if planes.ndim == 2 else array[-1]
        )
        for refused in ["jpg"] + ["png"] * (extension == "npy"):
            with self.assertRaisesRegex(AssertionError, f"{refused} cannot hold .* of {dtype}"):
                generate(path, "singly", 1, "--format", refused)
        self.assertTrue(last.exists())

    def test_png_where_it_holds_the_values(self):
        self.check(ranges("uint16", [100], [4095]), "png")
        self.check(ranges("uint8", [0, 10, 20, 0], [255, 200, 100, 255], alpha=True), "png")

    def test_arrays_elsewhere(self):
        self.check(ranges("int16", [-1024], [3071]), "npy")
        self.check(ranges("int8", [-128, 5], [127, 5]), "npy")
        self.check(ranges("uint16", [0] * 4, [65535] * 4), "npy")
        self.check(ranges("int32", [-(2**31)], [2**31 - 1]), "npy")
        self.check(ranges("uint32", [0], [2**32 - 1]), "npy")
        self.check(ranges("float32", [-0.25, 0, 1, 2, 3], [2**-20, 1e6, 2, 3, 4]), "npy")


if __name__ == "__main__":
    torch.manual_seed(1)
    unittest.main()
