"""The default steps for pictures and for tables in PyTorch, as fast as PyTorch allows.

A discriminator here is piecewise linear, so the gradient that the penalties need is written out as
a pass of its own. That spares PyTorch its slow second derivatives, and lets it compile the step.
"""

import pytorch_gans as gans
import torch
from torch import nn
from torch.nn import functional

COLUMNS, LEVELS = 14, 11
TEMPERATURE = 0.7


class Doubling(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.residual = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        self.skip = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x):
        return self.residual(x) + functional.interpolate(self.skip(x), scale_factor=2)


class Discriminator(nn.Module):
    """Linear or strided layers, each with a leaky ReLU, and then the logit."""

    def __init__(self, layers, features):
        super().__init__()
        self.layers, self.logit = nn.ModuleList(layers), nn.Linear(features, 1)

    def forward(self, x, penalised=False):
        """The logits, and the sum of their squared gradients or 0."""
        outputs = []
        for layer in self.layers:
            outputs.append(x := functional.leaky_relu(layer(x), gans.SLOPE, inplace=True))
        logits = self.logit(x.flatten(1))
        if not penalised:
            return logits, 0
        slope = self.logit.weight.view(x.shape[1:])
        for layer, y in zip(self.layers[::-1], outputs[::-1], strict=True):
            slope = torch.ops.aten.leaky_relu_backward(
                slope.expand_as(y), y.detach(), gans.SLOPE, True
            )
            if y.dim() == 2:
                slope = slope @ layer.weight
            else:
                slope = functional.conv_transpose2d(slope, layer.weight, None, 2, 1)
        return logits, slope.square().sum()


class Pictures(nn.Module):
    batch, latent, penalty_period = 32, 64, 4

    def __init__(self, side, layout):
        super().__init__()
        self.layout = layout
        widths = [8 << level for level in range(side.bit_length() - 2)]
        self.generator = nn.Sequential(
            nn.Linear(self.latent, 16 * widths[-1]),
            nn.Unflatten(1, (widths[-1], 4, 4)),
            *(Doubling(2 * width, width) for width in widths[-2::-1]),
            nn.BatchNorm2d(8),
            nn.ReLU(inplace=True),
            nn.Conv2d(8, 3, 3, 1, 1),
            nn.Tanh(),
        )
        seen = [3, *(2 * width for width in widths[1:])]
        layers = [nn.Conv2d(a, b, 4, 2, 1) for a, b in zip(seen, seen[1:], strict=False)]
        self.discriminator = Discriminator(layers, 16 * seen[-1])
        self.to(memory_format=layout)
        self.data = (torch.rand(320, 3, side, side) * 2 - 1).contiguous(memory_format=layout)

    def generate(self):
        return self.generator(torch.randn(self.batch, self.latent))

    def augment(self, x):
        """Each picture gets every kind. The shift is two products, which PyTorch is quick at."""
        rows, side = len(x), x.shape[-1]
        brightness, saturation, contrast = torch.rand(3, rows, 1, 1, 1)
        grey = x.mean(1, keepdim=True)
        own, mean = contrast + 0.5, grey.mean((2, 3), keepdim=True)
        rest = own * (1 - 2 * saturation) * grey + (1 - own) * mean + brightness - 0.5
        x = torch.addcmul(rest, x, own * 2 * saturation)
        places = torch.arange(side)
        moves = torch.randint(-(side // 8), side // 8 + 1, (2, rows, 1, 1, 1))
        down, right = (places[:, None] == places + moves).to(x.dtype)
        corners = torch.randint(side + 1, (2, rows, 1, 1, 1)) - side // 4
        lines, columns = (places < corners) | (places >= corners + side // 2)
        return ((down @ x @ right) * (lines.mT | columns)).contiguous(memory_format=self.layout)


class Table(nn.Module):
    batch, latent, penalty_period = 100, 32, 4

    def __init__(self):
        super().__init__()
        leaky, width = nn.LeakyReLU(gans.SLOPE, inplace=True), COLUMNS * LEVELS
        self.generator = nn.Sequential(
            nn.Linear(self.latent, 128), leaky, nn.Linear(128, 128), leaky, nn.Linear(128, width)
        )
        self.discriminator = Discriminator([nn.Linear(width, 128), nn.Linear(128, 128)], 128)
        levels = torch.randint(LEVELS, (5000, COLUMNS))
        self.data = functional.one_hot(levels).flatten(1).to(torch.get_default_dtype())

    def generate(self):
        """Straight-through Gumbel-softmax."""
        logits = self.generator(torch.randn(self.batch, self.latent)).view(-1, COLUMNS, LEVELS)
        logits = logits - (-torch.rand_like(logits).clamp_min(1e-30).log()).log()
        rows = (logits == logits.amax(2, keepdim=True)).to(logits.dtype)
        if torch.is_grad_enabled():
            soft = (logits / TEMPERATURE).softmax(2)
            rows = rows + (soft - soft.detach())
        return rows.flatten(1)

    def augment(self, x):
        return x


def real_batch(model):
    return model.data[torch.randint(len(model.data), (model.batch,))]


def generator_loss(model):
    with torch.no_grad():
        on_real, _ = model.discriminator(model.augment(real_batch(model)))
    on_generated, _ = model.discriminator(model.augment(model.generate()))
    return functional.softplus(on_real - on_generated).mean()


def discriminator_loss(model, penalised):
    with torch.no_grad():
        both = model.augment(torch.cat([real_batch(model), model.generate()]))
    logits, penalty = model.discriminator(both, penalised)
    on_real, on_generated = logits.chunk(2)
    return functional.softplus(on_generated - on_real).mean() + 0.01 / model.batch * penalty


def four_batches(model, compiled):
    cell = gans.Autograd(model.generator, model.discriminator)
    of_generator, of_discriminator = (
        torch.compile(loss, dynamic=False) if compiled else loss
        for loss in (generator_loss, discriminator_loss)
    )

    def cycle():
        for step in range(4):
            model.discriminator.requires_grad_(False)
            cell.descend(0, of_generator(model))
            cell.update_average()
            model.discriminator.requires_grad_(True)
            cell.descend(1, of_discriminator(model, step % model.penalty_period == 0))

    return cycle


def versions(network):
    def model(layout):
        return Table() if network == "table" else Pictures(int(network[-2:]), layout)

    yield "autograd", four_batches(model(torch.contiguous_format), False)
    if network != "table":
        yield "autograd, channels last", four_batches(model(torch.channels_last), False)
    yield "torch.compile", four_batches(model(torch.channels_last), True)


def check():
    """The written-out penalty has the gradients that autograd's second pass gives."""
    torch.set_default_dtype(torch.float64)
    for model in (Table(), Pictures(16, torch.channels_last)):
        x = model.augment(model.generate()).detach().requires_grad_()
        weights = [p for name, p in model.discriminator.named_parameters() if "weight" in name]
        logits, penalty = model.discriminator(x, True)
        (slope,) = torch.autograd.grad(logits.sum(), x, create_graph=True)
        ours, theirs = (torch.autograd.grad(p, weights) for p in (penalty, slope.square().sum()))
        for got, want in zip(ours, theirs, strict=True):
            if not (want.abs().max() > 0 and torch.allclose(got, want, 1e-9, 1e-12)):
                raise SystemExit(f"the penalty of {type(model).__name__} differs from autograd's")
    print("the penalties agree with autograd")
