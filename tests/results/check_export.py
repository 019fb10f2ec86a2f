"""ONNX Runtime and the Python module must give Quadrille's own samples for the same noise."""

import json
import re
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import safetensors.torch
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import BUILD, SCRATCH, images, master, read_csv, sequences, table, train

SOURCE = Path(__file__).parents[2]
sys.path.insert(0, str(SOURCE / "python"))
import quadrille  # noqa: E402

FILTER = {"type": "convolution", "outputs": 3, "kernel": 3}
TRANSPOSED = {"type": "transposed_convolution", "outputs": 4, "kernel": 3}
GENERATORS = {
    "filters": [
        {**TRANSPOSED, "spectral_norm": True, "name": "first"},
        "batch_norm",
        "gelu",
        {**TRANSPOSED, "stride": 2, "padding": 1, "output_padding": 1, "bias": False},
        "silu",
        {"type": "upsample", "scale": 3},
        {**FILTER, "stride": 2, "padding": 2, "spectral_norm": True},
        "elu",
        {"type": "max_pool", "kernel": 3, "stride": 1},
        {"type": "dropout", "rate": 0.3},
        {"type": "convolution", "kernel": 1, "init_std": 1},
        "tanh",
    ],
    "steps": [
        {"type": "linear", "outputs": 9, "spectral_norm": True, "bias": False},
        "batch_norm",
        {"type": "leaky_relu", "slope": 0.3},
        {"type": "repeat", "steps": 4},
        {"type": "lstm", "outputs": 6},
        "batch_norm",
        {"type": "linear", "outputs": 8, "init_std": 2},
        "softplus",
        {"type": "reshape", "shape": [2, 4, 4]},
        {**FILTER, "padding": 1},
        "relu",
        "flatten",
        {"type": "reshape", "shape": [6, 8]},
        {"type": "lstm", "outputs": 5},
        "last_step",
        {"type": "linear", "outputs": 7, "init_std": 5},
        "sigmoid",
        {"type": "linear", "init_std": 1},
    ],
}
# The same layers in a file that has a graph.
GENERATORS |= {
    f"{name}-graph": [{**layers[0], "from": "input"}, *layers[1:]]
    for name, layers in GENERATORS.items()
}
GENERATORS["branches"] = [
    {"type": "embedding", "outputs": 4, "name": "label"},
    {"type": "concat", "from": ["input", "label"]},
    {"type": "linear", "outputs": 4 * 18 * 21},
    {"type": "reshape", "shape": [4, 18, 21], "name": "skip"},
    "relu",
    {**FILTER, "outputs": 4, "padding": 1},
    {"type": "add", "from": ["skip", 5, "label"]},
    {"type": "multiply", "from": ["label", 6, "skip"]},
    {"type": "crop", "shape": [17, 19]},
    "average_pool",
    {"type": "softmax", "name": "shares"},
    {"type": "reshape", "shape": [32, 9]},
    {"type": "concat", "from": [11, "label"]},
    "softmax",
    "flatten",
    {"type": "linear", "init_std": 2},
]
CONDITIONAL = [
    {"type": "embedding", "outputs": 2},
    {"type": "concat", "from": ["input", 0]},
    {"type": "linear", "outputs": 32},
    "leaky_relu",
    "linear",
]


def classes_in(own):
    return {"class": own["class"].astype(np.int64)} if "class" in own else {}


def drawn(generator, *copy):
    subprocess.run([BUILD / "tests/draw", generator, SCRATCH / "drawn", *copy], check=True)
    return load_file(SCRATCH / "drawn")


def exported(source, *flags):
    master("export", source, "-o", "model.onnx", "--overwrite", *flags)
    onnx.checker.check_model(str(SCRATCH / "model.onnx"), full_check=True)
    return onnxruntime.InferenceSession(SCRATCH / "model.onnx")


def flat(array):
    return np.asarray(array).reshape(len(array), -1)


# Each column's levels, and whether a number follows them.
HEAD_COLUMNS = [(3, False), (0, True), (2, True), (1, True), (42, False), (3, True), (0, True)]
HEAD_LATENT = 5


def layout_of(columns):
    codes = []
    for levels, number in columns:
        codes += [min(i, 1) for i in range(levels)] + [2 if levels else 3] * number
    return codes


def headed(name, layout, graph=False, scaling=None):
    """The file of a random linear layer and a head, as Quadrille writes it."""
    width, path = len(layout), SCRATCH / f"{name}.safetensors"
    linear = {"type": "linear", "outputs": width, **({"from": "input"} if graph else {})}
    description = {
        "quadrille_format": 2,
        "layers": [linear, {"type": "gumbel_softmax", "outputs": width}],
        "input_shape": [HEAD_LATENT + 2 * width, 1, 1],
        "sample_shape": [width, 1, 1] if scaling else [1, 1, width],
        "scaling": scaling or {"kind": "bytes"},
    }
    shapes = {"0.weight": (width, HEAD_LATENT), "0.bias": (width,), "1.bias": (width,)}
    tensors = {key: torch.randn(shape).numpy() / 2 for key, shape in shapes.items()}
    metadata = {key: json.dumps(value) for key, value in description.items()}
    given = SCRATCH / "given.safetensors"
    save_file({**tensors, "1.layout": np.float32(layout)}, given, {"kind": "generator", **metadata})
    drawn(given, path)
    return path


def straight_through(tensors, noise, columns):
    """What the file of headed() computes, one column at a time."""
    latent, (a, b) = noise[:, :HEAD_LATENT], noise[:, HEAD_LATENT:].chunk(2, 1)
    x = latent @ tensors["0.weight"].T + tensors["0.bias"] + tensors["1.bias"]
    sums, parts, at = x - ((a * a + b * b) / 2).log(), [], 0
    for levels, number in columns:
        if levels:
            soft = (sums[:, at : at + levels] / 0.7).softmax(1)
            parts.append(torch.eye(levels)[soft.argmax(1)] + soft - soft.detach())
        if number:
            parts.append(x[:, at + levels, None] * (parts[-1][:, -1:] if levels else 1))
        at += levels + number
    return torch.cat(parts, 1)


class Export(unittest.TestCase):
    def assert_same(self, raw, samples, own, module):
        self.assertGreater(own["raw"].std(0).mean(), 2e-3, "the samples hardly depend on the noise")
        np.testing.assert_allclose(flat(raw), own["raw"], rtol=0, atol=2e-5, equal_nan=False)
        # Rounding can turn the least difference into a whole unit, so decoding is checked apart.
        decoded = module.decode(torch.tensor(own["raw"]).reshape(raw.shape))
        np.testing.assert_allclose(flat(decoded), own["samples"], rtol=1e-12, equal_nan=False)
        decoded = module.decode(torch.tensor(np.asarray(raw))).numpy()
        np.testing.assert_allclose(samples, decoded, rtol=1e-12, equal_nan=False, strict=True)

    def check_file(self, path):
        """Returns its types of layer, and some samples as the networks and the data have them."""
        own, module = drawn(path), quadrille.load_network(path)
        samples, raw = exported(path, *["--class-input"] * ("class" in own)).run(
            ["samples", "raw"], {"noise": own["noise"], **classes_in(own)}
        )
        self.assert_same(raw, samples, own, module)
        raw = module(torch.tensor(own["noise"]), *classes_in(own).values()).detach()
        self.assert_same(raw.numpy(), module.decode(raw).numpy(), own, module)
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
        if "graph" in metadata:
            # Python falls back on the graph for a layer that it does not know.
            later = quadrille.Network({**metadata, "layers": '[{"type": "later"}]'})
            later.layers.load_state_dict(safetensors.torch.load_file(path))
            same = later(torch.tensor(own["noise"]), *classes_in(own).values()).detach()
            self.assert_same(same.numpy(), later.decode(same).numpy(), own, later)
        return {layer["type"] for layer in json.loads(metadata["layers"])}, raw, samples

    def check_generator(self, run, shape):
        types, raw, samples = self.check_file(run / "cell-0-0/generator-0-0.safetensors")
        self.assertEqual(samples.shape[1:], shape)
        critic = quadrille.load_network(run / "cell-0-0/discriminator-0-0.safetensors")
        self.assertEqual(critic(raw).shape, (len(raw), 1))
        return types

    def test_every_kind_of_layer(self):
        seen = set()
        for name, layers in GENERATORS.items():
            with self.subTest(name):
                judge = CONDITIONAL if name == "branches" else ["linear"]
                lists = {"network__generator": layers, "network__discriminator": judge}
                run = train(name, images(), grid__size=1, **lists)
                seen |= self.check_generator(run, (1, 8, 8))
        listed = re.findall(r'^ +\{"(\w+)",', (SOURCE / "common/net/layers.c").read_text(), re.M)
        seen |= self.check_file(headed("head", layout_of(HEAD_COLUMNS)))[0]
        # It is no generator's layer, so nothing is drawn through it.
        frozen = [{"type": "pretrained_features"}]
        self.assertRaisesRegex(ValueError, "its file lacks", quadrille.build, frozen, [3, 8, 8])
        self.assertEqual(seen | {"pretrained_features"}, set(listed))

    def test_the_residual_networks(self):
        for i in range(40):
            pixels = np.random.default_rng(i).integers(0, 255, (17, 22, 3), dtype=np.uint8)
            (SCRATCH / f"noisy/{i % 3}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(SCRATCH / f"noisy/{i % 3}/{i}.png")
        settings = {"network__name": "residual", "network__width": 4, "grid__size": 1}
        run = train("residual", {"path": "noisy"}, **settings)
        self.assertLessEqual({"crop", "embedding"}, self.check_generator(run, (3, 17, 22)))

    def test_a_head_has_straight_through_gradients(self):
        for graph in (False, True):
            path = headed("head", layout_of(HEAD_COLUMNS), graph)
            self.check_file(path)
            layers = quadrille.load(path).generators[0].layers
            self.assertEqual(isinstance(layers, torch.nn.Sequential), not graph)
            noise, tensors = torch.tensor(drawn(path)["noise"]), dict(layers.named_parameters())
            self.assertEqual(set(tensors), {"0.weight", "0.bias", "1.bias"})
            rows = layers(noise), straight_through(tensors, noise, HEAD_COLUMNS)
            slopes = torch.randn_like(rows[0])
            torch.testing.assert_close(*rows)
            torch.testing.assert_close(
                *(torch.autograd.grad(y, [*tensors.values()], slopes) for y in rows)
            )
            if not graph:
                self.assertEqual(layers[:-1](noise[:, :HEAD_LATENT]).shape, slopes.shape)

    def test_any_layout_means_the_same_to_all(self):
        odd = [1, 1, 2, 2, 1, 0.4, 0.5, 1.49, 1.5, 2.5, -9, 1.01, 7, 2, 0]
        for layout in (odd, [2, 3, 3], [0, 1]):
            self.check_file(headed("odd", layout))

    def test_a_wide_head_has_a_small_graph(self):
        self.check_file(headed("wide", layout_of(HEAD_COLUMNS * 500)))
        self.assertLess(len(onnx.load(SCRATCH / "model.onnx").graph.node), 80)

    def test_a_head_may_get_no_rows_of_a_mixture(self):
        (SCRATCH / "heads").mkdir()
        paths = [headed(f"heads/generator-0-{i}", layout_of(HEAD_COLUMNS)) for i in range(2)]
        (SCRATCH / "heads/mixture.yml").write_text("".join(f"{p.name}: 1\n" for p in paths))
        own = drawn(paths[1])
        given = {"noise": own["noise"], "choice": np.ones(len(own["noise"]), "f")}
        (raw,) = exported(SCRATCH / "heads").run(["raw"], given)
        np.testing.assert_allclose(flat(raw), own["raw"], atol=2e-5, equal_nan=False)

    def test_a_conditional_mixture_learns_its_classes(self):
        run = train(
            "conditional",
            images(),
            network__generator=CONDITIONAL,
            network__discriminator=CONDITIONAL,
            trainer__n_iterations=500,
            trainer__params__r1_weight=0.1,
            trainer__params__score__period=100,
        )
        folder = run / "cell-0-0"
        module, classes = quadrille.load(folder), torch.arange(200) % 4
        self.assertEqual(module.class_shares, [0.25] * 4)
        bars = module.sample(200, classes=classes).float().sum((1, 3)).argmax(1)
        self.assertGreater((bars == 2 * classes).float().mean(), 0.9)
        self.assertEqual(
            set(module.sample(200).float().sum((1, 3)).argmax(1).tolist()), {0, 2, 4, 6}
        )
        self.assertRaisesRegex(ValueError, "from 0 to 3", module.sample, 5, classes=4)
        noise, choice = torch.randn(200, 6), torch.rand(200)
        given = {"noise": noise.numpy(), "choice": choice.numpy(), "class": classes.numpy()}
        (raw,) = exported(folder, "--class-input").run(["raw"], given)
        own = module(noise, choice, classes).detach()
        np.testing.assert_allclose(raw, own, atol=2e-5, equal_nan=False)
        said = master("export", folder, "-o", "classes.onnx", "--class-input").stdout
        self.assertRegex(said, "with the inputs noise, choice and class\n$")
        session = exported(folder, "--class-input")
        for wrong in (-1, 4):
            given["class"][7] = wrong
            self.assertRaisesRegex(Exception, "out of data bounds", session.run, None, given)

    def test_tables_and_sequences(self):
        self.check_generator(train("rows", table(), grid__size=1), (4,))
        plain = train("quantiles", table(), grid__size=1, dataloader__scaling="quantile")
        self.check_generator(plain, (4,))
        self.check_generator(train("walks", sequences(), grid__size=1), (7, 2))

    def test_a_mixture_gives_each_row_to_its_member(self):
        folder = train("mixed", sequences()) / "cell-0-0"
        names = [f"generator-{place}.safetensors" for place in ("0-1", "0-0", "1-0")]
        lines = [f"{name}: {weight}\n" for name, weight in zip(names, (1, 0, 3), strict=True)]
        (folder / "mixture.yml").write_text("".join(lines))
        first, last = drawn(folder / names[0]), drawn(folder / names[2])
        self.assertGreater(np.abs(first["raw"] - last["raw"]).max(1).min(), 1e-3)
        session, module = exported(folder), quadrille.load(folder)
        noise = first["noise"]
        spread = np.random.default_rng(4).permutation(np.linspace(0, 1, len(noise), dtype="f"))
        for choice in (spread, np.zeros_like(spread), np.ones_like(spread)):
            own = {key: np.where(choice[:, None] < 0.25, first[key], last[key]) for key in first}
            samples, raw = session.run(None, {"noise": noise, "choice": choice})
            self.assert_same(raw, samples, own, module)
            raw = module(torch.tensor(noise), torch.tensor(choice)).detach()
            self.assert_same(raw.numpy(), module.decode(raw).numpy(), own, module)
        _, raw = session.run(None, {"noise": noise[:1], "choice": np.ones(1, "f")})
        np.testing.assert_allclose(flat(raw), last["raw"][:1], atol=2e-5, equal_nan=False)

    def test_a_run_folder_means_the_same_mixture_to_both(self):
        run = train("whole", images(), network__width=16)
        module = quadrille.load(run)
        noise, choice = torch.randn(50, 6), torch.linspace(0.001, 0.999, 50)
        (raw,) = exported(run).run(["raw"], {"noise": noise.numpy(), "choice": choice.numpy()})
        np.testing.assert_allclose(raw, module(noise, choice).detach(), atol=2e-5, equal_nan=False)
        samples = [module.sample(5, torch.Generator().manual_seed(1)) for _ in range(2)]
        self.assertTrue(torch.equal(*samples))
        self.assertEqual((samples[0].shape, samples[0].dtype), ((5, 1, 8, 8), torch.uint8))

    def test_a_run_folder_means_its_result(self):
        run = train("chosen", table(), grid__size=2)
        scores = json.loads((run / "scores.json").read_text())
        scores.pop("result", None)
        for cell in scores["cells"]:
            cell["fid"] = 0 if cell["name"] == "cell-1-0" else 1e9
        (run / "previous").symlink_to("cell-0-1")
        unfinished = {"format": 1, "state": "running"}
        cases = [
            ({**scores, "result": {"name": "previous", "iteration": 2}}, "cell-0-1"),
            ({**scores, "result": {"name": "cell-1-1", "iteration": 4}}, "cell-1-1"),
            ({**unfinished, "result": {"name": "previous", "iteration": 2}}, "cell-0-1"),
            (scores, "cell-1-0"),
            ({**scores, "cells": [], "ensemble": {"fid": 1e9}, "iterations": 99}, "best"),
            (unfinished, "best"),
        ]
        noise = torch.randn(50, *quadrille.load(run).input_shape)
        choice = torch.linspace(0.001, 0.999, 50)
        for stored, folder in cases:
            (run / "scores.json").write_text(json.dumps(stored))
            got, wanted = (quadrille.load(path)(noise, choice) for path in (run, run / folder))
            self.assertTrue(torch.equal(got, wanted), folder)
        (run / "scores.json").write_text(json.dumps({**scores, "format": 2}))
        self.assertRaisesRegex(ValueError, "newer format", quadrille.load, run)

    def test_identifiers_are_made_up_alike(self):
        lines = [f"{i % 9 + 4},{'ab'[i % 2]},p{i % 3}@real.org,{i / 4},Zed\n" for i in range(80)]
        (SCRATCH / "people.csv").write_text("id,ward,email,cost,name\n" + "".join(lines))
        run = train("people", {"path": "people.csv"}, grid__size=1)
        self.check_generator(run, (2,))
        master("generate", "--mixture-source", run, "-o", "people-new.csv", "--sample-size", 2000)
        written, module = read_csv(SCRATCH / "people-new.csv"), quadrille.load(run)
        self.assertEqual(module.columns, list(written[0]))
        rows, again = (module.sample_rows(2000, torch.Generator().manual_seed(1)) for _ in range(2))
        self.assertEqual(rows, again)
        self.assertEqual([type(value) for value in rows[0]], [int, str, str, float, str])
        for place, name in ((0, "id"), (2, "email"), (4, "name")):
            ours, theirs = [str(row[place]) for row in rows], [row[name] for row in written]
            self.assertEqual(len(set(ours)), 2000)
            marks = [list(map(set, zip(*values, strict=True))) for values in (ours, theirs)]
            self.assertEqual(*marks)
        self.assertLessEqual({row[1] for row in rows}, {"a", "b"})
        stored = json.loads(exported(run).get_modelmeta().custom_metadata_map["scaling"])
        self.assertEqual([column["place"] for column in stored["identifiers"]], [0, 2, 4])


if __name__ == "__main__":
    torch.manual_seed(1)
    unittest.main()
