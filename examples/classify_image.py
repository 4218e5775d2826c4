"""Names what a picture shows, with ResNet-18 or ResNet-34."""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

import fusible as xp
from fusible import Array, nn
from model_files import find

LABELS = "microsoft/resnet-50"  # whose configuration names ImageNet's classes


class ResNet:
    def __init__(self, model: str) -> None:
        self.config = json.loads(find(model, "config.json").read_bytes())
        self.weights: dict[str, Array] = xp.load(find(model, "model.safetensors"))

    def prepare(self, picture: Image.Image) -> Array:
        """The middle of the picture, as the model was trained to see it."""
        how = self.config["pretrained_cfg"]
        side = how["input_size"][-1]
        whole = int(side / how["crop_pct"])
        square = ImageOps.fit(picture.convert("RGB"), (whole, whole), Image.Resampling.BICUBIC)
        pixels = np.asarray(square, np.float32)[(whole - side) // 2 :, (whole - side) // 2 :][:side, :side] / 255
        return xp.moveaxis(xp.asarray(((pixels - how["mean"]) / how["std"])[None], xp.float32), -1, 1)

    def layer(self, x: Array, conv: str, norm: str, stride: int = 1) -> Array:
        filters = self.weights[f"{conv}.weight"]
        gain, bias, mean, variance = (
            self.weights[f"{norm}.{name}"][:, None, None]
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        y = nn.conv(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        return (y - mean) * (gain * xp.rsqrt(variance + 1e-5)) + bias

    def logits(self, x: Array) -> Array:
        x = nn.max_pool(xp.maximum(self.layer(x, "conv1", "bn1", 2), 0), 3, 2, 1)
        for block in sorted(key.removesuffix(".conv1.weight") for key in self.weights if ".conv1." in key):
            shrinks = f"{block}.downsample.0.weight" in self.weights
            y = xp.maximum(self.layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1), 0)
            around = self.layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
            x = xp.maximum(self.layer(y, f"{block}.conv2", f"{block}.bn2") + around, 0)
        return xp.mean(x, axis=(2, 3)) @ self.weights["fc.weight"].T + self.weights["fc.bias"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, help="by default, scikit-learn's photograph from China")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a name on the hub, or a folder")
    parser.add_argument(
        "--labels", default=LABELS, help="a model whose config.json names the classes, or '' for none"
    )
    options = parser.parse_args()
    try:
        picture = (
            Image.open(options.picture) if options.picture else Image.fromarray(load_sample_image("china.jpg"))
        )
        picture = ImageOps.exif_transpose(picture)
    except OSError as error:
        parser.error(f"cannot read the picture: {error}")
    model = ResNet(options.model)
    if model.config.get("architecture") not in ("resnet18", "resnet34"):
        parser.error(f"{options.model} is neither ResNet-18 nor ResNet-34")
    names = json.loads(find(options.labels, "config.json").read_bytes())["id2label"] if options.labels else {}
    chances, classes = xp.top_k(xp.softmax(model.logits(model.prepare(picture))[0]), 5)
    for chance, number in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"{chance:6.1%}  {names.get(str(number), f'class {number}')}")


if __name__ == "__main__":
    main()
