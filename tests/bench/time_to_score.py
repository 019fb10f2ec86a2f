"""Seconds to a stated score, beside the PyTorch references and CTGAN.

`./run bench time-to-score` runs this; docs/performance.md has the method. A contender yields its
seconds of training and a file of samples, for ever longer training.
"""

import copy
import gzip
import importlib.util
import json
import runpy
import subprocess
import time

import numpy as np
import pytorch_gans as gans
import torch
from pictures import bench_for

PATIENCE, LEAST_SECONDS = 4, 150


def report(title, attempts, reached, limit=np.inf):
    """`reached` gives the verdict on a file and its scores as text. Returns the last seconds."""
    for seconds, samples in attempts:
        good, scores = reached(samples)
        if good or seconds > limit:
            break
    verdict = "" if good else "NOT REACHED: "
    print(f"    {title:24} {seconds:6.0f} s   {verdict}{scores}", flush=True)
    return seconds


def compare(bench, goal, reached, ours, **others):
    print(f"  {goal}", flush=True)
    limit = max(PATIENCE * report("Quadrille", ours, reached), LEAST_SECONDS)
    for title, attempts in others.items():
        report(title, attempts, reached, 0 if bench.options.iterations else limit)


def quadrille(bench, name, settings, lengths, count, suffix=".npy"):
    """Whole commands, each from the start, since a schedule spans the run."""
    for length in lengths[: 1 if bench.options.iterations else None]:
        changes = {"trainer.n_iterations": length, "master.calculate_score": False}
        run, seconds = bench.train(f"{name}-{length}", 1, settings | changes)
        path = run.with_suffix(suffix)
        bench.master("generate", run, "-o", path, "--sample-size", count, "--overwrite")
        yield seconds, path


def in_rounds(train, draw, path):
    """The clock stands while samples are drawn and scored."""
    seconds = 0
    while True:
        start = time.monotonic()
        train()
        seconds += time.monotonic() - start
        with torch.no_grad():
            np.save(path, ((draw() + 1) * 127.5).round().clamp(0, 255).byte().numpy())
        yield seconds, path


def pytorch_perceptron(bench, folder):
    with gzip.open(next(folder.glob("train-images*.gz"))) as file:
        images = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)
    data = torch.tensor(images) / 127.5 - 1
    cell = gans.Autograd(*gans.perceptron())
    averaged = copy.deepcopy(cell.generator)
    cell.average = [weight.data for weight in averaged.parameters()]

    def five_passes():
        for _ in range(5):
            for step, rows in enumerate(torch.randperm(len(data)).split(100)):
                cell.step_generator(torch.randn(100, 64))
                if step % 2 == 0:
                    cell.step_discriminator(torch.randn(100, 64), data[rows])

    def draw():
        return averaged(torch.randn(10000, 64)).view(-1, 1, 28, 28)

    yield from in_rounds(five_passes, draw, bench.options.out / "pytorch-mnist.npy")


def mnist(bench):
    data = bench.options.shared / "data/mnist"
    scoring = {
        "dataloader.path": data,
        "trainer.params.score.features": data.with_name("mnist_cnn.safetensors"),
    }

    def reached(path):
        flags = [f"--set={key}={json.dumps(str(value))}" for key, value in scoring.items()]
        command = [bench.options.master, "score", "--images", path, "--json", *flags]
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        fid = json.loads(printed)["results"][0]["fid"]
        return fid <= 6, f"FID {fid:.2f}"

    settings = scoring | {"network.name": "four_layer_perceptron", "grid.size": 2}
    ours = quadrille(bench, "mnist", settings, [8, 12, 20], 10000)
    others = {"PyTorch, one GAN": pytorch_perceptron(bench, data)}
    compare(bench, "MNIST: FID 6 on Lipizzaner's classifier", reached, ours, **others)


def pytorch_residual(bench, folder):
    reference = runpy.run_path(str(bench.options.shared / "recipes/image_gan.py"))
    recipe = reference["Recipe"](
        g="res", loss="relativistic", gamma=0.03, width=16, batch=32, lr=1e-3, flip=False
    )
    images = ((bench.scorer["read"](str(folder), 32) + 1) * 127.5).round().byte()
    cell = reference["Cell"](recipe, images.permute(0, 2, 3, 1).contiguous())
    steps = 10 if bench.options.iterations else 2000
    path = bench.options.out / "pytorch-hands.npy"
    yield from in_rounds(lambda: cell.run(steps), lambda: cell.sample(1000), path)


def hands(bench):
    bench.unpack("hands")
    data = bench.options.out / "hands"
    rate = bench.rater("resnet", bench.options.out / "hands-held-out", 32)

    def reached(path):
        distance = rate(path)[0]
        return distance <= 12.5, f"distance {distance:.2f}"

    settings = {"dataloader.path": data, "dataloader.image_size": 32}
    settings["trainer.passes_per_iteration"] = 25
    ours = quadrille(bench, "hands", settings, [20, 28, 40], 1000)
    others = {"PyTorch reference": pytorch_residual(bench, data)}
    compare(bench, "hand X-rays, 32x32: distance 12.5 on ResNet-18", reached, ours, **others)


def pytorch_table(bench, train):
    import pandas as pd

    reference = runpy.run_path(str(bench.options.shared / "recipes/table_gan.py"))
    table = pd.read_csv(train, dtype=str, keep_default_na=False)
    path = bench.options.out / "pytorch-adult.csv"
    for steps in [100] if bench.options.iterations else [10000, 20000, 40000]:
        start = time.monotonic()
        reference["synthesise"](table, steps, 1, min(steps, 2000)).to_csv(path, index=False)
        yield time.monotonic() - start, path


def ctgan(bench, table):
    """Each fit starts anew, and first spends long on the columns, so few lengths are tried."""
    from ctgan import CTGAN

    categories = [name for name in table if name not in table.select_dtypes("number")]
    path = bench.options.out / "ctgan-adult.csv"

    def fit(epochs):
        model, start = CTGAN(epochs=epochs), time.monotonic()
        model.fit(table, categories)
        seconds = time.monotonic() - start
        model.sample(len(table)).to_csv(path, index=False)
        return seconds

    for epochs in [1] if bench.options.iterations else [30, 300]:
        yield fit(epochs), path


def adult(bench):
    scorer = runpy.run_path(str(bench.options.shared / "recipes/table_score.py"))
    train, test = (bench.options.shared / f"data/adult/{part}.csv.gz" for part in ("train", "test"))
    real = [scorer["read"](str(path)) for path in (train, test)]

    def reached(path):
        scores = scorer["score"](scorer["read"](str(path)), *real)
        detector, utility = scores["detector"], scores["tstr_auc"]
        return detector <= 0.55 and utility >= 0.91, f"detector {detector:.3f}, AUC {utility:.3f}"

    ours = quadrille(bench, "adult", {"dataloader.path": train}, [12, 25, 50], len(real[0]), ".csv")
    others = {"PyTorch reference": pytorch_table(bench, train)}
    if importlib.util.find_spec("ctgan"):
        others["CTGAN"] = ctgan(bench, real[0])
    else:
        print("  SKIPPED: CTGAN, since Python has no ctgan")
    compare(bench, "UCI Adult: detector 0.55, and AUC 0.91 for income", reached, ours, **others)


def main():
    cases = {"mnist": mnist, "hands": hands, "adult": adult}
    bench = bench_for(cases)
    torch.set_flush_denormal(True)
    if bench.options.iterations:
        print("  NO MEASUREMENT: the flags set the length of the runs")
    for name in [bench.options.only] if bench.options.only else cases:
        torch.manual_seed(1)
        cases[name](bench)


if __name__ == "__main__":
    main()
