"""Fills FOLDER/corpus/TARGET with sound inputs: seeds.py MASTER FOLDER."""

import gzip
import io
import json
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

master, folder = sys.argv[1], Path(sys.argv[2]).resolve()
random = np.random.default_rng(0)


def seed(target, *inputs):
    corpus = folder / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        path = corpus / f"seed-{len(list(corpus.iterdir()))}"
        path.write_bytes(data.encode() if isinstance(data, str) else data)


def written_by(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


def as_npy(array):
    return written_by(lambda out: np.save(out, array))


def as_image(mode, kind):
    image = Image.fromarray(random.integers(256, size=(5, 6, 3), dtype=np.uint8)).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = 6
    return written_by(lambda out: image.save(out, kind, exif=exif))


def as_stack(dtype, **options):
    first, *others = (
        Image.fromarray(random.integers(99, size=(5, 6)).astype(dtype)) for _ in "123"
    )
    return written_by(
        lambda out: first.save(out, "TIFF", save_all=True, append_images=others, **options)
    )


def write_zip(out):
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ["train/a/1.png", "train/b/1.png", "test/a/1.png"]:
            archive.writestr(name, as_image("L", "PNG"))


def as_npz(save):
    images = random.integers(999, size=(2, 8, 8), dtype=np.int16)
    return written_by(lambda out: save(out, x_train=images, y_train=[0, 1], x_test=images))


def write_tar(out):
    with tarfile.open(fileobj=out, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        entry = tarfile.TarInfo("set/data_batch_1.bin")
        entry.size = 5
        archive.addfile(entry, io.BytesIO(b"12345"))


table = "age,height,colour\n" + "".join(
    f"{20 + 7 * i % 11},1.{50 + 3 * i},{['red', 'blue'][i % 2]}\n" for i in range(12)
)
idx = struct.pack(">4I", 2051, 3, 2, 2) + random.bytes(12)
seed("table", table, '\ufeffTitle\r\n\r\na;b\r\n"1,5";NA\r\n2,5;3\r\n1.000,5;4\r\n', "1\t2\n4\t3\n")
seed("table", table.encode("utf-16"))
seed(
    "table",
    "a,b,fee\n" + "".join(f"2021-03-{i},{i + 1}/3/21 2:05 PM,${i}\n" for i in range(10, 24)),
)
seed("idx", idx, gzip.compress(idx), struct.pack(">3I", 2050, 3, 2) + random.bytes(6))
seed("cifar", b"\1" + random.bytes(3072))
seed("npy", as_npy(random.normal(size=(4, 2))), as_npy(np.ones((2, 2, 2, 3), np.uint8)))
seed("npy", as_npy(np.asfortranarray(random.normal(size=(3, 4, 2)).astype(">f4"))))
seed("image", *(as_image(mode, "PNG") for mode in ["P", "RGBA", "L"]))
seed("image", *(as_image(mode, kind) for mode in ["RGB", "CMYK"] for kind in ["JPEG", "TIFF"]))
seed("image", *(as_image("RGB", kind) for kind in ["WEBP", "BMP", "GIF", "PPM"]))
seed("image", as_image("RGBA", "WEBP"), as_image("P", "BMP"), b"P5 2 1 4095\n\1\2\3\4")
seed("image", as_stack("u2"), as_stack("i4"), as_stack("f4", compression="tiff_lzw"))
seed("image", as_npy(random.normal(size=(4, 5, 2))))
seed("zip", written_by(write_zip))
seed("npz", as_npz(np.savez), as_npz(np.savez_compressed))
seed("tar", written_by(write_tar)[:2048])

(folder / "table.csv").write_text(table)
settings = {
    "dataloader.path": folder / "table.csv",
    "grid.size": 2,
    "network.width": 2,
    "network.latent_size": 2,
    "trainer.n_iterations": 2,
    "master.calculate_score": False,
    "report.enabled": False,
    "general.output_dir": folder,
    "general.logging.log_level": "ERROR",
}
subprocess.run(
    [master, "--out", folder / "run", "--device", "cpu"]
    + [f"--set={key}={value}" for key, value in settings.items()],
    env={**os.environ, "QUADRILLE_CACHE": str(folder / "cache")},
    stdout=subprocess.DEVNULL,
    check=True,
)
shutil.copytree(folder / "run/ensemble", folder / "calibrated")
for target, pattern in [
    ("config", "run/config.yml"),
    ("network", "run/cell-0-0/generator-0-0.safetensors"),
    ("state", "run/checkpoint/*/state-0-0.safetensors"),
    ("blob", "cache/blobs/*"),
    ("mixture", "run/cell-0-0/mixture.yml"),
    ("calibration", "run/ensemble/calibration.safetensors"),
    ("metrics", "run/metrics.csv"),
    ("checkpoint", "run/checkpoint/*/SHA256SUMS"),
]:
    first, *others = sorted(folder.glob(pattern))
    seed(target, *(path.read_bytes() for path in [first, *others]))

seed("config", *(p.read_bytes() for p in sorted(Path(__file__).parents[2].glob("configs/*.yml"))))
seed("config", "stages: [&a {iterations: 2, loss: mseloss}, {<<: *a, learning_rate: 1e-3}]\n")
seed("checkpoint", '{"format": 1, "iteration": 1, "learning_rate": 0.1, "weights": [[0.5, 0.5]]}')
order = {
    "protocol": 2,
    "run": "a" * 32,
    "epoch": 2,
    "managed": True,
    "restore": {"iteration": 1, "learning_rate": 0.001},
    "config": {"grid.size": "1", "trainer.params.score.enabled": "false"},
    "data": "0" * 64,
    "clients": [{"address": "127.0.0.1:1", "auth": True}],
    "self": 0,
    "owners": [0],
}
hello = {"product": "quadrille", "protocol": 2, "id": "b" * 32, "auth": True, "proof": "0" * 64}
record = {"iteration": 1, "cell": 0, "generator_parent": 1, "discriminator_parent": 2, "fid": 0.5}
seed("messages", *map(json.dumps, [order, hello, record]))
