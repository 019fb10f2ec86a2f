"""Small real runs on made-up data, shared by the checks in this folder."""

import atexit
import csv
import functools
import json
import os
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

BUILD = Path(os.environ.get("QUADRILLE_BUILD_DIR", "build")).resolve()
_folder = tempfile.TemporaryDirectory()
atexit.register(_folder.cleanup)
SCRATCH = Path(_folder.name)

MARKUP = "</script><img src=x id=intruder>"
COLUMNS = [MARKUP, "größe & 100%", "kind", "stamp"]
KINDS = ["<b id=intruder>a</b>", "__proto__", "<!--"]


def master(*arguments):
    done = subprocess.run(
        [BUILD / "bin/master", *map(str, arguments)],
        cwd=SCRATCH,
        env={
            **os.environ,
            "QUADRILLE_CACHE": str(SCRATCH / "cache"),
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_CACHE": str(SCRATCH / "hub"),
        },
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done


def train(name, data, **settings):
    """Settings are dotted keys, with __ for the dots."""
    config = {
        "dataloader": {"batch_size": 20, "n_batches": 4, **data},
        "network": {"latent_size": 6},
        "master": {"score_sample_size": 100},
        "trainer": {
            "n_iterations": 4,
            "params": {
                "ema_decay": 0.5,
                "fitness": {"fitness_sample_size": 20},
                "score": {"score_sample_size": 50, "period": 2},
            },
        },
    }
    (SCRATCH / "config.yml").write_text(json.dumps(config))
    overrides = [f"--set={key.replace('__', '.')}={json.dumps(v)}" for key, v in settings.items()]
    master("--config=config.yml", "--device=cpu", "--threads=1", "--out", name, *overrides)
    return SCRATCH / name


@functools.cache
def images():
    """Labelled 8x8 images of a bright bar in one of four places."""
    labels = np.arange(240, dtype=np.uint8) % 4
    pixels = np.random.default_rng(1).integers(0, 60, (240, 8, 8), dtype=np.uint8)
    pixels[np.arange(240), 2 * labels] += 190
    folder = SCRATCH / "bars"
    folder.mkdir()
    head = struct.pack(">4I", 2051, 240, 8, 8)
    (folder / "train-images-idx3-ubyte").write_bytes(head + pixels.tobytes())
    head = struct.pack(">2I", 2049, 240)
    (folder / "train-labels-idx1-ubyte").write_bytes(head + labels.tobytes())
    return {"path": str(folder)}


@functools.cache
def table():
    random = np.random.default_rng(2)
    with open(SCRATCH / "table.csv", "w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(COLUMNS)
        for i in range(200):
            stamp = 1_700_000_000 + int(random.integers(10**6))
            rows.writerow([random.normal(), f"{random.lognormal():.2f}", KINDS[i % 7 % 3], stamp])
    return {"path": str(SCRATCH / "table.csv")}


@functools.cache
def sequences():
    steps = np.random.default_rng(3).normal(size=(100, 7, 2))
    np.save(SCRATCH / "walks.npy", steps.cumsum(1))
    return {"path": str(SCRATCH / "walks.npy")}


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
