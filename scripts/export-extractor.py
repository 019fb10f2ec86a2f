#!/usr/bin/env python3
"""Exports a pretrained image model as an ONNX file for trainer.params.score.features.

The file takes samples as Quadrille's networks make them, from -1 to 1, and does the rounding to
bytes, the resizing and the normalising that the model expects.
"""

import argparse
import importlib
import re
import sys
from pathlib import Path
from typing import Any


def need(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        sys.exit(f"{error}; run: pip install {package.split('.')[0].replace('_', '-')}")


def resized(images: Any, size: Any, mean: Any, deviation: Any) -> Any:
    torch = need("torch")
    images = torch.nn.functional.interpolate(images / 255, size=size, mode="bicubic")
    mean, deviation = (torch.tensor(values).view(1, 3, 1, 1) for values in (mean, deviation))
    return (images.clamp(0, 1) - mean) / deviation


# Each gives the network, the names of its outputs, and the function from RGB images to them.
Recipe = tuple[Any, list[str], Any]


def inception(weights: str | None) -> Recipe:
    """The TensorFlow InceptionV3 of 2015, on which published FIDs and KIDs rest."""
    network = need("torch_fidelity.feature_extractor_inceptionv3").FeatureExtractorInceptionV3(
        "inception-v3-compat", ["2048", "logits_unbiased"], feature_extractor_weights_path=weights
    )
    return network, ["features", "logits"], lambda images: network(images.byte())


def dinov2(weights: str | None) -> Recipe:
    network = need("transformers").AutoModel.from_pretrained(weights or "facebook/dinov2-large")

    def extract(images: Any) -> Any:
        pixels = resized(images, (224, 224), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        return (network(pixel_values=pixels).pooler_output,)

    return network, ["features"], extract


def timm(weights: str | None) -> Recipe:
    if not weights:
        sys.exit("timm needs --weights NAME, such as resnet18.a1_in1k")
    network = need("timm").create_model(weights, pretrained=True)
    settings = network.pretrained_cfg

    def extract(images: Any) -> Any:
        pixels = resized(images, settings["input_size"][1:], settings["mean"], settings["std"])
        maps = network.forward_features(pixels)
        features = network.forward_head(maps, pre_logits=True)
        return (features, network.forward_head(maps)) if network.num_classes else (features,)

    return network, ["features", "logits"] if network.num_classes else ["features"], extract


RECIPES = {"inception": inception, "dinov2": dinov2, "timm": timm}


def sample_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[13](x[1-9]\d*){2}", text):
        raise argparse.ArgumentTypeError(
            "expected 1 or 3 channels, height and width, as in 1x28x28"
        )
    return tuple(int(part) for part in text.split("x"))


def export(recipe: Recipe, shape: tuple[int, ...], path: Path) -> None:
    torch = need("torch")
    need("onnxscript")
    network, outputs, extract = recipe

    def forward(_: Any, samples: Any) -> Any:
        return extract((samples * 127.5 + 127.5).round().clamp(0, 255).expand(-1, 3, -1, -1))

    extractor = type("Extractor", (torch.nn.Module,), {"forward": forward})()
    extractor.network = network
    torch.onnx.export(
        extractor.eval(),
        (torch.zeros(2, *shape),),
        path,
        input_names=["samples"],
        output_names=outputs,
        dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
        opset_version=18,
        external_data=False,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RECIPES)
    parser.add_argument(
        "--shape", required=True, type=sample_shape, help="of the data, as the master prints it"
    )
    parser.add_argument(
        "--weights",
        help="inception: a file, in place of the download; dinov2: a Hugging Face name or folder, "
        "in place of facebook/dinov2-large; timm: the model's name",
    )
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE.onnx")
    arguments = parser.parse_args()
    export(RECIPES[arguments.model](arguments.weights), arguments.shape, arguments.output)
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
