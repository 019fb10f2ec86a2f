"""The random streams of kernels/random.h and common/base/rng_keys.h, written again in Python."""

import math

import torch

MASK = 0xFFFFFFFF
FOR_STEPS, FOR_PICTURES = 4, 8


def philox(key, c0, c1=0, c2=0, c3=0):
    low, high = key
    for _ in range(10):
        first, second = 0xD2511F53 * c0, 0xCD9E8D57 * c2
        c0, c1, c2, c3 = (
            (second >> 32) ^ c1 ^ low,
            second & MASK,
            (first >> 32) ^ c3 ^ high,
            first & MASK,
        )
        low, high = (low + 0x9E3779B9) & MASK, (high + 0xBB67AE85) & MASK
    return c0, c1, c2, c3


def derive(key, a, b=0, c=0):
    return philox(key, a, b, c, 1)[:2]


def key_for(seed, cell, iteration, purpose):
    return derive((seed & MASK, seed >> 32), cell, iteration, purpose)


def units(key, count, stream=0):
    blocks = (philox(key, block, stream) for block in range((count + 3) // 4))
    return [((word >> 9) + 0.5) / 2**23 for block in blocks for word in block]


def draw_below(key, index, count):
    return int((philox(key, index)[0] + 0.5) / 2**32 * count)


def normal(key, rows, size):
    uniform, values = units(key, rows * size), []
    for first, second in zip(uniform[::2], uniform[1::2], strict=True):
        radius, angle = math.sqrt(-2 * math.log(first)), 2 * math.pi * second
        values += [radius * math.cos(angle), radius * math.sin(angle)]
    return torch.tensor(values[: rows * size], dtype=torch.float64).reshape(rows, size)


def dropout_mask(key, stream, like, rate):
    uniform = torch.tensor(units(key, like.numel(), stream)[: like.numel()])
    return (uniform >= rate).reshape(like.shape).to(like.dtype) / (1 - rate)


def generate_noise(seed, rows, size):
    """What `master generate` feeds a mixture's first generator, for a few samples."""
    return normal(derive(key_for(seed, 0, 2, FOR_PICTURES), 2), rows, size)
