"""Writes tests/fixtures/parity: three training steps of several small GANs, taken by PyTorch.

Run it as: "$(scripts/python-env.sh)" tests/reference/parity.py
tests/client/train/test_parity.c takes the same steps with Quadrille.
"""

import copy
import json
import math
from dataclasses import dataclass, field
from pathlib import Path

import philox
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.nn.utils import spectral_norm

FOLDER = Path(__file__).resolve().parents[1] / "fixtures" / "parity"
# With 8 rows the two halves of the gradient of a critic's last bias cancel exactly.
STEPS, ROWS, LATENT, SEED, CLASSES = 3, 8, 5, 1, 3
GENERATOR, DISCRIMINATOR = 0, 1


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Lstm(nn.LSTM):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs, batch_first=True)

    def forward(self, x):
        return super().forward(x)[0]


class FlatLinear(nn.Linear):
    def forward(self, x):
        return super().forward(x.flatten(1))


class StepNorm(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x.transpose(1, 2)).transpose(1, 2)


class Dropout(nn.Module):
    """Takes its mask from Quadrille's stream, which runs through the batches of a step."""

    def __init__(self, rate):
        super().__init__()
        self.rate, self.key, self.stream, self.batch = rate, None, 0, 0

    def forward(self, x):
        if not self.training:
            return x
        masks = philox.dropout_mask(self.key, self.stream, torch.cat([x, x]), self.rate)
        return x * masks.chunk(2)[self.batch]


class Wired(nn.ModuleList):
    """Each module takes the layer before, or those that its description names by position."""

    def __init__(self, modules, descriptions):
        super().__init__(modules)
        self.sources = [d.get("from") if isinstance(d, dict) else None for d in descriptions]

    def forward(self, x, labels):
        outputs = {"input": x, -1: x}
        for position, module in enumerate(self):
            inputs = [outputs[source] for source in self.sources[position] or [position - 1]]
            outputs[position] = (
                module(labels) if isinstance(module, nn.Embedding) else module(*inputs)
            )
        return outputs[len(self) - 1]


def leaky():
    return nn.LeakyReLU(0.2)


def perceptron(inputs, outputs, activation):
    first = [FlatLinear(inputs, 8), activation()]
    return [*first, nn.Linear(8, 8), activation(), nn.Linear(8, outputs)]


def cross_entropy(logits, target):
    return functional.binary_cross_entropy(logits.sigmoid(), torch.full_like(logits, target))


def squared(logits, target):
    return functional.mse_loss(logits.sigmoid(), torch.full_like(logits, target))


# The generator's loss of fake logits, and the discriminator's of real and fake ones.
LOSSES = {
    "bceloss": (
        lambda f: cross_entropy(f, 1),
        lambda r, f: cross_entropy(r, 1) + cross_entropy(f, 0),
    ),
    "mseloss": (lambda f: squared(f, 1), lambda r, f: squared(r, 1) + squared(f, 0)),
    "heuristicloss": (
        lambda f: -0.5 * f.sigmoid().log().mean(),
        lambda r, f: cross_entropy(r, 1) + cross_entropy(f, 0),
    ),
    "hinge": (lambda f: -f.mean(), lambda r, f: (1 - r).relu().mean() + (1 + f).relu().mean()),
    "wasserstein": (lambda f: -f.mean(), lambda r, f: f.mean() - r.mean()),
}


@dataclass
class Case:
    name: str
    shape: list
    generator: list
    discriminator: list
    network: dict
    loss: str = "bceloss"
    trainer: str = "quadrille"
    params: dict = field(default_factory=dict)
    optimizer: object = lambda parameters: torch.optim.Adam(parameters, 1e-3, (0.0, 0.99))
    factor: object = lambda step: 1
    ema: float = 0.998
    movers: tuple = ((GENERATOR, DISCRIMINATOR), (GENERATOR,), (GENERATOR, DISCRIMINATOR))
    # Tensors whose true gradient is zero, so that Adam follows rounding errors, and their effects.
    undetermined: tuple = ()


def named_cases():
    yield Case(
        "perceptron",
        [1, 4, 4],
        [*perceptron(LATENT, 16, leaky), nn.Tanh()],
        perceptron(16, 1, leaky),
        {"name": "four_layer_perceptron", "width": 8},
    )
    yield Case(
        "circular",
        [2, 1, 1],
        perceptron(LATENT, 2, nn.Tanh),
        perceptron(2, 1, nn.Tanh),
        {"name": "circular_problem_perceptron", "width": 8},
        "mseloss",
        "lipizzaner_gan",
        {
            "default_adam_learning_rate": 0.01,
            "weight_decay": 0.5,
            "max_gradient_norm": 0.1,
            "lr_schedule": "cosine",
            "final_lr_factor": 0.2,
            "warmup_iterations": 0.5,
            "discriminator_skip_each_nth_step": 0,
        },
        lambda parameters: torch.optim.AdamW(parameters, 0.01, (0.5, 0.999), weight_decay=0.5),
        lambda step: min(1, (step + 1) / 1.5) * (0.2 + 0.4 * (1 + math.cos(math.pi * step / 3))),
        0,
        ((GENERATOR, DISCRIMINATOR),) * 3,
    )
    yield Case(
        "convolutional",
        [2, 16, 16],
        [
            nn.ConvTranspose2d(LATENT, 4, 4),
            nn.BatchNorm2d(4),
            nn.ReLU(),
            nn.ConvTranspose2d(4, 2, 4, 2, 1),
            nn.BatchNorm2d(2),
            nn.ReLU(),
            nn.ConvTranspose2d(2, 2, 4, 2, 1),
            nn.Tanh(),
        ],
        [
            nn.Conv2d(2, 2, 4, 2, 1),
            leaky(),
            nn.Conv2d(2, 4, 4, 2, 1),
            nn.BatchNorm2d(4),
            leaky(),
            nn.Conv2d(4, 1, 4),
        ],
        {"name": "convolutional", "width": 2},
        "heuristicloss",
        undetermined=(
            "generator.0.bias",
            "generator.1.running_mean",
            "generator.3.bias",
            "generator.4.running_mean",
            "discriminator.2.bias",
            "discriminator.3.running_mean",
            "inference",
        ),
    )
    yield Case(
        "rnn",
        [5, 3],
        [
            Apply(lambda z: z.flatten(1)[:, None].repeat(1, 5, 1)),
            nn.Linear(LATENT, 4),
            Lstm(4, 4),
            Lstm(4, 4),
            nn.Linear(4, 3),
        ],
        [nn.Linear(3, 4), Lstm(4, 4), Lstm(4, 4), Apply(lambda x: x[:, -1]), nn.Linear(4, 1)],
        {"name": "rnn", "width": 4},
        "wasserstein",
        "lipizzaner_wgan",
        {"default_adam_learning_rate": 0.001, "weight_clip": 0.45},
        lambda parameters: torch.optim.RMSprop(parameters, 0.001),
        ema=0,
        movers=((DISCRIMINATOR,), (DISCRIMINATOR,), (DISCRIMINATOR, GENERATOR)),
    )


def custom_case(name, shape, generator, discriminator, **rest):
    """Takes pairs of a layer's description and its module."""
    network = {
        "generator": [text for text, _ in generator],
        "discriminator": [text for text, _ in discriminator],
    }
    return Case(
        name, shape, [m for _, m in generator], [m for _, m in discriminator], network, **rest
    )


def layer(kind, **options):
    return {"type": kind, **options}


def custom_cases():
    yield custom_case(
        "images",
        [1, 12, 8],
        [
            (layer("linear", outputs=18, bias=False), FlatLinear(LATENT, 18, bias=False)),
            ("batch_norm", nn.BatchNorm1d(18)),
            ("gelu", nn.GELU()),
            (layer("reshape", shape=[3, 3, 2]), nn.Unflatten(1, (3, 3, 2))),
            ("upsample", nn.Upsample(scale_factor=2)),
            (layer("convolution", outputs=2, kernel=3, padding=1), nn.Conv2d(3, 2, 3, 1, 1)),
            ("silu", nn.SiLU()),
            (layer("dropout", rate=0.25), Dropout(0.25)),
            (
                layer(
                    "transposed_convolution",
                    kernel=3,
                    stride=2,
                    padding=1,
                    output_padding=1,
                    spectral_norm=True,
                ),
                spectral_norm(nn.ConvTranspose2d(2, 1, 3, 2, 1, 1)),
            ),
            ("softplus", nn.Softplus()),
            ("tanh", nn.Tanh()),
        ],
        [
            ("batch_norm", nn.BatchNorm2d(1)),
            (
                layer("convolution", outputs=3, kernel=3, spectral_norm=True),
                spectral_norm(nn.Conv2d(1, 3, 3)),
            ),
            (layer("max_pool", kernel=3, stride=2), nn.MaxPool2d(3, 2)),
            ("elu", nn.ELU()),
            ("dropout", Dropout(0.5)),
            ("flatten", nn.Flatten()),
            ("sigmoid", nn.Sigmoid()),
            (
                layer("linear", spectral_norm=True, bias=False),
                spectral_norm(nn.Linear(24, 1, bias=False)),
            ),
        ],
        loss="hinge",
    )
    yield custom_case(
        "sequences",
        [4, 2],
        [
            ("relu", nn.ReLU()),
            (layer("linear", outputs=12), FlatLinear(LATENT, 12)),
            (layer("reshape", shape=[4, 3]), nn.Unflatten(1, (4, 3))),
            ("lstm", Lstm(3, 2)),
        ],
        [
            (layer("lstm", outputs=3), Lstm(2, 3)),
            ("batch_norm", StepNorm(3)),
            (layer("leaky_relu", slope=0.1), nn.LeakyReLU(0.1)),
            ("last_step", Apply(lambda x: x[:, -1])),
            ("linear", nn.Linear(3, 1)),
        ],
    )


def merge(kind, sources, function):
    return layer(kind, **{"from": sources}), Apply(function)


def spread(row, like):
    return row[:, :, None, None].expand(-1, -1, *like.shape[2:])


def graph_cases():
    yield custom_case(
        "residual",
        [2, 6, 7],
        [
            (layer("embedding", outputs=2), nn.Embedding(CLASSES, 2)),
            merge("concat", ["input", 0], lambda z, e: torch.cat([z.flatten(1), e], 1)),
            (layer("linear", outputs=84), nn.Linear(LATENT + 2, 84)),
            (layer("reshape", shape=[2, 6, 7]), nn.Unflatten(1, (2, 6, 7))),
            ("relu", nn.ReLU()),
            (layer("convolution", outputs=2, kernel=3, padding=1), nn.Conv2d(2, 2, 3, 1, 1)),
            merge("add", [3, 5, 0], lambda a, b, e: a + b + spread(e, a)),
            ("softmax", nn.Softmax(1)),
        ],
        [
            (layer("embedding", outputs=2), nn.Embedding(CLASSES, 2)),
            merge("concat", ["input", 0], lambda x, e: torch.cat([x, spread(e, x)], 1)),
            (layer("convolution", outputs=3, kernel=3, padding=1), nn.Conv2d(4, 3, 3, 1, 1)),
            ("leaky_relu", leaky()),
            (
                layer("convolution", outputs=3, kernel=3, padding=1, spectral_norm=True),
                spectral_norm(nn.Conv2d(3, 3, 3, 1, 1)),
            ),
            ("silu", nn.SiLU()),
            merge("add", [2, 5], torch.add),
            ("average_pool", nn.AvgPool2d(2)),
            ("upsample", nn.Upsample(scale_factor=2)),
            (layer("transposed_convolution", outputs=2, kernel=2), nn.ConvTranspose2d(3, 2, 2)),
            ("gelu", nn.GELU()),
            (layer("dropout", rate=0.25), Dropout(0.25)),
            ("linear", FlatLinear(98, 1)),
        ],
        params={"r1_weight": 30, "r2_weight": 10},
    )
    yield custom_case(
        "heads",
        [5, 1, 1],
        [
            (layer("linear", outputs=6), FlatLinear(LATENT, 6)),
            ("tanh", nn.Tanh()),
            (layer("linear", outputs=3), nn.Linear(6, 3)),
            ("softmax", nn.Softmax(1)),
            (layer("linear", outputs=2, **{"from": [1]}), nn.Linear(6, 2)),
            merge("concat", [3, 4], lambda *heads: torch.cat(heads, 1)),
        ],
        [
            (layer("linear", outputs=4), FlatLinear(5, 4)),
            ("tanh", nn.Tanh()),
            (layer("elu", **{"from": [0]}), nn.ELU()),
            (layer("softplus", **{"from": [0]}), nn.Softplus()),
            (layer("sigmoid", **{"from": [0]}), nn.Sigmoid()),
            (layer("softmax", **{"from": [0]}), nn.Softmax(1)),
            merge("concat", [1, 2, 3, 4, 5], lambda *heads: torch.cat(heads, 1)),
            ("linear", nn.Linear(20, 1)),
        ],
        params={"r1_weight": 50},
    )


def run(net, role, key, batches, labels, learns):
    """An opponent works on a copy, whose buffers are thrown away. Only the first batch of a
    network's own step takes a power iteration."""
    if not learns:
        net = copy.deepcopy(net)
    outputs = []
    for batch, x in enumerate(batches):
        for position, module in enumerate(net):
            module.train(not hasattr(module, "weight_u") or (learns and batch == 0))
            if isinstance(module, Dropout):
                module.key, module.stream, module.batch = key, 1 + 64 * role + position, batch
        outputs.append(net(x, labels))
    return outputs


def loss_of_step(case, nets, role, step, real):
    steps_key = philox.key_for(SEED, 0, 1, philox.FOR_STEPS)
    key = philox.derive(philox.derive(steps_key, step, 0, role), 0)
    noise = philox.normal(key, ROWS, LATENT)[:, :, None, None]
    labels = torch.arange(step * ROWS, (step + 1) * ROWS) % CLASSES
    (fake,) = run(nets[GENERATOR], GENERATOR, key, [noise], labels, role == GENERATOR)
    batches = [fake.reshape(real.shape)]
    if role == DISCRIMINATOR:
        batches = [x.detach().requires_grad_() for x in (real, *batches)]
    logits = run(nets[DISCRIMINATOR], DISCRIMINATOR, key, batches, labels, role == DISCRIMINATOR)
    penalty = 0
    for name, x, y in zip(("r1_weight", "r2_weight"), batches, logits, strict=False):
        if role == DISCRIMINATOR and name in case.params:
            (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
            penalty += case.params[name] / 2 * slope.square().sum() / ROWS
    return LOSSES[case.loss][role](*logits), penalty


def forget_graphs(nets):
    """Spectral norm keeps its last weights, which cannot be copied while they have a history."""
    for module in (module for net in nets for module in net if hasattr(module, "weight_u")):
        module.weight = module.weight.detach()


def tensors_of(prefix, named):
    return {
        prefix + name: value.detach().float().clone()
        for name, value in named
        if "num_batches" not in name
    }


def train(case, data):
    nets = [
        Wired(layers, case.network.get(role, layers)).double()
        for role, layers in (("generator", case.generator), ("discriminator", case.discriminator))
    ]
    roles, tensors, losses = ("generator.", "discriminator."), {}, ([], [])
    for role, net in enumerate(nets):
        for module in (module for module in net if hasattr(module, "weight_u")):
            for _ in range(5):
                next(iter(module._forward_pre_hooks.values()))(module, None)
        net.float().double()
        tensors |= tensors_of("first." + roles[role], net.state_dict().items())
    optimizers = [case.optimizer(net.parameters()) for net in nets]
    average = {name: value.detach().clone() for name, value in nets[GENERATOR].named_parameters()}
    for step, movers in enumerate(case.movers):
        for role in movers:
            forget_graphs(nets)
            net, optimizer = nets[role], optimizers[role]
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * case.factor(step)
            optimizer.zero_grad()
            loss, penalty = loss_of_step(
                case, nets, role, step, data[step * ROWS : (step + 1) * ROWS]
            )
            (loss + penalty).backward()
            losses[role].append(loss.item())
            tensors |= tensors_of(
                "gradient." + roles[role], ((n, p.grad) for n, p in net.named_parameters())
            )
            nn.utils.clip_grad_norm_(
                net.parameters(), case.params.get("max_gradient_norm", math.inf)
            )
            optimizer.step()
            if role == DISCRIMINATOR and (clip := case.params.get("weight_clip")):
                for value in net.parameters():
                    value.data.clamp_(-clip, clip)
        for name, value in nets[GENERATOR].named_parameters():
            average[name].lerp_(value.detach(), 1 - min(case.ema, (step + 1) / (step + 10)))
    for role, net in enumerate(nets):
        tensors |= tensors_of("last." + roles[role], net.state_dict().items())
    if case.ema:
        tensors |= tensors_of("average.generator.", average.items())
    for_labels = philox.derive((7, 8), 1)
    labels = torch.tensor([philox.draw_below(for_labels, row, CLASSES) for row in range(ROWS)])
    samples = nets[GENERATOR].eval()(philox.normal((7, 8), ROWS, LATENT)[:, :, None, None], labels)
    means = torch.tensor([sum(values) / len(values) for values in losses])
    return tensors | tensors_of(
        "", [("inference", samples.flatten()), ("losses", means), ("data", data.flatten())]
    )


def config_of(case):
    return {
        "trainer": {
            "name": case.trainer,
            "n_iterations": 1,
            "params": {"mutation_probability": 0, **case.params},
        },
        "network": {"latent_size": LATENT, "loss": case.loss, **case.network},
        "dataloader": {"batch_size": ROWS, "shuffle": False},
        "general": {"seed": SEED},
        "grid": {"size": 1},
    }


def main():
    torch.manual_seed(0)
    for case in (*named_cases(), *custom_cases(), *graph_cases()):
        data = (2 * torch.rand(STEPS * ROWS, *case.shape) - 1).double()
        metadata = {
            "config": config_of(case),
            "shape": case.shape,
            "undetermined": case.undetermined,
        }
        save_file(
            train(case, data),
            FOLDER / f"{case.name}.safetensors",
            {key: json.dumps(value) for key, value in metadata.items()},
        )


if __name__ == "__main__":
    main()
