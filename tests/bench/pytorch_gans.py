"""Quadrille's default training step in PyTorch, written to be as fast as PyTorch allows.

The data is resident, Adam is fused, no gradient is computed that a step does not use, and the
generator keeps a running average. Selection, fitness and scores are left out.
"""

import torch
from torch import nn
from torch.nn import functional

BATCH = 100
SLOPE = 0.2
AVERAGE_RATE = 0.002


def perceptron():
    def layers(inputs, outputs):
        leaky = nn.LeakyReLU(SLOPE, inplace=True)
        return [nn.Linear(inputs, 256), leaky, nn.Linear(256, 256), leaky, nn.Linear(256, outputs)]

    return nn.Sequential(*layers(64, 784), nn.Tanh()), nn.Sequential(*layers(784, 1))


def dcgan():
    generator, discriminator = [], []
    for i in range(4):
        made, seen = 512 >> i, 64 << i
        generator += [
            nn.ConvTranspose2d(2 * made, made, 4, 2, 1) if i else nn.ConvTranspose2d(100, made, 4),
            nn.BatchNorm2d(made),
            nn.ReLU(inplace=True),
        ]
        discriminator += [
            nn.Conv2d(seen // 2 if i else 3, seen, 4, 2, 1),
            nn.BatchNorm2d(seen) if i else nn.Identity(),
            nn.LeakyReLU(SLOPE, inplace=True),
        ]
    return (
        nn.Sequential(*generator, nn.ConvTranspose2d(64, 3, 4, 2, 1), nn.Tanh()),
        nn.Sequential(*discriminator, nn.Conv2d(512, 1, 4)),
    )


def adam(parameters):
    on_gpu = parameters[0].is_cuda
    return torch.optim.Adam(parameters, 1e-3, (0.0, 0.999), fused=True, capturable=on_gpu)


def hinge(margins):
    return functional.relu(1 - margins).mean()


class Autograd:
    """One cell, as modules."""

    def __init__(self, generator, discriminator):
        self.generator, self.discriminator = generator, discriminator
        self.weights = [list(net.parameters()) for net in (generator, discriminator)]
        self.optimizers = [adam(weights) for weights in self.weights]
        self.average = [weight.detach().clone() for weight in self.weights[0]]
        self.normalises = any(isinstance(x, nn.BatchNorm2d) for x in discriminator.modules())

    def descend(self, role, total):
        self.optimizers[role].zero_grad()
        total.backward(inputs=self.weights[role])
        self.optimizers[role].step()

    def step_generator(self, noise):
        self.discriminator.requires_grad_(False)
        self.descend(0, -self.discriminator(self.generator(noise)).mean())
        self.update_average()

    @torch.no_grad()
    def update_average(self):
        torch._foreach_lerp_(self.average, self.weights[0], AVERAGE_RATE)

    def step_discriminator(self, noise, real):
        self.discriminator.requires_grad_(True)
        with torch.no_grad():
            fake = self.generator(noise)
        if self.normalises:  # each batch needs statistics of its own
            on_real, on_fake = self.discriminator(real), self.discriminator(fake)
        else:
            on_real, on_fake = self.discriminator(torch.cat([real, fake])).chunk(2)
        self.descend(1, hinge(on_real) + hinge(-on_fake))


def onednn_product(a, b, bias=None):
    """For one cell on the CPU. On some processors oneDNN is faster than the default, MKL."""
    bias = None if bias is None else bias[0, 0]
    return torch.ops.mkldnn._linear_pointwise(a[0], b[0].t(), bias, "none", [], "")[None]


def batched_product(a, b, bias=None):
    return torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)


class Stack:
    """One perceptron for each cell, in tensors [cells, ...], with hand-written gradients."""

    def __init__(self, nets, product):
        layers = list(zip(*(net[0:5:2] for net in nets), strict=True))
        self.weights = [torch.stack([x.weight.detach().t() for x in same]) for same in layers]
        self.biases = [torch.stack([x.bias.detach()[None] for x in same]) for same in layers]
        self.optimizer = adam(self.weights + self.biases)
        self.product = product

    def forward(self, x):
        self.inputs = []
        for weight, bias in zip(self.weights, self.biases, strict=True):
            self.inputs.append(functional.leaky_relu_(x, SLOPE) if self.inputs else x)
            x = self.product(x, weight, bias)
        return x

    def backward(self, dy, learn):
        """Takes a step if `learn`, and otherwise gives the gradient of the input."""
        for i in (2, 1, 0):
            if learn:
                self.weights[i].grad = self.product(self.inputs[i].mT, dy)
                self.biases[i].grad = dy.sum(1, keepdim=True)
            if i or not learn:
                dy = self.product(dy, self.weights[i].mT)
            if i:
                dy = torch.ops.aten.leaky_relu_backward(dy, self.inputs[i], SLOPE, True)
        return self.optimizer.step() if learn else dy


class Batched:
    """All cells' perceptrons in the same calls."""

    def __init__(self, pairs, product):
        self.generator, self.discriminator = (
            Stack(nets, product) for nets in zip(*pairs, strict=True)
        )
        self.weights = self.generator.weights + self.generator.biases
        self.average = [weight.clone() for weight in self.weights]

    def step_generator(self, noise):
        fake = self.generator.forward(noise).tanh_()
        dlogits = self.discriminator.forward(fake).fill_(-1 / BATCH)
        dfake = self.discriminator.backward(dlogits, learn=False)
        self.generator.backward(torch.ops.aten.tanh_backward(dfake, fake), learn=True)
        torch._foreach_lerp_(self.average, self.weights, AVERAGE_RATE)

    def step_discriminator(self, noise, real):
        samples = torch.cat([real, self.generator.forward(noise).tanh_()], 1)
        dlogits = self.discriminator.forward(samples)
        dlogits[:, :BATCH].lt_(1).neg_()
        dlogits[:, BATCH:].gt_(-1)
        self.discriminator.backward(dlogits.div_(BATCH), learn=True)
