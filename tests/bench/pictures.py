"""The defaults on pictures, rated by a scorer that shares nothing with the product.

`./run bench pictures` runs this; docs/quality.md has the method.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

SAMPLES = 1000
# What `auto` gave colour pictures of 32x32 in release 0.1.0.
RELEASED = {"network.name": "convolutional", "network.width": 32, "grid.size": 2}


class Bench:
    def __init__(self, options):
        self.options = options
        self.scorer = runpy.run_path(str(options.shared / "recipes/image_score.py"))
        self.seeds = range(1, options.seeds + 1)

    def master(self, *arguments):
        command = [self.options.master, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)

    def unpack(self, name):
        with tarfile.open(self.options.shared / f"data/{name}.tar.gz") as archive:
            archive.extractall(self.options.out)

    def train(self, name, seed, settings):
        """Gives the folder and its seconds. A run that an earlier call finished is kept."""
        run = self.options.out / f"{name}-{seed}"
        record = run.with_suffix(".seconds")
        if not record.exists():
            if self.options.iterations:
                settings = {**settings, "trainer.n_iterations": self.options.iterations}
            flags = [
                f"--set={key}={json.dumps(value, default=str)}" for key, value in settings.items()
            ]
            flags += [f"--set=general.seed={seed}", f"--device={self.options.device}"]
            start = time.monotonic()
            self.master(*flags, "--local", "--overwrite", "--out", run)
            record.write_text(f"{time.monotonic() - start:.1f}")
        return run, float(record.read_text())

    def train_seeds(self, name, settings):
        return zip(*(self.train(name, seed, settings) for seed in self.seeds), strict=True)

    def generate(self, run, *flags):
        path = run.with_suffix(".npy")
        arguments = ["--mixture-source", run, "-o", path, "--sample-size", SAMPLES, "--overwrite"]
        self.master("generate", *arguments, *flags)
        return path

    def rater(self, features, held_out, side):
        """From a folder or an array of pictures to their distance and coverage."""
        read, embed = self.scorer["read"], self.scorer["embed"]
        network = self.scorer["pretrained"](features)
        real = embed(network, read(str(held_out), side))

        def rate(path):
            made = embed(network, read(str(path), side))
            return self.scorer["frechet"](made, real), self.scorer["coverage"](made, real)

        return rate


def show(title, values, least=None, most=None):
    median = np.median(values)  # NaN misses every target
    target, verdict = "-", ""
    if least is not None or most is not None:
        target = f">= {least:.3g}" if most is None else f"<= {most:.3g}"
        verdict = "met" if (median >= least if most is None else median <= most) else "MISSED"
    each = "".join(f" {value:9.3f}" for value in values)
    print(f"  {title:44} {median:9.3f} {target:>9}  {verdict:6}{each}", flush=True)


def result_of(run, key):
    return json.loads((run / "scores.json").read_text())["result"][key]


def hands(bench):
    bench.unpack("hands")
    on_gpu = bench.options.device != "cpu"
    side = 64 if on_gpu else 32
    data, held_out = bench.options.out / "hands", bench.options.out / "hands-held-out"
    settings = {"dataloader.path": data, "dataloader.test_path": held_out}
    settings["dataloader.image_size"] = side
    runs, seconds = bench.train_seeds(f"hands{side}", settings)
    rate = bench.rater("resnet", held_out, side)
    distances, coverages = zip(*(rate(bench.generate(run)) for run in runs), strict=True)
    floor = rate(data)[0]
    show(f"hand X-rays, {side}x{side}: distance", distances, most=2 * floor if on_gpu else 10)
    show("  by the run's own scores", [result_of(run, "fid") for run in runs])
    show("  of the training pictures", [floor])
    show("  coverage", coverages, least=0.5)
    show("  by the run's own scores", [result_of(run, "coverage") for run in runs])
    show("  share of copies", [result_of(run, "copies") for run in runs], most=0)
    show("  seconds, all in", seconds, most=300 if on_gpu else 600)


def share_with_spot(pictures):
    """Discs have 0.52 of the range, and a spot adds 0.2 after smoothing. Half of that counts."""
    smooth = gaussian_filter(pictures.astype(float) / 255, (0, 0, 1, 1))
    return float(np.mean(smooth.max((1, 2, 3)) > 0.62))


def lesions(bench):
    made = bench.options.out / "made-up"
    if not made.exists():
        script = bench.options.shared / "inputs/make_images.py"
        subprocess.run([sys.executable, script, made], check=True)
    settings = {"dataloader.path": made / "lesions"}
    runs, seconds = bench.train_seeds("lesions", settings)
    for name, bounds in (("rare", {"least": 0.9}), ("normal", {})):
        shares = [share_with_spot(np.load(bench.generate(run, "--class", name))) for run in runs]
        real = (bench.scorer["read"](str(made / "lesions" / name), 32).numpy() + 1) * 127.5
        show(f"lesions, --class {name}: share with the spot", shares, **bounds)
        show("  of the training pictures", [share_with_spot(real)])
    show("  seconds, all in", seconds)


def cifar(bench):
    bench.unpack("cifar-sample")
    bench.unpack("cifar-held-out")
    data, held_out = bench.options.out / "cifar-sample", bench.options.out / "cifar-held-out"
    settings = {"dataloader.path": data}
    runs, seconds = bench.train_seeds("cifar", settings)
    # Two short runs give the cost of an iteration, and so the iterations of equal time.
    settings |= {**RELEASED, "trainer.params.score.features": "classifier"}
    probe = {**settings, "master.calculate_score": False}
    bench.train("probe-0", 1, {**probe, "trainer.n_iterations": 0})
    short, long = (
        bench.train(f"probe-{n}", 1, {**probe, "trainer.n_iterations": n})[1] for n in (1, 2)
    )
    settings["trainer.n_iterations"] = max(round(np.median(seconds) / max(long - short, 0.1)), 1)
    old_runs, old_seconds = bench.train_seeds("released", settings)
    samples = [[bench.generate(run) for run in group] for group in (runs, old_runs)]
    for features, name in (("resnet", "ResNet-18"), ("dino", "DINOv2")):
        rate = bench.rater(features, held_out, 32)
        new, old = ([rate(path)[0] for path in group] for group in samples)
        show(f"CIFAR sample: distance on {name}", new, most=np.median(old) / 2)
        show("  of release 0.1.0's defaults", old)
    show("  seconds, all in", seconds, most=1800)
    show("  of release 0.1.0's defaults", old_seconds)


def bench_for(cases):
    """From the command line that python_cases.c gives."""
    parser = argparse.ArgumentParser()
    for name in ("--master", "--shared", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--iterations", type=int, default=0)
    parser.add_argument("--only", choices=cases)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    bench = Bench(options)
    bench.scorer["pretrained"]("resnet")  # so that the master finds it in the cache
    return bench


def main():
    cases = {"hands": hands, "lesions": lesions, "cifar": cifar}
    bench = bench_for(cases)
    options = bench.options
    if options.iterations:
        print("  NOT THE DEFAULTS: the flags set the length of the runs")
    print(f"  {'':44} {'median':>9} {'target':>9}  {'':6} seeds 1 to {options.seeds}")
    for name in [options.only] if options.only else cases:
        cases[name](bench)


if __name__ == "__main__":
    main()
