"""Quadrille's networks and mixtures as PyTorch modules, from their files alone.

mixture = quadrille.load("output/quadrille/master/2026-01-01_12-00-00")
samples = mixture.sample(64)
"""

# mypy: allow-subclassing-any, disable-error-code="import-not-found,import-untyped"

import datetime
import difflib
import functools
import hashlib
import itertools
import json
import math
import os
import random
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch
import yaml
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["Mixture", "Network", "build", "load", "load_network"]

# One class for all rows, or one for each; by name or by number.
Classes: TypeAlias = Tensor | Sequence[int | str] | int | str | None
# By a column's name, the value that it must have, or a list of those that it may have.
Where: TypeAlias = Mapping[str, Any] | None

_NETWORK_FORMAT = 2
_SCORES_FORMAT = 1
_MOST_LISTED = 20
_REACH = 0.9
_RANK_SCALE = math.sqrt(12)
_RANK_KNOTS, _BINS, _TREE_DEPTH = 65, 256, 6
_FORKS = 2**_TREE_DEPTH - 1
# The size of a round of rejection sampling.
_FEWEST_ROWS, _MOST_ROWS, _MOST_VALUES = 250, 20_000, 2**24
# Proposals for each row, at which sampling gives up; and the rows that it is patient for.
_MOST_TRIES, _GRACE_ROWS = 50_000, 20
_ALPHABETS = {
    "#": "0123456789",
    "+": "123456789",
    "*": "aeiou",
    "~": "bdfgklmnprstvz",
    "^": "BDFGKLMNPRSTVZ",
}


def _sizes(shape: Sequence[int]) -> tuple[int, ...]:
    """An image of one pixel is a flat row."""
    return (shape[0],) if tuple(shape[1:]) == (1, 1) and len(shape) == 3 else tuple(shape)


def _image(x: Tensor) -> Tensor:
    return x[:, :, None, None] if x.dim() == 2 else x


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(1) if x.dim() == 4 else x)


class _Convolution(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(_image(x))


class _TransposedConvolution(nn.ConvTranspose2d):
    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        return super().forward(_image(x), output_size)


class _BatchNorm(nn.BatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1) if x.dim() == 3 else x
        return super().forward(_image(rows)).reshape(x.shape)


class _Lstm(nn.LSTM):
    def forward(self, x: Any, hx: Any = None) -> Any:
        return super().forward(x, hx)[0]


class _Reshape(nn.Module):
    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.shape = tuple(shape)

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(-1, *self.shape)


class _Repeat(nn.Module):
    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps = steps

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1)[:, None].repeat(1, self.steps, 1)


class _LastStep(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, -1]


class _MaxPool(nn.MaxPool2d):
    def forward(self, x: Tensor) -> Any:
        return super().forward(_image(x))


class _Upsample(nn.Upsample):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(_image(x))


class _AveragePool(nn.AvgPool2d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(_image(x))


class _Crop(nn.Module):
    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.height, self.width = shape

    def forward(self, x: Tensor) -> Tensor:
        return _image(x)[:, :, : self.height, : self.width]


def _feature_axis(x: Tensor) -> int:
    return 2 if x.dim() == 3 else 1


class _Softmax(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(_feature_axis(x))


def _spread(x: Tensor, like: Tensor) -> Tensor:
    """A row, repeated at each pixel or step of `like`. Anything else stays as it is."""
    if x.dim() != 2 or like.dim() == 2:
        return x
    if like.dim() == 3:
        return x[:, None].expand(-1, like.shape[1], -1)
    return _image(x).expand(-1, -1, *like.shape[2:])


class _Merge(nn.Module):
    def __init__(self, how: str) -> None:
        super().__init__()
        self.how = how

    def forward(self, *inputs: Tensor) -> Tensor:
        parts = [x.flatten(1) if x.shape[2:] == (1, 1) else x for x in inputs]
        widest = max(parts, key=lambda x: x.dim())
        parts = [_spread(x, widest) for x in parts]
        if self.how == "concat":
            return torch.cat(parts, _feature_axis(widest))
        return functools.reduce(torch.add if self.how == "add" else torch.mul, parts)


def _classes_of_noise(noise: Tensor, shares: Sequence[float]) -> Tensor:
    """As in ONNX: those whose shares cover the fractional part of each row's first value."""
    first = noise.detach().flatten(1)[:, 0].float()
    ends = first.new_tensor([*itertools.accumulate(shares)][:-1])
    return torch.bucketize(first - first.floor(), ends, right=True)


class _Embedding(nn.Embedding):
    def __init__(self, classes: int, outputs: int) -> None:
        super().__init__(classes, outputs)
        # Of the classes that noise stands for; none in a loaded discriminator.
        self.shares: list[float] = [1 / classes] * classes

    def classes_of(self, noise: Tensor) -> Tensor:
        if not self.shares:
            raise ValueError("a discriminator's layers need each sample's class")
        return _classes_of_noise(noise, self.shares)


class _SequentialWithBranches(nn.Sequential):
    """A layer's `sources` count back to the outputs that it takes, so a slice keeps its meaning."""

    def forward(self, x: Tensor, classes: Tensor | None = None) -> Any:
        outputs = [x]
        for module in self:
            if isinstance(module, _Embedding):
                outputs.append(module(module.classes_of(x) if classes is None else classes))
            else:
                outputs.append(
                    module(*(outputs[-back] for back in getattr(module, "sources", [1])))
                )
        return outputs[-1]


def _gumbel(a: Tensor, b: Tensor) -> Tensor:
    """Gumbel noise, from two standard normal values."""
    return -((a * a + b * b) / 2).clamp(min=1e-30).log().detach()


def _gumbel_softmax(x: Tensor, gumbel: Tensor, layout: Tensor, temperature: float) -> Tensor:
    """One-hot blocks and gated numbers, with the gradient of each block's softmax."""
    level = layout < 1.5
    follows_level = functional.pad(level[:-1], (1, 0))
    continues = follows_level & level & (layout >= 0.5)
    gated = follows_level & ~level & (layout < 2.5)
    # Each number is a block of its own.
    blocks = ((~continues).cumsum(0) - 1).expand_as(x)

    def over_block(values: Tensor, how: str) -> Tensor:
        reduced = torch.zeros_like(values).scatter_reduce(
            1, blocks, values, how, include_self=False
        )
        return reduced.gather(1, blocks)

    sums = torch.where(level, x + gumbel, 0)
    gaps = sums - over_block(sums.detach(), "amax")
    places = torch.arange(len(layout), device=x.device)
    hard = places == over_block(torch.where(gaps == 0, places, len(layout)), "amin")
    weights = (gaps / temperature).exp()
    soft = weights / over_block(weights, "sum")
    hot = hard + (soft - soft.detach())
    return torch.where(level, hot, x * torch.where(gated, hot.roll(1, 1), 1))


class _GumbelSoftmax(nn.Module):
    layout: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("layout", torch.full((width,), 3.0))

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        gumbel = _gumbel(*noise.chunk(2, 1))
        return _gumbel_softmax(x.flatten(1) + self.bias, gumbel, self.layout, temperature=0.7)


class _SequentialWithHead(nn.Sequential):
    """The end of its input goes to its last layer alone."""

    def forward(self, x: Tensor, shift: Tensor | None = None) -> Any:
        if not self or not isinstance(self[-1], _GumbelSoftmax):  # a slice without the head
            return super().forward(x)
        *body, head = self
        latent = x.shape[1] - 2 * len(head.layout)
        x, noise = x[:, :latent], x[:, latent:]
        for module in body:
            x = module(x)
        return head(x if shift is None else x.flatten(1) + shift, noise)


class _NotSequentialError(ValueError):
    """Only a file's graph describes this network."""


def _module(layer: dict[str, Any], sizes: Sequence[int]) -> nn.Module:
    channels = sizes[1] if len(sizes) == 2 else sizes[0]
    features = channels if len(sizes) == 2 else math.prod(sizes)

    def window() -> list[Any]:
        return [channels] + [layer[key] for key in ("outputs", "kernel", "stride", "padding")]

    makers: dict[str, Callable[[], nn.Module]] = {
        "linear": lambda: _Linear(features, layer["outputs"], layer["bias"]),
        "convolution": lambda: _Convolution(*window(), **{"bias": layer["bias"]}),
        "transposed_convolution": lambda: _TransposedConvolution(
            *window(), **{key: layer[key] for key in ("output_padding", "bias")}
        ),
        "batch_norm": lambda: _BatchNorm(channels),
        "lstm": lambda: _Lstm(features, layer["outputs"], batch_first=True),
        "max_pool": lambda: _MaxPool(layer["kernel"], layer["stride"]),
        "average_pool": lambda: _AveragePool(layer["kernel"]),
        "crop": lambda: _Crop(layer["shape"]),
        "add": lambda: _Merge("add"),
        "multiply": lambda: _Merge("multiply"),
        "concat": lambda: _Merge("concat"),
        "embedding": lambda: _Embedding(layer["classes"], layer["outputs"]),
        "softmax": _Softmax,
        "upsample": lambda: _Upsample(scale_factor=layer["scale"]),
        "dropout": lambda: nn.Dropout(layer["rate"]),
        "reshape": lambda: _Reshape(layer["shape"]),
        "flatten": nn.Flatten,
        "repeat": lambda: _Repeat(layer["steps"]),
        "last_step": _LastStep,
        "relu": nn.ReLU,
        "leaky_relu": lambda: nn.LeakyReLU(layer["slope"]),
        "tanh": nn.Tanh,
        "sigmoid": nn.Sigmoid,
        "elu": nn.ELU,
        "softplus": nn.Softplus,
        "gelu": nn.GELU,
        "silu": nn.SiLU,
        "gumbel_softmax": lambda: _GumbelSoftmax(layer["outputs"]),
    }
    if layer["type"] == "pretrained_features":
        raise ValueError(
            "this discriminator reads a pretrained network's features, which its file lacks; "
            "only the run's generators can be loaded"
        )
    if layer["type"] not in makers:
        raise _NotSequentialError(
            f"this {layer['type']} layer fits no nn.Sequential; use load_network()"
        )
    module = makers[layer["type"]]()
    return nn.utils.spectral_norm(module) if layer.get("spectral_norm") else module


def _sources(layers: Sequence[dict[str, Any]], position: int) -> list[int]:
    """How far back the outputs are that a layer takes."""
    places = {str(place): place for place in range(position)}
    places |= {layer["name"]: i for i, layer in enumerate(layers[:position]) if "name" in layer}
    places["input"] = -1
    given = layers[position].get("from", [])
    listed = given if isinstance(given, list) else [given]
    return [position - places[str(source)] for source in listed] or [1]


def build(layers: Sequence[dict[str, Any]], input_shape: Sequence[int]) -> nn.Sequential:
    """An untrained network from a file's `layers` and `input_shape`, with the file's names."""
    has_head = bool(layers) and layers[-1]["type"] == "gumbel_softmax"
    branches = any("from" in layer or layer["type"] == "embedding" for layer in layers)
    if has_head and branches:
        raise _NotSequentialError("a table's branches fit no nn.Sequential; use load_network()")
    kind = _SequentialWithBranches if branches else nn.Sequential
    network = _SequentialWithHead() if has_head else kind()
    names = {layer.get("name") for layer in layers}
    x = torch.zeros(1, *_sizes(input_shape))
    outputs = [x[:, : -2 * layers[-1]["outputs"]] if has_head else x]
    for position, layer in enumerate(layers):
        sources = _sources(layers, position)
        inputs = [outputs[-back] for back in sources]
        module: Any = _module(layer, inputs[0].shape[1:]).eval()
        if branches:
            module.sources = sources
        if isinstance(module, _Embedding):
            inputs = [torch.zeros(1, dtype=torch.long)]
        if position < len(layers) - 1:
            with torch.no_grad():
                outputs.append(module(*inputs))
        spare = f"layer-{position}" if str(position) in names else str(position)
        # add_module() would refuse a name such as "type", which every module has.
        network._modules[layer.get("name", spare)] = module
    return network.train()


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    **{name: getattr(functional, name) for name in ("relu", "elu", "softplus", "gelu", "silu")},
}


def _rows(x: Tensor) -> Tensor:
    return x.flatten(1) if x.dim() == 4 else x


def _activate(node: dict[str, Any], x: Tensor, bias: Tensor | None = None) -> Tensor:
    if bias is not None:
        x = x + (bias[:, None, None] if x.dim() == 4 else bias)
    if node["activation"] == "leaky_relu":
        return functional.leaky_relu(x, node["number"])
    return _ACTIVATIONS[node["activation"]](x)


def _conv_dx(node: dict[str, Any], x: Tensor, filters: Tensor) -> Tensor:
    x, stride, padding = _image(x), node["stride"], node["padding"]
    extra = node["shape"][1] - (x.shape[2] - 1) * stride + 2 * padding - node["kernel"]
    return functional.conv_transpose2d(x, filters, None, stride, padding, extra)


def _batch_norm(_: dict[str, Any], x: Tensor, *tensors: Tensor) -> Tensor:
    scale, shift, mean, variance = tensors
    rows = x.flatten(0, 1) if x.dim() == 3 else x
    return functional.batch_norm(rows, mean, variance, scale, shift)


def _spectral_norm(node: dict[str, Any], weights: Tensor, u: Tensor, v: Tensor) -> Tensor:
    matrix = weights.reshape(node["axes"]).transpose(0, 1).flatten(1)
    return weights / (u @ matrix @ v)


def _lstm(node: dict[str, Any], x: Tensor, *tensors: Tensor) -> Tensor:
    weights, bias, recurrent, recurrent_bias = tensors
    hidden = cell = x.new_zeros(len(x), node["shape"][1])
    steps = []
    for step in functional.linear(x, weights, bias + recurrent_bias).unbind(1):
        take, keep, candidate, give = (step + hidden @ recurrent.T).chunk(4, 1)
        cell = keep.sigmoid() * cell + take.sigmoid() * candidate.tanh()
        hidden = give.sigmoid() * cell.tanh()
        steps.append(hidden)
    return torch.stack(steps, 1)


def _slice(node: dict[str, Any], x: Tensor) -> Tensor:
    outer, middle, inner = node["axes"]
    length = math.prod(node["shape"]) // (outer * inner)
    return x.reshape(-1, outer, middle, inner).narrow(2, node["first"], length)


def _upsample(node: dict[str, Any], x: Tensor) -> Tensor:
    (planes, height, width), (down, across) = node["axes"], node["scales"]
    return x.reshape(-1, planes, height, 1, width, 1).expand(-1, -1, -1, down, -1, across)


def _sum_pool(node: dict[str, Any], x: Tensor) -> Tensor:
    (planes, height, width), (down, across) = node["axes"], node["scales"]
    return x.reshape(-1, planes, height, down, width, across).sum((3, 5))


# Each takes its node and its inputs. The result is then given the node's shape.
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "reshape": lambda _, x: x,
    "matmul": lambda _, x, weights: _rows(x) @ weights.flatten(1).T,
    "matmul_dx": lambda _, x, weights: _rows(x) @ weights.flatten(1),
    "conv": lambda n, x, w: functional.conv2d(_image(x), w, None, n["stride"], n["padding"]),
    "conv_dx": _conv_dx,
    "activate": _activate,
    "add": lambda _, a, b: a + b,
    "multiply": lambda _, a, b: a * b,
    "scale": lambda n, x: x * n["number"],
    "softmax": lambda _, x: x.softmax(_feature_axis(x)),
    "concat": lambda _, a, b: torch.cat([a, b], _feature_axis(a)),
    "slice": _slice,
    "upsample": _upsample,
    "sum_pool": _sum_pool,
    "max_pool": lambda n, x: functional.max_pool2d(_image(x), n["kernel"], n["stride"]),
    "batch_norm": _batch_norm,
    "spectral_norm": _spectral_norm,
    "lstm": _lstm,
    "gumbel": lambda _, a, b: _gumbel(a, b),
    "gumbel_softmax": lambda n, x, gumbel, layout: _gumbel_softmax(x, gumbel, layout, n["number"]),
    "one_hot": lambda n, classes: functional.one_hot(classes, n["shape"][0]),
}


class _Graph(nn.Module):
    """A file's `graph`. It always infers: it has no dropout, and uses running statistics."""

    def __init__(self, nodes: list[dict[str, Any]]) -> None:
        super().__init__()
        self._nodes = nodes
        for node in nodes:
            if node["op"] in ("parameter", "buffer"):
                layer, name = node["name"].split(".")
                owner: Any = self._modules.setdefault(layer, nn.Module())
                zeros = torch.zeros(node["shape"])
                if node["op"] == "buffer":
                    owner.register_buffer(name, zeros)
                else:
                    owner.register_parameter(name, nn.Parameter(zeros))
            elif node["op"] not in (*_OPERATIONS, "input", "classes"):
                raise ValueError(f"unknown operation {node['op']!r}; upgrade this module")

    def forward(
        self, x: Tensor, classes: Tensor | None = None, shift: Tensor | None = None
    ) -> Tensor:
        values: list[Any] = []
        for node in self._nodes:
            if "name" in node:
                layer, name = node["name"].split(".")
                values.append(getattr(self._modules[layer], name))
            elif node["op"] == "classes":
                values.append(classes)
            else:
                inputs = [values[place] for place in node["in"]]
                if node["op"] == "gumbel_softmax" and shift is not None:
                    inputs[0] = inputs[0] + shift
                y = _OPERATIONS[node["op"]](node, *inputs) if inputs else x
                shape = (len(x), *_sizes(node["shape"]))
                values.append(y if node["op"] == "spectral_norm" else y.to(x.dtype).reshape(shape))
        result: Tensor = values[-1]
        return result


def _rounded(column: dict[str, Any], x: Tensor) -> Tensor:
    if "decimals" in column:
        units = x.new_tensor(10 ** column["decimals"])
        x = (x * units).round() / units
    return x + 0.0  # the sum turns -0 into 0


def _numbers(column: dict[str, Any], key: str, device: torch.device | None = None) -> Tensor:
    listed = [math.nan if value is None else value for value in column.get(key, [])]
    return torch.tensor(listed, dtype=torch.float64, device=device)


def _last_not_above(bounds: Tensor, x: Tensor) -> Tensor:
    """Of rising bounds; or else the first."""
    return (torch.searchsorted(bounds, x.contiguous(), right=True) - 1).clamp(min=0)


def _places(scaling: dict[str, Any]) -> list[tuple[int, int]]:
    """Where each column's one-hot block starts and ends. Any rank follows it."""
    places, first = [], 0
    for column in scaling["columns"]:
        choices = len(column.get("levels", [])) + ("knots" in column)
        end = first + (choices if choices > 1 else 0)
        places.append((first, end))
        first = end + ("knots" in column)
    return places


def _value_at_rank(column: dict[str, Any], generated: Tensor) -> Tensor:
    ranks, knots = (_numbers(column, key, generated.device) for key in ("ranks", "knots"))
    rank = (generated.double() / _RANK_SCALE + 0.5).nan_to_num(0).clamp(0, 1)
    below = _last_not_above(ranks[:-1], rank)
    span = ranks[below + 1] - ranks[below]
    part = torch.where(span > 0, (rank - ranks[below]) / span, 0)
    value = knots[below] + part * (knots[below + 1] - knots[below])
    step = column.get("step")
    return _rounded(column, (value / step).round() * step if step else value)


def _own_value(column: dict[str, Any], raw: Tensor, first: int, end: int) -> Tensor:
    levels = _numbers(column, "levels", raw.device)
    level = raw[:, first:end].argmax(1) if end > first else raw.new_zeros(len(raw)).long()
    value = functional.pad(levels, (0, 1), value=math.nan)[level]
    if "knots" not in column:
        return value
    return torch.where(level < len(levels), value, _value_at_rank(column, raw[:, end]))


def _margin(order: dict[str, Any]) -> float:
    """NaN, which nothing falls short of, for a difference that may have either sign."""
    return math.nan if order.get("margin") is None else float(order["margin"])


def _is_broken(order: dict[str, Any], low: Tensor, high: Tensor) -> Tensor:
    """Rounding errors of sums must not count as a broken order."""
    return high < low + _margin(order) / 2


def _settled(order: dict[str, Any], column: dict[str, Any], low: Tensor, high: Tensor) -> Tensor:
    def rounded_up(value: Tensor) -> Tensor:
        step = column.get("step")
        return _rounded(column, (value / step - 1e-6).ceil() * step if step else value)

    if order.get("difference"):
        high = _rounded(column, high + rounded_up(low))
        high = high.clamp(float(column["min"]), float(column["max"]))
    elif "knots" not in column:
        return high  # a column of levels alone must keep to them
    return torch.where(_is_broken(order, low, high), rounded_up(low + _margin(order)), high)


def _looked_up(column: dict[str, Any], key: Tensor) -> Tensor:
    keys, values = (_numbers(column, name, key.device) for name in ("keys", "values"))
    # A key below all others is no blank.
    blanks = int(len(keys) > 1 and column["keys"][0] is None)
    return values[torch.where(key.isnan(), 0, blanks + _last_not_above(keys[blanks:], key))]


def _decode_one_hot(scaling: dict[str, Any], raw: Tensor) -> Tensor:
    columns = scaling["columns"]
    values = [_own_value(c, raw, *at) for c, at in zip(columns, _places(scaling), strict=True)]
    for order in scaling.get("orders", []):
        low, high = order["low"], order["high"]
        values[high] = _settled(order, columns[high], values[low], values[high])
    for index, column in enumerate(columns):
        if column.get("keys"):
            values[index] = _looked_up(column, values[column["key"]])
    return torch.stack(values, 1)


def _keeps_rules(scaling: dict[str, Any], raw: Tensor, values: Tensor) -> Tensor:
    """Decoding settles lookups and most orders. This tells in which rows the rest hold too."""
    broken = raw.new_zeros(len(raw), dtype=torch.bool)
    for order in scaling.get("orders", []):
        broken |= _is_broken(order, values[:, order["low"]], values[:, order["high"]])
    if scaling.get("never"):
        for pairs in torch.tensor(scaling["never"], device=raw.device).split(256):
            broken |= (raw[:, pairs[:, 0]] * raw[:, pairs[:, 1]] > 0.5).any(1)
    return ~broken


def _decode_pictures(scaling: dict[str, Any], raw: Tensor) -> Tensor:
    low, high = (_numbers(scaling, key, raw.device)[:, None, None] for key in ("low", "high"))
    part = (raw.nan_to_num(-1).clamp(-1, 1).double() + 1) / 2
    values = torch.minimum(low + part * (high - low), high)
    dtype = getattr(torch, scaling["dtype"])
    return (values if dtype.is_floating_point else values.round()).to(dtype)


class Network(nn.Module):
    """A generator, from noise to samples in the networks' units, or a discriminator, to logits."""

    def __init__(self, metadata: dict[str, str]) -> None:
        super().__init__()
        self.kind = metadata["kind"]
        self.input_shape = _sizes(json.loads(metadata["input_shape"]))
        self.sample_shape = _sizes(json.loads(metadata["sample_shape"]))
        self.scaling = json.loads(metadata["scaling"])
        self.class_shares: list[float] = json.loads(metadata.get("class_shares", "[]"))
        numbers = [str(number) for number in range(len(self.class_shares))]
        self.class_names: list[str] = json.loads(metadata.get("class_names", "[]")) or numbers
        self.has_class_names = "class_names" in metadata
        self.layers: nn.Module
        try:
            self.layers = build(json.loads(metadata["layers"]), self.input_shape)
        except _NotSequentialError:
            if "graph" not in metadata:
                raise
            # A layer that this module lacks may be made of operations that it has.
            self.layers = _Graph(json.loads(metadata["graph"]))
        for module in self.layers.children():
            if isinstance(module, _Embedding):
                module.shares = self.class_shares if self.kind == "generator" else []

    def _class_number(self, given: int | str) -> int:
        if not isinstance(given, str):
            return given
        if given not in self.class_names:
            listed = ", ".join(map(repr, self.class_names[:_MOST_LISTED]))
            raise ValueError(
                f"there is no class {str(given)!r}; {_suggestion(given, self.class_names)} The "
                f"classes are {listed}{', ...' * (len(self.class_names) > _MOST_LISTED)}"
            )
        return self.class_names.index(given)

    def classes_for(self, x: Tensor, classes: Classes = None) -> Tensor | None:
        """A class's number for each row of x: those given, or those that the noise stands for."""
        count = len(self.class_shares)
        if classes is None:
            return _classes_of_noise(x, self.class_shares) if count else None
        if not count:
            raise ValueError(
                "this network takes no class, because its data had no labels or it has no embedding"
            )
        given: Any = classes
        if not isinstance(given, Tensor):
            given = given.tolist() if hasattr(given, "tolist") else given
            several = isinstance(given, Iterable) and not isinstance(given, str)
            given = [self._class_number(one) for one in (given if several else [given])]
        numbers = torch.as_tensor(given, device=x.device)
        if numbers.dim() > 1 or numbers.numel() not in (1, len(x)):
            raise ValueError(f"give one class, or one for each of the {len(x)} rows")
        if numbers.numel() and (
            numbers.is_floating_point() or numbers.min() < 0 or numbers.max() >= count
        ):
            raise ValueError(f"a class is a name, or a whole number from 0 to {count - 1}")
        return numbers.long().expand(len(x))

    def forward(self, x: Tensor, classes: Classes = None, *, shift: Tensor | None = None) -> Tensor:
        """`shift` is added to the logits of a one-hot table's generator.

        A discriminator that is given no classes averages its odds over all, by their shares.
        """
        if classes is None and self.class_shares and self.kind != "generator":
            logits = torch.stack([self(x, number) for number in range(len(self.class_shares))], -1)
            return (logits + logits.new_tensor(self.class_shares).log()).logsumexp(-1)
        extras = {"classes": self.classes_for(x, classes), "shift": shift}
        y: Tensor = self.layers(x, **{key: v for key, v in extras.items() if v is not None})
        return y.reshape(-1, *self.sample_shape) if self.kind == "generator" else y.flatten(1)

    def decode(self, raw: Tensor) -> Tensor:
        """In the data's units: pictures in their own type, and all else as doubles.

        A category is its index, a blank is NaN, and a date is its number.
        """
        if self.scaling.get("one_hot"):
            return _decode_one_hot(self.scaling, raw.flatten(1))
        if self.scaling["kind"] == "bytes":
            return ((raw.clamp(-1, 1) + 1) * 127.5).round().to(torch.uint8)
        if self.scaling["kind"] == "pictures":
            return _decode_pictures(self.scaling, raw)
        columns = []
        for column, x in zip(self.scaling["columns"], raw.double().unbind(-1), strict=True):
            knots = x.new_tensor(column["knots"])
            place = ((x + _REACH) / (2 * _REACH)).clamp(0, 1) * (len(knots) - 1)
            below = place.long().clamp(max=len(knots) - 2)
            value = knots[below] + (place - below) * (knots[below + 1] - knots[below])
            columns.append(_rounded(column, value).clamp(column["min"], column["max"]))
        return torch.stack(columns, -1)


def _made_up(pattern: str, count: int, source: random.Random) -> list[Any]:
    """No value repeats until the pattern's values run out."""
    alphabets = [_ALPHABETS.get(mark, mark) for mark in pattern]
    possible = math.prod(map(len, alphabets))
    values: list[str] = []
    while len(values) < count:
        wanted = min(possible, count - len(values))
        fresh: dict[str, None] = {}
        while len(fresh) < wanted:
            fresh["".join(map(source.choice, alphabets))] = None
        values += fresh
    return [int(value) if value.isdecimal() else value for value in values]


# Dates are not left to strftime and strptime, which follow the locale and the platform.
_DIRECTIVE = re.compile(r"%([1-6](?=f)|[-^]?(?!f))([YymdHIMSbBaApPf])")
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_NAMES = {"b": _MONTHS.split(), "a": _WEEKDAYS.split(), "p": ["am", "pm"]}
_EPOCH = datetime.datetime(1970, 1, 1)
_DATE_RANGES = {
    "seconds": (-62135596800, 253402300799),
    "time of day": (0, 86399),
    "months": (-1969 * 12, 8030 * 12 - 1),
}


def _date_unit(form: str) -> str:
    fields = {field for _, field in _DIRECTIVE.findall(form)}
    return "seconds" if "d" in fields else "months" if fields & set("YymbB") else "time of day"


def _date_texts(form: str, values: Iterable[float]) -> list[str | None]:
    """As Quadrille writes them, and None for NaN."""
    unit, (start, *rest) = _date_unit(form), _DIRECTIVE.split(form)
    directives = list(zip(rest[::3], rest[1::3], rest[2::3], strict=True))
    digits = next((int(flag) for flag, field, _ in directives if field == "f"), 0)
    (first, last), scale = _DATE_RANGES[unit], 10**digits

    def spell(flag: str, field: str, at: datetime.datetime, fraction: int) -> str:
        if field == "f":
            return f"{fraction:0{digits}}"
        if field in "YymdHIMS":
            numbers = (at.year, at.year % 100, at.month, at.day, at.hour, (at.hour + 11) % 12 + 1)
            number = (*numbers, at.minute, at.second)["YymdHIMS".index(field)]
            return str(number).zfill(1 if flag == "-" else 4 if field == "Y" else 2)
        index = {"b": at.month - 1, "a": at.weekday(), "p": at.hour // 12}[field.lower()]
        name = _NAMES[field.lower()][index][: None if field in "AB" else 3]
        return name.upper() if flag == "^" or field == "p" else name

    def write(value: float) -> str:
        value = min(max(value, first), last + 1)
        whole = math.floor(value)
        ticks = whole * scale + math.floor((value - whole) * scale + 0.5)
        whole, fraction = divmod(min(ticks, (last + 1) * scale - 1), scale)
        if unit == "months":
            at = datetime.datetime(1970 + whole // 12, whole % 12 + 1, 1)
        else:
            at = _EPOCH + datetime.timedelta(seconds=whole)
        return start + "".join(spell(f, field, at, fraction) + t for f, field, t in directives)

    return [None if math.isnan(value) else write(value) for value in values]


def _date_value(form: str, text: str) -> float:
    """Raises ValueError unless the text is a date in that format, with or without padding."""
    parts = _DIRECTIVE.split(form)
    fields, pattern = parts[2::3], re.escape(parts[0])
    for field, literal in zip(fields, parts[3::3], strict=True):
        number = {"Y": r"(\d{4})", "f": r"(\d+)"}.get(field, r"(\d\d?)")
        pattern += ("([a-z]+)" if field in "bBaApP" else number) + re.escape(literal)
    found = re.fullmatch(pattern, text, re.IGNORECASE)
    if not found:
        raise ValueError(text)
    read, fraction = {"Y": 1970, "m": 1, "d": 1, "H": 0, "M": 0, "S": 0, "p": 0}, 0.0
    for field, word in zip(fields, found.groups(), strict=True):
        if field == "f":
            fraction = float(f"0.{word}")
        elif field in "bBaApP":
            names = [name[:3].lower() for name in _NAMES[field.lower()]]
            read[field.lower()] = names.index(word[:3].lower())
        else:
            read[field] = int(word)
    year = (read["y"] - 69) % 100 + 1969 if "y" in read else read["Y"]
    month = read["b"] + 1 if "b" in read else read["m"]
    hour = read["I"] % 12 + 12 * read["p"] if "I" in read else read["H"]
    at = datetime.datetime(year, month, read["d"], hour, read["M"], read["S"])
    if _date_unit(form) == "months":
        return (year - 1970) * 12 + month - 1
    return (at - _EPOCH).total_seconds() + fraction


def _cells(column: dict[str, Any], values: Sequence[float]) -> list[Any]:
    if column["type"] == "category":
        return [column["categories"][int(value)] for value in values]
    if column["type"] == "date":
        return _date_texts(column["format"], values)
    kind = int if column["type"] == "integer" else float
    return [None if math.isnan(value) else kind(value) for value in values]


def _line(scaling: dict[str, Any]) -> list[tuple[str, int]]:
    """The name and index of each learnt column of the user's table; if long, at its first step."""
    columns, steps = scaling["columns"], scaling.get("steps")
    if not steps:
        return [(column["name"], index) for index, column in enumerate(columns)]
    width = (len(columns) - 1) // steps
    return [(columns[i]["name"].rsplit("@", 1)[0], i) for i in range(1, width + 1)]


def _suggestion(text: object, known: Iterable[str]) -> str:
    return f"did you mean {difflib.get_close_matches(str(text), list(known), 1, 0)[0]!r}?"


def _wanted_value(scaling: dict[str, Any], name: str, index: int, cell: Any) -> float:
    """What decoding gives for a cell of `sample_rows`."""
    column = scaling["columns"][index]
    if column["type"] == "category":
        known: list[str] = column["categories"]
        text = "" if cell is None else str(cell)
        if text not in known:
            raise ValueError(
                f"where: column {name!r} has no category {text!r}; {_suggestion(text, known)}"
            )
        return known.index(text)
    low, high = _cells(column, [column["min"], column["max"]])
    never = ValueError(
        f"where: column {name!r} never has {cell!r}; its values are from {low!r} to {high!r}"
    )
    try:
        if cell is None or cell == "":
            value = math.nan
        elif column["type"] == "date" and isinstance(cell, str):
            value = round(_date_value(column["format"], cell), column.get("decimals", 6))
        else:
            value = float(cell)
    except (TypeError, ValueError):
        raise never from None
    listed = column.get("levels", []) + column.get("values", [])
    is_sum = any(o["high"] == index and o.get("difference") for o in scaling.get("orders", []))
    if math.isnan(value):
        possible = None in listed
    elif "knots" in column or is_sum:
        rounded = _rounded(column, torch.tensor(value, dtype=torch.float64)).item()
        possible = column["min"] <= value <= column["max"] and rounded == value
    else:
        possible = value in listed
    if not possible:
        raise never
    return value


def _conditions(scaling: dict[str, Any], where: Where) -> dict[int, list[float]]:
    """The values that are wanted, by the index of their column."""
    if not where:
        return {}
    if not scaling.get("one_hot"):
        raise ValueError("where needs a table that was trained with one_hot scaling")
    conditions, indices = {}, dict(reversed(_line(scaling)))
    for name, given in where.items():
        if name not in indices:
            raise ValueError(f"where: no column {name!r} is learnt; {_suggestion(name, indices)}")
        given = given.tolist() if hasattr(given, "tolist") else given
        cells = [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
        if not cells:
            raise ValueError(f"where: the list of values for column {name!r} is empty")
        conditions[indices[name]] = [_wanted_value(scaling, name, indices[name], c) for c in cells]
    return conditions


class _Calibration:
    """What corrects the rows of a one-hot table. No module, so that its types are never cast."""

    def __init__(self, tensors: dict[str, Tensor], scaling: dict[str, Any], width: int) -> None:
        columns, trees = len(scaling["columns"]), len(tensors.get("leaves", ()))
        shapes = {
            "shift": (width,),
            "ranks": (columns, 2, _RANK_KNOTS),
            "edges": (columns, _BINS - 2),
            "weights": (columns, _BINS),
            "columns": (trees, _FORKS),
            "bits": (trees, _FORKS, _BINS // 8),
            "leaves": (trees, _FORKS + 1),
        }
        for name, shape in shapes.items():
            if shape[0] and (name not in tensors or tensors[name].shape != shape):
                raise ValueError(f"it needs a tensor {name!r} of the shape {list(shape)}")
        if trees and not 0 <= tensors["columns"].min() <= tensors["columns"].max() < columns:
            raise ValueError("a tree asks for a column that the table lacks")
        self.shift, self._tensors, self._trees = tensors["shift"], tensors, trees
        self._ranked = [i for i, column in enumerate(scaling["columns"]) if "knots" in column]
        places = _places(scaling)
        self._rank_places = [places[i][1] for i in self._ranked]

    def map_ranks(self, raw: Tensor) -> None:
        generated, real = self._tensors["ranks"][self._ranked].to(raw).unbind(1)
        rank = raw[:, self._rank_places].T
        below = _last_not_above(generated[:, :-1].contiguous(), rank)
        span = generated.diff().gather(1, below)
        part = torch.where(span > 0, (rank - generated.gather(1, below)) / span, 0).clamp(0, 1)
        raw[:, self._rank_places] = (real.gather(1, below) + part * real.diff().gather(1, below)).T

    def scores(self, values: Tensor) -> Tensor:
        """The log of each row's chance to be kept."""
        own = {name: tensor.to(values.device) for name, tensor in self._tensors.items()}
        values = values.T.contiguous()
        bins = torch.where(values.isnan(), _BINS - 1, torch.searchsorted(own["edges"], values))
        scores = own["weights"].gather(1, bins).sum(0)
        for first in range(0, self._trees, 16):
            asked, bits, leaves = (
                own[name][first : first + 16] for name in ("columns", "bits", "leaves")
            )
            turns = (bits[..., None] >> torch.arange(8, device=bits.device) & 1).flatten(1)
            nodes = bins.new_zeros(len(asked), len(scores))
            for _ in range(_TREE_DEPTH):
                answers = bins.gather(0, asked.long().gather(1, nodes))
                nodes = 2 * nodes + 1 + turns.gather(1, nodes * _BINS + answers)
            scores += leaves.gather(1, nodes - _FORKS).sum(0)
        return scores


class Mixture(nn.Module):
    """Generators, of which each sample comes from one, chosen by weight."""

    weights: Tensor

    def __init__(self, generators: Sequence[Network], weights: Sequence[float]) -> None:
        super().__init__()
        self.generators = nn.ModuleList(generators)
        self.input_shape = generators[0].input_shape
        self.sample_shape = generators[0].sample_shape
        self.scaling = generators[0].scaling
        self.decode = generators[0].decode
        self.class_shares = generators[0].class_shares
        self.class_names = generators[0].class_names
        self.classes_for = generators[0].classes_for
        forms = [
            (g.kind, g.input_shape, g.sample_shape, g.scaling, len(g.class_shares))
            for g in generators
        ]
        if any(form != forms[0] for form in forms):
            raise ValueError("the members of a mixture must have the same noise and the same data")
        named = [g.class_names for g in generators if g.has_class_names]
        if any(names != named[0] for names in named):
            raise ValueError("the members of a mixture must have the same classes")
        self.calibration: _Calibration | None = None
        self.register_buffer("weights", torch.tensor(weights) / sum(weights))
        self.eval()

    def forward(
        self,
        noise: Tensor,
        choice: Tensor | None = None,
        classes: Classes = None,
        *,
        shift: Tensor | None = None,
    ) -> Tensor:
        """`choice` has a number from 0 to 1 for each row of noise; by default a random one."""
        if choice is None:
            choice = torch.rand(len(noise), device=noise.device)
        members = torch.bucketize(choice, self.weights.cumsum(0)[:-1], right=True)
        numbers = self.classes_for(noise, classes)
        raw = noise.new_empty(len(noise), *self.sample_shape)
        for member, generator in enumerate(self.generators):
            rows = members == member
            if rows.any():
                own = None if numbers is None else numbers[rows]
                raw[rows] = generator(noise[rows], own, shift=shift)
        return raw

    def _draw(
        self, count: int, generator: torch.Generator | None, classes: Classes
    ) -> tuple[Tensor, Tensor | None]:
        """Samples in the networks' units, and any classes."""
        device = self.weights.device
        noise = torch.randn(count, *self.input_shape, generator=generator, device=device)
        choice = torch.rand(count, generator=generator, device=device)
        shift = self.calibration.shift.to(device) if self.calibration else None
        if classes is None and self.class_shares:
            shares = torch.tensor(self.class_shares, device=device)
            classes = torch.multinomial(shares, max(count, 1), True, generator=generator)[:count]
        numbers = self.classes_for(noise, classes)
        return self(noise, choice, numbers, shift=shift), numbers

    def _sample_by_rejection(
        self,
        count: int,
        generator: torch.Generator | None,
        one_class: int | None,
        conditions: dict[int, list[float]],
    ) -> Tensor:
        columns, device = len(self.scaling["columns"]), self.weights.device
        most = min(_MOST_ROWS, _MOST_VALUES // max(*self.input_shape, columns))
        rows = torch.empty(count, columns, dtype=torch.float64, device=device)
        done = tried = sound = 0
        while done < count:
            if tried >= (done + _GRACE_ROWS) * _MOST_TRIES:
                if conditions and sound > tried // 100:
                    raise ValueError(
                        f"where: that combination is too rare: {done} of {tried} generated rows "
                        "were kept. Ask for fewer conditions, or train on such rows alone"
                    )
                raise ValueError(
                    f"hardly any generated row keeps the table's rules: {sound} of {tried}. Train "
                    "for longer, or with dataloader.lookups and dataloader.orders set to none"
                )
            # Rounds grow, so that a few rows come quickly and rare ones in few rounds.
            size = min(max(4 * (count - done), tried, _FEWEST_ROWS), most)
            raw = self._draw(size, generator, one_class)[0].flatten(1)
            if self.calibration:
                self.calibration.map_ranks(raw)
            values = self.decode(raw)
            values = values[_keeps_rules(self.scaling, raw, values)]
            tried, sound = tried + size, sound + len(values)
            for index, wanted in conditions.items():
                met = torch.isin(values[:, index], values.new_tensor(wanted))
                values = values[met | (values[:, index].isnan() & any(map(math.isnan, wanted)))]
            if self.calibration:
                chances = torch.rand(len(values), generator=generator, device=device)
                values = values[chances < self.calibration.scores(values).exp()]
            values = values[: count - done]
            rows[done : done + len(values)] = values
            done += len(values)
        return rows

    def _sample(
        self, count: int, generator: torch.Generator | None, classes: Classes, where: Where
    ) -> Tensor:
        conditions = _conditions(self.scaling, where)
        if not self.scaling.get("one_hot"):
            return self.decode(self._draw(count, generator, classes)[0])
        if not self.calibration:
            warnings.warn(
                "this mixture has no calibration for its generators and weights, so its rows are "
                "less faithful; `master ensemble` makes a mixture that has one",
                stacklevel=3,
            )
        shape = count, len(self.scaling["columns"])
        rows = self.weights.new_empty(shape, dtype=torch.float64)
        numbers = None if classes is None else self.classes_for(rows, classes)
        if numbers is None:
            return self._sample_by_rejection(count, generator, None, conditions)
        for number in set(numbers.tolist()):
            own = numbers == number
            rows[own] = self._sample_by_rejection(int(own.sum()), generator, number, conditions)
        return rows

    def sample(
        self,
        count: int,
        generator: torch.Generator | None = None,
        classes: Classes = None,
        *,
        where: Where = None,
    ) -> Tensor:
        """Random samples in the data's units. Of a table, these are the learnt columns alone.

        A one-hot table's are calibrated and go through rejection, as those of `master generate`.
        `where` takes values as `sample_rows` gives them, and in a long table is of the first step.
        """
        with torch.no_grad():
            return self._sample(count, generator, classes, where)

    def sample_labelled(
        self, count: int, generator: torch.Generator | None = None, classes: Classes = None
    ) -> tuple[Tensor, Tensor]:
        """What `sample` gives, and each picture's class as its place in `class_names`."""
        with torch.no_grad():
            raw, numbers = self._draw(count, generator, classes)
        if numbers is None:
            raise ValueError("these generators take no class, so their samples have no labels")
        return self.decode(raw), numbers.clone()

    def _with_identifiers(
        self, learnt: Callable[[str, int], Any], made_up: Callable[[Any], Any]
    ) -> list[Any]:
        """An item for each of a table's columns, from its name and index, or its identifier."""
        if self.scaling["kind"] != "table":
            raise ValueError("these samples are no rows of a table; use sample()")
        items = [learnt(name, index) for name, index in _line(self.scaling)]
        for identifier in self.scaling.get("identifiers", []):
            items.insert(identifier["place"], made_up(identifier))
        return items

    @property
    def columns(self) -> list[str]:
        """The names of all of a table's columns, in the order of `sample_rows`."""
        return self._with_identifiers(lambda name, _: name, lambda one: one["name"])

    def sample_rows(
        self, count: int, generator: torch.Generator | None = None, *, where: Where = None
    ) -> list[list[Any]]:
        """Random rows of a table, or a row for each step of `count` sequences of a long one.

        Categories and dates are texts, a blank number or date is None, and identifiers are made up.
        """
        with torch.no_grad():
            values = self._sample(count, generator, None, where).cpu()
        seed = torch.randint(2**62, (), generator=generator, device=self.weights.device)
        source, steps = random.Random(int(seed)), self.scaling.get("steps", 0)
        lengths = values[:, 0].nan_to_num(1).clamp(1, steps).long() if steps else torch.ones(count)
        owners, own_steps = (torch.arange(max(steps, 1)) < lengths[:, None]).nonzero().unbind(1)

        def learnt(_: str, first: int) -> list[Any]:
            stride = (values.shape[1] - 1) // steps if steps else 1
            cells: list[Any] = [None] * len(owners)
            for step in range(max(steps, 1)):
                lines, index = (own_steps == step).nonzero()[:, 0], first + step * stride
                own = _cells(self.scaling["columns"][index], values[owners[lines], index].tolist())
                for line, cell in zip(lines.tolist(), own, strict=True):
                    cells[line] = cell
            return cells

        def made_up(identifier: dict[str, Any]) -> list[Any]:
            fresh = _made_up(identifier["pattern"], count, source)
            return [fresh[owner] for owner in owners.tolist()]

        return [list(row) for row in zip(*self._with_identifiers(learnt, made_up), strict=True)]


def load_network(path: str | os.PathLike[str]) -> Network:
    """A generator's or discriminator's .safetensors file, ready for inference."""
    file: Any = safe_open(path, framework="pt")
    metadata = file.metadata() or {}
    if metadata.get("kind") not in ("generator", "discriminator"):
        raise ValueError(f"{path} is not a network that Quadrille saved")
    if int(metadata["quadrille_format"]) > _NETWORK_FORMAT:
        raise ValueError(f"{path} has a newer format than this module reads; upgrade it")
    with torch.random.fork_rng(devices=[]):
        network = Network(metadata)
    names = file.keys()
    network.layers.load_state_dict({name: file.get_tensor(name) for name in names})
    network.eval()
    return network


def _load_calibration(
    folder: Path, weights: dict[str, float], mixture: Mixture
) -> _Calibration | None:
    """None unless the folder has one that was made for these generators and weights."""
    path = folder / "calibration.safetensors"
    if not mixture.scaling.get("one_hot") or not path.is_file():
        return None
    file: Any = safe_open(path, framework="pt")
    metadata = file.metadata() or {}
    if metadata.get("kind") != "calibration" or "members" not in metadata:
        raise ValueError(f"{path} is not a calibration that Quadrille saved")
    if int(metadata["quadrille_format"]) > _NETWORK_FORMAT:
        raise ValueError(f"{path} has a newer format than this module reads; upgrade it")
    stored, total = json.loads(metadata["members"]), sum(weights.values())
    own = [(name, weight / total) for name, weight in weights.items() if weight / total > 1e-9]
    if len(stored) != len(own) or not all(
        digest == hashlib.sha256((folder / name).read_bytes()).hexdigest()
        and abs(share - weight) < 1e-5
        for (digest, share), (name, weight) in zip(stored, own, strict=True)
    ):
        return None
    names = file.keys()
    tensors = {name: file.get_tensor(name) for name in names}
    try:
        return _Calibration(tensors, mixture.scaling, math.prod(mixture.sample_shape))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _load_mixture(folder: Path, weights: dict[str, float]) -> Mixture:
    mixture = Mixture([load_network(folder / file) for file in weights], [*weights.values()])
    mixture.calibration = _load_calibration(folder, weights, mixture)
    return mixture


def _best_folder(run: Path) -> Path:
    scores = json.loads((run / "scores.json").read_bytes())
    if scores["format"] > _SCORES_FORMAT:
        raise ValueError(f"{run} has a newer format than this module reads; upgrade it")
    if "result" in scores:
        return run / str(scores["result"]["name"])
    if "ensemble" not in scores:
        return run / "best"
    mixtures = [{**scores["ensemble"], "name": "ensemble"}, *scores["cells"]]
    # Release 0.1.0 stored no choice, and its best/ may have scored better than its last iteration.
    note = run / "best" / "best.json"
    if note.is_file() and scores.get("features") == scores.get("training_features"):
        best = json.loads(note.read_bytes())
        if best["iteration"] < scores["iterations"]:
            mixtures.append({**best, "name": "best"})
    score = scores.get("ranked_by", "fid")
    pick = min if score == "fid" else max
    scored = [mixture for mixture in mixtures if mixture.get(score) is not None]
    return run / str(pick(scored, key=lambda m: m[score], default=mixtures[0])["name"])


def load(path: str | os.PathLike[str]) -> Mixture:
    """A run folder's result, a mixture's folder, or one generator, ready for inference."""
    folder = Path(path)
    if folder.is_file():
        return _load_mixture(folder.parent, {folder.name: 1.0})
    if (folder / "scores.json").is_file():
        folder = _best_folder(folder)
    listed = yaml.safe_load((folder / "mixture.yml").read_bytes())
    weights = {file: float(weight) for file, weight in listed.items() if float(weight) != 0}
    if not weights or not all(0 < weight < math.inf for weight in weights.values()):
        raise ValueError(f"{folder / 'mixture.yml'} must give weights from 0 up, not all of them 0")
    return _load_mixture(folder, weights)
