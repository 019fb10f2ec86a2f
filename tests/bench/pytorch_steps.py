"""Times each PyTorch version of the training step, for bench.

Prints "SECONDS DESCRIPTION" for each, where the time is for one batch of one cell: CPU time on one
thread, or a GPU's elapsed time, and the least of several. The network `check` instead checks that
the versions agree.
"""

import argparse
import ctypes
import time

import pytorch_gans as gans
import pytorch_recipes as recipes
import torch

# The shapes of noise and of a sample.
SHAPES = {"perceptron": ((64,), (784,)), "dcgan": ((100, 1, 1), (3, 64, 64))}
RECIPES = ["residual32", "residual64", "table"]


def two_batches(cells, network, leading, layout=torch.contiguous_format):
    """The cycle that training repeats: a discriminator sits out every other batch."""
    latent, sample = SHAPES[network]
    data = torch.rand(2000, *sample).mul_(2).sub_(1).contiguous(memory_format=layout)

    def cycle():
        for cell in cells:
            cell.step_generator(torch.randn(*leading, *latent))
            real = data[torch.randint(len(data), leading)].contiguous(memory_format=layout)
            cell.step_discriminator(torch.randn(*leading, *latent), real)
            cell.step_generator(torch.randn(*leading, *latent))

    return cycle


def as_graph(cycle):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            cycle()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cycle()
    return graph.replay


def versions(network, count, on_gpu):
    def autograd(layout=torch.contiguous_format, compiled=False):
        pairs = [getattr(gans, network)() for _ in range(count)]
        if compiled:
            pairs = [[torch.compile(net, dynamic=False) for net in pair] for pair in pairs]
        cells = [gans.Autograd(*(net.to(memory_format=layout) for net in pair)) for pair in pairs]
        return two_batches(cells, network, (gans.BATCH,), layout)

    def batched(product):
        cells = gans.Batched([gans.perceptron() for _ in range(count)], product)
        return two_batches([cells], network, (count, gans.BATCH))

    yield "autograd", autograd()
    if network == "dcgan":
        yield "autograd, channels last", autograd(torch.channels_last)
        if on_gpu:
            yield "autograd, channels last, CUDA graph", as_graph(autograd(torch.channels_last))
        else:
            yield "torch.compile, channels last", autograd(torch.channels_last, True)
    elif on_gpu:
        yield "hand-written gradients, bmm, CUDA graph", as_graph(batched(gans.batched_product))
    else:
        yield "hand-written gradients, bmm", batched(gans.batched_product)
        if count == 1 and torch.backends.mkldnn.is_available():
            yield "hand-written gradients, oneDNN", batched(gans.onednn_product)


def keep_freed_memory():
    """Otherwise glibc maps each large tensor anew, and page faults slow the DCGAN down."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def gpu_clock():
    torch.cuda.synchronize()
    return time.perf_counter()


def check():
    """In doubles, since Adam magnifies the rounding of gradients that are close to 0."""
    for product, count, dtype, tolerance in [
        (gans.batched_product, 3, torch.float64, 1e-9),
        (gans.onednn_product, 1, torch.float32, 1e-5),
    ]:
        torch.manual_seed(1)
        torch.set_default_dtype(dtype)
        pairs = [gans.perceptron() for _ in range(count)]
        batched = gans.Batched(pairs, product)
        cells = [gans.Autograd(*pair) for pair in pairs]
        for _ in range(3):
            first, second = torch.randn(2, count, gans.BATCH, 64)
            real = torch.rand(count, gans.BATCH, 784)
            batched.step_generator(first)
            batched.step_discriminator(second, real)
            for i, cell in enumerate(cells):
                cell.step_generator(first[i])
                cell.step_discriminator(second[i], real[i])
        for i, cell in enumerate(cells):
            for got, want in [
                (batched.generator.weights[0], cell.weights[0][0]),
                (batched.discriminator.weights[0], cell.weights[1][0]),
                (batched.discriminator.biases[1], cell.weights[1][3][:, None]),
                (batched.average[2], cell.average[4]),
            ]:
                error = (got[i].t() - want).abs().mean().item()
                if not error <= tolerance:
                    raise SystemExit(f"{product.__name__} is {error} away from autograd")
    print("the batched steps agree with autograd")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=[*SHAPES, *RECIPES, "check"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cells", type=int, default=1)
    parser.add_argument("--batches", type=int, default=600)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if options.network == "check":
        check()
        return recipes.check()
    keep_freed_memory()
    on_gpu = options.device != "cpu"
    if on_gpu:
        torch.cuda.set_device(torch.device(options.device).index or 0)
        torch.set_default_device("cuda")
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
        torch.backends.cudnn.benchmark = True
    clock = gpu_clock if on_gpu else time.process_time
    if options.network in RECIPES:
        batches, timed = 4, recipes.versions(options.network)
    else:
        batches, timed = 2, versions(options.network, options.cells, on_gpu)
    cycles = max(1, options.batches // batches)
    for name, cycle in timed:
        cycle()
        times = []
        for _ in range(15 if options.network in RECIPES else 3):
            start = clock()
            for _ in range(cycles):
                cycle()
            times.append(clock() - start)
        print(min(times) / (batches * cycles * options.cells), name, flush=True)


if __name__ == "__main__":
    main()
