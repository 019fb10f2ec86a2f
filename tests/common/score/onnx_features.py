"""Scores through the ONNX Runtime plug-in against PyTorch. Usage: onnx_features.py MASTER"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx.parser
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist
from torch_fidelity.metric_isc import isc_features_to_metric

MASTER = Path(sys.argv[1]).resolve()
EXPORTER = Path(__file__).resolve().parents[3] / "scripts/export-extractor.py"
MODEL = "resnet18.a1_in1k"
SIDE, COUNT = 16, 18  # more than one of the plug-in's batches, and a short one


def master(*arguments, status=0):
    done = subprocess.run([MASTER, *arguments], capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stderr
    return done


def settings(features):
    data = f"dataloader={{path: real, image_size: {SIDE}}}"
    return ["--set", data, "--set", f"trainer.params.score.features={features}"]


def pictures(folder, seed, blur):
    """Blotches of colour, as [count, 3, side, side]."""
    Path(folder).mkdir()
    images = []
    for i, coarse in enumerate(
        np.random.default_rng(seed).integers(0, 256, (COUNT, blur, blur, 3))
    ):
        image = Image.fromarray(coarse.astype(np.uint8)).resize((SIDE, SIDE))
        image.save(f"{folder}/{i}.png")
        images.append(np.asarray(image).transpose(2, 0, 1))
    return np.stack(images)


def frechet(a, b):
    """By singular values, which stay accurate with fewer samples than features."""
    x, y = ((rows - rows.mean(0)) / np.sqrt(len(rows) - 1) for rows in (a, b))
    shift = np.sum((a.mean(0) - b.mean(0)) ** 2)
    return shift + np.sum(x**2) + np.sum(y**2) - 2 * np.linalg.svd(x @ y.T, compute_uv=False).sum()


@torch.no_grad()
def in_pytorch(network, images):
    pixels = torch.nn.functional.interpolate(torch.tensor(images) / 255, (224, 224), mode="bicubic")
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    features = network.forward_features((pixels.clamp(0, 1) - mean) / deviation).mean((2, 3))
    return features.double().numpy(), network.fc(features)


def cached_features():
    blobs = [path for path in Path("cache").rglob("*") if path.is_file()]
    found = [path for path in blobs if b'"kind":"features"' in path.read_bytes()[:400]]
    return np.concatenate([load_file(path)["features"] for path in found])


def a_pretrained_model_gives_pytorchs_features(real, made):
    sys.argv[1:] = ["timm", "--weights", MODEL, "--shape", f"3x{SIDE}x{SIDE}", "-o", "resnet.onnx"]
    runpy.run_path(str(EXPORTER), run_name="__main__")
    network = timm.create_model(MODEL, pretrained=True).eval()
    (wanted, _), (features, logits) = in_pytorch(network, real), in_pytorch(network, made)

    scores = json.loads(master("score", "made", "--json", *settings("resnet.onnx")).stdout)
    assert scores["features"].startswith("resnet.onnx@")
    errors = cdist(wanted, cached_features(), "chebyshev").min(axis=1)
    assert errors.max() < 1e-4 * wanted.max(), errors
    result = scores["results"][0]
    np.testing.assert_allclose(result["fid"], frechet(wanted, features), rtol=2e-3)
    np.testing.assert_allclose(
        result["inception_score"],
        isc_features_to_metric(logits, splits=1, shuffle=False)["inception_score_mean"],
        rtol=1e-4,
    )


def write_model(name, signature, body):
    text = f'<ir_version: 8, opset_import: ["": 18]> model {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), name)
    return name


def any_suitable_model_works_and_others_are_refused(real, made):
    means = "y = GlobalAveragePool(x)"
    wanted = frechet(*(images.mean((2, 3)) / 127.5 for images in (real, made)))
    for shape in ("N,C,H,W", f"5,3,{SIDE},{SIDE}"):
        model = write_model("means.onnx", f"(float[{shape}] x) => (float[N,3,1,1] y)", means)
        first, second = (master("score", "made", "--json", *settings(model)) for _ in range(2))
        np.testing.assert_allclose(json.loads(first.stdout)["results"][0]["fid"], wanted, rtol=1e-4)
        assert "measuring" in first.stderr and "measuring" not in second.stderr
        assert first.stdout == second.stdout

    for signature, body, message in (
        ("(float[N,3,224,224] x) => (float[N,3,1,1] y)", means, "takes samples of 3x224x224"),
        ("(float[N,D] x, float[N,D] z) => (float[N,D] y)", "y = Add(x, z)", "2 inputs"),
        ("(float[N,D] x) => (int64[N,1] y)", "y = ArgMax<axis=1>(x)", "must be float32"),
        ("(float[N,D] x) => (float y)", "y = ReduceMean<keepdims=0>(x)", "a row for each"),
        ("(float[N,D] x) => (float[N,E] y)", "y = Concat<axis=1>(x, x, x)", "the limits are"),
    ):
        refusal = master(
            "score", "made", *settings(write_model("bad.onnx", signature, body)), status=2
        )
        assert message in refusal.stderr, refusal.stderr
    Path("bad.onnx").write_bytes(Path("resnet.onnx").read_bytes()[:5000])
    assert "ONNX Runtime: " in master("score", "made", *settings("bad.onnx"), status=2).stderr


def a_run_is_guided_by_cheap_features_and_judged_by_the_model():
    sizes = ["--set", "master.score_sample_size=200", "--set", "trainer.n_iterations=1"]
    network = ["--set", "network.name=four_layer_perceptron"]
    master("--out", "run", "--device", "cpu", *settings("means.onnx"), *sizes, *network)
    scores = json.loads(Path("run/scores.json").read_text())
    assert scores["features"].startswith("means.onnx@")
    assert scores["training_features"].startswith("random@")
    assert [cell["name"] for cell in scores["cells"] if cell["fid"]] == [scores["best"]]
    assert min(scores["cells"], key=lambda cell: cell["training_fid"])["name"] == scores["best"]
    again = json.loads(master("score", "run/ensemble", "--json", "--device=cpu").stdout)
    assert again["results"][0]["fid"] == scores["ensemble"]["fid"] > 0


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["QUADRILLE_CACHE"] = f"{folder}/cache"
        real, made = pictures("real", 1, 3), pictures("made", 2, 6)
        a_pretrained_model_gives_pytorchs_features(real, made)
        any_suitable_model_works_and_others_are_refused(real, made)
        a_run_is_guided_by_cheap_features_and_judged_by_the_model()
    print("ONNX features match PyTorch's")


if __name__ == "__main__":
    main()
