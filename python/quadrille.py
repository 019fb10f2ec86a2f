"""Quadrille's networks and mixtures as PyTorch modules, from their files alone.

mixture = quadrille.load("output/quadrille/master/2026-01-01_12-00-00")
samples = mixture.sample(64)
"""

# mypy: allow-subclassing-any, disable-error-code="import-not-found,import-untyped"

import json
import math
import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch
import yaml
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["Mixture", "Network", "build", "load", "load_network"]

# One class for all rows, or one for each.
Classes: TypeAlias = Tensor | Sequence[int] | int | None

_NETWORK_FORMAT = 2
_SCORES_FORMAT = 1
_REACH = 0.9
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

    def forward(self, x: Tensor) -> Any:
        if not self or not isinstance(self[-1], _GumbelSoftmax):  # a slice without the head
            return super().forward(x)
        *body, head = self
        latent = x.shape[1] - 2 * len(head.layout)
        x, noise = x[:, :latent], x[:, latent:]
        for module in body:
            x = module(x)
        return head(x, noise)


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
    if layer["type"] not in makers or "from" in layer:
        raise ValueError(f"this {layer['type']} layer fits no nn.Sequential; use load_network()")
    module = makers[layer["type"]]()
    return nn.utils.spectral_norm(module) if layer.get("spectral_norm") else module


def build(layers: Sequence[dict[str, Any]], input_shape: Sequence[int]) -> nn.Sequential:
    """An untrained network from a file's `layers` and `input_shape`, with the file's names."""
    has_head = bool(layers) and layers[-1]["type"] == "gumbel_softmax"
    network = _SequentialWithHead() if has_head else nn.Sequential()
    names = {layer.get("name") for layer in layers}
    x = torch.zeros(1, *_sizes(input_shape))
    if has_head:
        x = x[:, : -2 * layers[-1]["outputs"]]
    for position, layer in enumerate(layers):
        module = _module(layer, x.shape[1:]).eval()
        if position < len(layers) - 1:
            with torch.no_grad():
                x = module(x)
        spare = f"layer-{position}" if str(position) in names else str(position)
        network.add_module(layer.get("name", spare), module)
    return network.train()


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    **{name: getattr(functional, name) for name in ("relu", "elu", "softplus", "gelu", "silu")},
}


def _feature_axis(x: Tensor) -> int:
    return 2 if x.dim() == 3 else 1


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

    def forward(self, x: Tensor, classes: Tensor | None = None) -> Tensor:
        values: list[Any] = []
        for node in self._nodes:
            if "name" in node:
                layer, name = node["name"].split(".")
                values.append(getattr(self._modules[layer], name))
            elif node["op"] == "classes":
                values.append(classes)
            else:
                inputs = [values[place] for place in node["in"]]
                y = _OPERATIONS[node["op"]](node, *inputs) if inputs else x
                shape = (len(x), *_sizes(node["shape"]))
                values.append(y if node["op"] == "spectral_norm" else y.to(x.dtype).reshape(shape))
        result: Tensor = values[-1]
        return result


class Network(nn.Module):
    """A generator, from noise to samples in the networks' units, or a discriminator, to logits."""

    def __init__(self, metadata: dict[str, str]) -> None:
        super().__init__()
        self.kind = metadata["kind"]
        self.input_shape = _sizes(json.loads(metadata["input_shape"]))
        self.sample_shape = _sizes(json.loads(metadata["sample_shape"]))
        self.scaling = json.loads(metadata["scaling"])
        self.class_shares: list[float] = json.loads(metadata.get("class_shares", "[]"))
        self.layers: nn.Module = (
            _Graph(json.loads(metadata["graph"]))
            if "graph" in metadata
            else build(json.loads(metadata["layers"]), self.input_shape)
        )

    def classes_for(
        self, x: Tensor, classes: Classes = None, generator: torch.Generator | None = None
    ) -> Tensor | None:
        """A class for each row of x: those given, or random ones in the data's shares."""
        count = len(self.class_shares)
        if classes is None and not count:
            return None
        if classes is None and self.kind != "generator":
            raise ValueError("this discriminator needs each sample's class")
        if classes is None:
            shares = torch.tensor(self.class_shares, device=x.device)
            return torch.multinomial(shares, max(len(x), 1), True, generator=generator)[: len(x)]
        numbers = torch.as_tensor(classes, device=x.device)
        if not count:
            raise ValueError("this network takes no class")
        if numbers.is_floating_point() or ((numbers < 0) | (numbers >= count)).any():
            raise ValueError(f"a class is a whole number from 0 to {count - 1}")
        return numbers.long().expand(len(x))

    def forward(self, x: Tensor, classes: Classes = None) -> Tensor:
        numbers = self.classes_for(x, classes)
        y: Tensor = self.layers(x) if numbers is None else self.layers(x, numbers)
        return y.reshape(-1, *self.sample_shape) if self.kind == "generator" else y.flatten(1)

    def decode(self, raw: Tensor) -> Tensor:
        """In the data's units: bytes for images, else doubles, with a category as its index."""
        if self.scaling["kind"] == "bytes":
            return ((raw.clamp(-1, 1) + 1) * 127.5).round().to(torch.uint8)
        columns = []
        for column, x in zip(self.scaling["columns"], raw.double().unbind(-1), strict=True):
            knots = x.new_tensor(column["knots"])
            place = ((x + _REACH) / (2 * _REACH)).clamp(0, 1) * (len(knots) - 1)
            below = place.long().clamp(max=len(knots) - 2)
            value = knots[below] + (place - below) * (knots[below + 1] - knots[below])
            if "decimals" in column:
                value = (value * 10 ** column["decimals"]).round() / 10 ** column["decimals"]
            columns.append(value.clamp(column["min"], column["max"]))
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


def _cells(column: dict[str, Any], values: Sequence[float]) -> list[Any]:
    if column["type"] == "category":
        return [column["categories"][int(value)] for value in values]
    return [int(value) if column["type"] == "integer" else value for value in values]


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
        self.classes_for = generators[0].classes_for
        forms = [
            (g.kind, g.input_shape, g.sample_shape, g.scaling, len(g.class_shares))
            for g in generators
        ]
        if any(form != forms[0] for form in forms):
            raise ValueError("the members of a mixture must have the same noise and the same data")
        self.register_buffer("weights", torch.tensor(weights) / sum(weights))
        self.eval()

    def forward(
        self, noise: Tensor, choice: Tensor | None = None, classes: Classes = None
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
                raw[rows] = generator(noise[rows], None if numbers is None else numbers[rows])
        return raw

    def sample(
        self, count: int, generator: torch.Generator | None = None, classes: Classes = None
    ) -> Tensor:
        """Random samples in the data's units. Of a table, these are the learnt columns alone."""
        device = self.weights.device
        noise = torch.randn(count, *self.input_shape, generator=generator, device=device)
        choice = torch.rand(count, generator=generator, device=device)
        with torch.no_grad():
            return self.decode(self(noise, choice, self.classes_for(noise, classes, generator)))

    def _with_identifiers(
        self, learnt: Callable[[int, Any], Any], made_up: Callable[[Any], Any]
    ) -> list[Any]:
        """An item for each of a table's columns, from its entry in the scaling."""
        if self.scaling["kind"] != "table":
            raise ValueError("these samples are no rows of a table; use sample()")
        items = [learnt(index, column) for index, column in enumerate(self.scaling["columns"])]
        for identifier in self.scaling.get("identifiers", []):
            items.insert(identifier["place"], made_up(identifier))
        return items

    @property
    def columns(self) -> list[str]:
        """The names of all of a table's columns, in the order of `sample_rows`."""
        return self._with_identifiers(lambda _, column: column["name"], lambda one: one["name"])

    def sample_rows(self, count: int, generator: torch.Generator | None = None) -> list[list[Any]]:
        """Random rows of a table, with categories as texts and made-up values for identifiers."""
        values = self.sample(count, generator)
        seed = torch.randint(2**62, (), generator=generator, device=self.weights.device)
        source = random.Random(int(seed))
        columns = self._with_identifiers(
            lambda index, column: _cells(column, values[:, index].tolist()),
            lambda identifier: _made_up(identifier["pattern"], count, source),
        )
        return [list(row) for row in zip(*columns, strict=True)]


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
        return Mixture([load_network(folder)], [1.0])
    if (folder / "scores.json").is_file():
        folder = _best_folder(folder)
    listed = yaml.safe_load((folder / "mixture.yml").read_bytes())
    weights = {file: float(weight) for file, weight in listed.items() if float(weight) != 0}
    if not weights or not all(0 < weight < math.inf for weight in weights.values()):
        raise ValueError(f"{folder / 'mixture.yml'} must give weights from 0 up, not all of them 0")
    return Mixture([load_network(folder / file) for file in weights], [*weights.values()])
