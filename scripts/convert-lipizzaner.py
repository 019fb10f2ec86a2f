#!/usr/bin/env python3
"""Converts Lipizzaner's .pkl generators, mixtures and MNIST classifier to Quadrille's files."""

# mypy: disable-error-code="import-not-found,import-untyped"

import argparse
import json
import math
import pickle
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

Layer = dict[str, Any]
State = dict[str, Any]

PIXELS = {"kind": "bytes", "scale": 127.5, "offset": 127.5}
IMAGES = {784: [1, 28, 28], 3072: [3, 32, 32], 12288: [3, 64, 64]}
REACH = 0.9  # a column's knots span the network's values from -REACH to REACH
FAR = 100.0  # no sample of a 2-D generator lies further out


def weighted(kind: str, position: int, outputs: int, **options: int) -> Layer:
    return {"type": kind, "name": str(position), "outputs": outputs, "bias": True, **options}


def perceptron(state: State) -> tuple[list[Layer], list[int], Layer]:
    first, second, last = (weighted("linear", i, len(state[f"{i}.weight"])) for i in (0, 2, 4))
    size = last["outputs"]
    if size in IMAGES:
        leaky = {"type": "leaky_relu", "slope": 0.2}
        return [first, leaky, second, leaky, last, {"type": "tanh"}], IMAGES[size], PIXELS
    if (first["outputs"], size) != (128, 2):
        raise ValueError(f"its samples of {size} values are neither images nor points")
    # Lipizzaner's points are unscaled, and Quadrille's networks work within [-REACH, REACH].
    for name in ("4.weight", "4.bias"):
        state[name] = state[name] * (REACH / FAR)
    column = {"type": "real", "min": -FAR, "max": FAR, "knots": [-FAR, FAR]}
    scaling = {"kind": "table", "header": True, "columns": [{"name": n, **column} for n in "xy"]}
    return [first, {"type": "tanh"}, second, {"type": "tanh"}, last], [2, 1, 1], scaling


def convolutional(state: State) -> tuple[list[Layer], list[int], Layer]:
    layers: list[Layer] = []
    while (weights := state.get(f"{len(layers)}.weight")) is not None:
        halves = int(bool(layers))
        outputs = weights.shape[1]
        window = {"kernel": 4, "stride": 1 + halves, "padding": halves, "output_padding": 0}
        layers.append(weighted("transposed_convolution", len(layers), outputs, **window))
        layers += [{"type": "batch_norm", "name": str(len(layers))}, {"type": "relu"}]
    side = 2 << (len(layers) // 3)
    return [*layers[:-2], {"type": "tanh"}], [outputs, side, side], PIXELS


def describe(state: State) -> dict[str, str]:
    """The metadata of a generator. The classifier needs none."""
    if "conv1.weight" in state:
        return {}
    if "0.weight" not in state:
        raise ValueError("it is no perceptron or convolutional generator")
    first = state["0.weight"]
    layers, shape, scaling = convolutional(state) if first.dim() == 4 else perceptron(state)
    if "4.weight" not in state or (first.dim() == 4 and first.shape[0] < first.shape[1] / 8):
        raise ValueError("it is no generator")
    latent = first.shape[0 if first.dim() == 4 else 1]
    parts = {
        "layers": layers,
        "input_shape": [latent, 1, 1],
        "sample_shape": shape,
        "scaling": scaling,
    }
    return {"quadrille_format": "1", "kind": "generator"} | {
        key: json.dumps(value) for key, value in parts.items()
    }


def convert(source: Path, folder: Path) -> None:
    # weights_only keeps the file from running code.
    loaded = torch.load(source, map_location="cpu", weights_only=True)
    if not isinstance(loaded, dict):
        raise ValueError("it holds no state_dict")
    state = {
        name: value.float().contiguous()
        for name, value in loaded.items()
        if "num_batches" not in name
    }
    metadata = describe(state)
    target = folder / source.with_suffix(".safetensors").name
    save_file(state, target, metadata or None)
    print(target)


def convert_mixture(source: Path, folder: Path) -> None:
    lines = ["# format: 1"]
    for line in filter(str.strip, source.read_text(encoding="utf-8-sig").splitlines()):
        name, _, weight = line.rpartition(":")
        if not math.isfinite(float(weight)):
            raise ValueError(f"{weight} is no weight")
        lines.append(
            f"{json.dumps(Path(name.strip()).stem + '.safetensors')}: {float(weight):.17f}"
        )
    (folder / source.name).write_text("\n".join(lines) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a .pkl file, or a folder of generators")
    parser.add_argument("output", type=Path, help="the folder to write to")
    arguments = parser.parse_args()
    sources = [arguments.source]
    if arguments.source.is_dir():
        sources = sorted(arguments.source.glob("*generator*.pkl"))
        if not sources or arguments.source.resolve() == arguments.output.resolve():
            parser.error("give a folder with *generator*.pkl files, and another one for the output")
        sources += arguments.source.glob("mixture.yml")
    for source in sources:
        try:
            arguments.output.mkdir(parents=True, exist_ok=True)
            (convert_mixture if source.suffix == ".yml" else convert)(source, arguments.output)
        except (
            OSError,
            EOFError,
            KeyError,
            RuntimeError,
            ValueError,
            pickle.UnpicklingError,
        ) as error:
            print(f"{source}: cannot convert it: {error}", file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
