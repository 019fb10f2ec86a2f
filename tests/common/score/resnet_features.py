"""The engine's ResNet-18 against timm's, and its download. Usage: resnet_features.py MASTER"""

import contextlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import constants, hf_hub_download
from PIL import Image
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist

MASTER = Path(sys.argv[1]).resolve()
MODEL = "timm/resnet18.a1_in1k"
WEIGHTS = Path(hf_hub_download(MODEL, "model.safetensors"))
NETWORK = timm.create_model(f"hf-hub:{MODEL}", pretrained=True, num_classes=0).eval()
COUNT = 26  # each half is more than one of the engine's batches
NOWHERE = {"HF_HUB_CACHE": "nowhere"}
BRIEF = ["--device=cpu", "--set=master.score_sample_size=20", "--set=trainer.n_iterations=1"]
BRIEF += ["--set=trainer.params.fitness.fitness_sample_size=4", "--set=dataloader.batch_size=4"]
BRIEF += ["--set=dataloader.n_batches=2"]


def master(*arguments, status=0, **variables):
    """It is offline, and its endpoint on loopback, unless the variables say otherwise."""
    environment = {**os.environ, "QUADRILLE_CACHE": "cache", "HF_HUB_OFFLINE": "1"}
    environment |= {"HF_HUB_CACHE": constants.HF_HUB_CACHE, "HF_ENDPOINT": "http://127.0.0.1:1"}
    environment |= {"no_proxy": "127.0.0.1", **variables}
    done = subprocess.run(
        [MASTER, *arguments], capture_output=True, text=True, timeout=200, env=environment
    )
    assert done.returncode == status, done.stderr
    return done


def pictures(folder, mode, size, seed=1):
    """Sharp blotches, whose cubic overshoots, as [count, 3, height, width]."""
    Path(folder).mkdir(parents=True)
    images = []
    for i, coarse in enumerate(np.random.default_rng(seed).integers(0, 3, (COUNT, 5, 5, 3))):
        image = Image.fromarray((127.5 * coarse).astype(np.uint8)).resize(size, Image.NEAREST)
        image.convert(mode).save(f"{folder}/{i}.png")
        images.append(np.asarray(image.convert(mode).convert("RGB")).transpose(2, 0, 1))
    return np.stack(images)


@torch.no_grad()
def in_pytorch(images):
    pixels = torch.nn.functional.interpolate(torch.tensor(images) / 255, (128, 128), mode="bicubic")
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return NETWORK((pixels.clamp(0, 1) - mean) / deviation).numpy()


def cached_features():
    blobs = [path for path in Path("cache").rglob("*") if path.is_file()]
    found = [path for path in blobs if b'"kind":"features"' in path.read_bytes()[:400]]
    return np.concatenate([load_file(path)["features"] for path in found])


def score(folder, **options):
    arguments = ["--json", "--set", f"dataloader.path={folder}"]
    return json.loads(master("score", folder, *arguments, **options).stdout)


def features_are_timms():
    for folder, mode, size in (("grey", "L", (32, 32)), ("colour", "RGB", (40, 17))):
        wanted = in_pytorch(pictures(folder, mode, size))
        assert score(folder)["features"] == "resnet18@80c49dee3da4"
        errors = cdist(wanted, cached_features(), "chebyshev").min(axis=1)
        assert errors.max() < 1e-4 * wanted.max(), errors


@contextlib.contextmanager
def hub(body):
    """A server on loopback. Gives its variables, and the paths that it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {**NOWHERE, "HF_HUB_OFFLINE": "", "HF_ENDPOINT": address}, asked
        server.shutdown()


def the_weights_are_downloaded_once_and_checked():
    shutil.rmtree("cache")
    with hub(WEIGHTS.read_bytes()[:-1] + b"?") as (variables, _):
        scores = score("grey", **variables)
        assert scores["features"].startswith("random@") and "checksum" in scores["warnings"][0]
    with hub(WEIGHTS.read_bytes()) as (variables, asked):
        assert score("grey", **variables) == score("grey", **variables)
        assert asked == [f"/{MODEL}/resolve/main/model.safetensors"]
    assert score("grey", **NOWHERE)["features"].startswith("resnet18@")


def a_run_is_scored_on_held_out_pictures_and_resumes_offline():
    for seed, folder in enumerate(("train/a", "train/b", "test/a")):
        pictures(f"split/{folder}", "L", (16, 16), seed)
    master(*BRIEF, "--set=dataloader.path=split", "--out=run")
    scores = json.loads(Path("run/scores.json").read_text())
    assert scores["features"].startswith("resnet18@") and scores["held_out"] == "test"
    assert scores["training_features"].startswith("classifier@")
    assert scores["result"]["tvd"] >= 0 and len(scores["result"]["class_frequencies"]) == 2
    again = json.loads(master("score", "run", "--json", "--device=cpu").stdout)
    assert again["results"][0]["fid"] == scores["result"]["fid"] > 0

    shutil.rmtree("cache")
    master("--resume=run", "--set=trainer.n_iterations=2", **NOWHERE)
    offline = json.loads(Path("run/scores.json").read_text())
    assert offline["features"] == offline["training_features"] == scores["training_features"]


def the_pretrained_branch_learns_and_moves_the_generator():
    branch = ["--set=network.pretrained_discriminator=true", "--set=dataloader.path=colour"]
    branch += ["--set=master.calculate_score=false", "--set=trainer.params.score.enabled=false"]
    master(*BRIEF, *branch, "--set=trainer.n_iterations=0", "--out=before")
    master(*BRIEF, *branch, "--out=after")
    master(*BRIEF, *branch, "--set=network.pretrained_discriminator=false", "--out=without")

    def tensors(run, role):
        return load_file(f"{run}/cell-0-0/{role}-0-0.safetensors")

    before, after = tensors("before", "discriminator"), tensors("after", "discriminator")
    own = [name for name in after if name.endswith("weight_orig")]
    assert own and all(0 < np.abs(after[name] - before[name]).max() < 0.1 for name in own)
    moved = tensors("after", "generator")["0.weight"] - tensors("without", "generator")["0.weight"]
    assert np.abs(moved).max() > 0


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        features_are_timms()
        the_weights_are_downloaded_once_and_checked()
        the_pretrained_branch_learns_and_moves_the_generator()
        a_run_is_scored_on_held_out_pictures_and_resumes_offline()
    print("ResNet-18's features match timm's")


if __name__ == "__main__":
    main()
