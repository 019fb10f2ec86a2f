"""Lipizzaner's generators give the same samples once converted, and Quadrille's load in PyTorch.

Run it as: "$(scripts/python-env.sh)" tests/reference/test_convert.py BIN_FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import philox
import torch
from safetensors.torch import load_file
from torch import nn

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "convert-lipizzaner.py"
COUNT = 4


def perceptron(latent, width, outputs, activation):
    hidden = [nn.Linear(latent, width), activation, nn.Linear(width, width), activation]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


def dcgan():
    net = nn.Sequential()
    for inputs, outputs in ((100, 16), (16, 8), (8, 8), (8, 4)):
        net.append(nn.ConvTranspose2d(inputs, outputs, 4, *((2, 1) if len(net) else (1, 0))))
        net.append(nn.BatchNorm2d(outputs)).append(nn.ReLU())
    net.append(nn.ConvTranspose2d(4, 3, 4, 2, 1)).append(nn.Tanh())
    net(torch.randn(8, 100, 1, 1))
    return net.eval()


def assert_same_samples(master, mixture, net, noise_shape, to_data, tolerance):
    out = mixture.parent / "samples"
    run(
        master,
        "generate",
        "--mixture-source",
        mixture,
        "-o",
        out,
        "--sample-size",
        COUNT,
        "--format",
        "npy",
    )
    got = np.load(out / "samples.npy").reshape(COUNT, -1).astype(float)
    noise = philox.generate_noise(1, COUNT, noise_shape[0]).float().reshape(COUNT, *noise_shape)
    want = to_data(net(noise).detach()).reshape(COUNT, -1).numpy()
    errors = np.abs(got[:, None] - want[None]).max(axis=2)  # `generate` shuffles its samples
    assert want.std() > 4 * tolerance
    assert (errors.min(axis=0) <= tolerance).all(), errors
    (out / "samples.npy").unlink()


def run(*command, status=0):
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result


def pixels(values):
    return 127.5 * values + 127.5


def main(master, scratch):
    torch.manual_seed(0)
    cases = {
        "images": (
            perceptron(64, 256, 784, nn.LeakyReLU(0.2)).append(nn.Tanh()),
            [64],
            pixels,
            0.501,
        ),
        "points": (perceptron(256, 128, 2, nn.Tanh()), [256], lambda x: x, 1e-4),
        "dcgan": (dcgan(), [100, 1, 1], pixels, 0.501),
    }
    for name, (net, *rest) in cases.items():
        old = scratch / name
        old.mkdir()
        torch.save(net.state_dict(), old / "generator-127.0.0.1-5000.pkl")
        (old / "mixture.yml").write_text("generator-127.0.0.1-5000.pkl: 1.0\n")
        run(sys.executable, SCRIPT, old, old / "new")
        assert_same_samples(master, old / "new", net, *rest)

    torch.save(perceptron(784, 256, 1, nn.Tanh()).state_dict(), scratch / "critic.pkl")
    assert (
        "neither images"
        in run(sys.executable, SCRIPT, scratch / "critic.pkl", scratch, status=2).stderr
    )

    settings = [
        "network.name=four_layer_perceptron",
        "grid.size=1",
        "trainer.n_iterations=1",
        "dataloader.n_batches=20",
        "trainer.params.score.enabled=no",
        "master.calculate_score=no",
    ]
    run(master, "--device", "cpu", "--out", scratch / "run", *(f"--set={s}" for s in settings))
    net, *rest = cases["images"]
    net.load_state_dict(load_file(scratch / "run/cell-0-0/generator-0-0.safetensors"))
    assert_same_samples(master, scratch / "run/cell-0-0", net, *rest)
    print("converted and saved generators give the same samples in PyTorch and in Quadrille")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]) / "master", Path(folder))
