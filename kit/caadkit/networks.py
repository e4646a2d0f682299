"""The networks that `caad train` builds, each from the `config.json` of its model folder."""

from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from caadkit.trunk import Trunk

SMALL = "small"
SMALL_SIDES = range(8, 65)

Config = dict[str, Any]


class SmallNetwork(nn.Module):
    """Two 3×3 convolutions, a max-pool and two dense layers, for images of `size`, (C, H, W)."""

    def __init__(self, size: list[int], classes: int) -> None:
        super().__init__()
        channels, height, width = size
        if height not in SMALL_SIDES or width not in SMALL_SIDES:
            raise ValueError(f"it takes {SMALL_SIDES[0]} to {SMALL_SIDES[-1]} pixels a side")
        self.num_classes = classes
        self.feature_info = [{"module": "features", "num_chs": 64, "reduction": 2}]
        self.features = Trunk(channels, 32, 64)
        self.head = nn.Sequential(
            nn.Linear(64 * (height // 2 - 2) * (width // 2 - 2), 128), nn.ReLU(inplace=True),
            nn.Dropout(0.1), nn.Linear(128, classes),
        )  # fmt: skip

    def forward(self, images: Tensor) -> Tensor:
        # Position by position, so that a channels-last tensor is flattened without a copy.
        logits: Tensor = self.head(self.features(images).permute(0, 2, 3, 1).flatten(1))
        return logits


class Denoise(nn.Module):
    """Feature denoising (Xie et al., 2019): non-local means, a 1×1 convolution and a skip.

    Each position becomes a mean of all positions, weighted by likeness. It starts as the identity.
    """

    def __init__(self, channels: int, channels_last: bool) -> None:
        super().__init__()
        self.channels_last = channels_last
        self.mix = nn.Linear(channels, channels)
        nn.init.zeros_(self.mix.weight)
        nn.init.zeros_(self.mix.bias)

    def forward(self, features: Tensor) -> Tensor:
        axis = -1 if self.channels_last or features.dim() == 3 else 1
        moved = features.movedim(axis, -1)
        positions = moved.flatten(1, -2)[:, None]
        means = F.scaled_dot_product_attention(positions, positions, positions)
        return features + self.mix(means).view(moved.shape).movedim(-1, axis)  # type: ignore[no-any-return]


def needs_kit(config: Config) -> bool:
    """Whether timm could not build it alone."""
    return config.get("architecture") == SMALL or "denoise" in config


def build(config: Config) -> nn.Module:
    """With fresh weights. The keys are those of timm's `config.json`, and `denoise`."""
    architecture, classes = config["architecture"], config["num_classes"]
    network: nn.Module
    if architecture == SMALL:
        network = SmallNetwork(config["pretrained_cfg"]["input_size"], classes)
    else:
        network = timm.create_model(architecture, num_classes=classes, **config["model_args"])
    return with_denoising(network) if "denoise" in config else network


def with_denoising(network: Any) -> nn.Module:
    """Put a block behind the last layer at each of the four lowest resolutions."""
    stages = {stage["reduction"]: stage for stage in getattr(network, "feature_info", [])}
    if not stages:
        raise ValueError("it names no stages to put denoising blocks behind")
    channels_last = getattr(network, "output_fmt", None) == "NHWC"
    for stage in list(stages.values())[-4:]:
        layer = network.get_submodule(stage["module"])
        block = Denoise(stage["num_chs"], channels_last)
        network.set_submodule(stage["module"], nn.Sequential(layer, block))
    assert isinstance(network, nn.Module)
    return network


def start(
    name: str, size: list[int], classes: int, denoise: bool = False
) -> tuple[nn.Module, Config]:
    """A network to train on images of `size`, (C, H, W), and the config that builds it again.

    `name` is small or a timm architecture, which start from fresh weights, or a timm model's hub
    name or folder, which starts from its own.
    """
    arguments: Config = {}
    preprocessing: Config = {"mean": [0.5] * size[0], "std": [0.5] * size[0]}
    network: Any
    try:
        if name == SMALL:
            architecture, network = SMALL, SmallNetwork(size, classes)
        else:
            if "/" not in name and not Path(name).is_dir():
                check_architecture(name)
            source = name if timm.is_model(name) else timm_source(name)
            blank: Any = timm.create_model(source).pretrained_cfg
            architecture, size = blank["architecture"], [3, *size[1:]]
            arguments = {"img_size": size[1:]} if blank.get("fixed_input_size") else {}
            preprocessing = {key: list(blank[key]) for key in preprocessing}
            pretrained = source != name or "." in name
            network = timm.create_model(source, pretrained, num_classes=classes, **arguments)
        network = with_denoising(network) if denoise else network
        with torch.no_grad():
            network.eval()(torch.zeros(1, *size))
    except Exception as error:  # Each architecture fails in its own way.
        raise ValueError(
            f"The network {name} cannot be built for {size[2]}x{size[1]} images: {error}\n"
            "Choose another size, or another network: small, a timm architecture such as resnet18, "
            "or a timm model's hub name or folder."
        ) from None
    preprocessing |= {"input_size": size, "interpolation": "bilinear", "num_classes": classes}
    config = {"architecture": architecture, "num_classes": classes, "model_args": arguments}
    config |= {"pretrained_cfg": preprocessing}
    return network, config | ({"denoise": "non-local means"} if denoise else {})


def check_architecture(name: str) -> None:
    if not timm.is_model(name):
        near = ", ".join(timm.list_models(f"*{name[:6]}*")[:8]) or "see timm.list_models()"
        raise ValueError(f"{name} is no architecture of timm's. Similar ones: {near}")


def timm_source(name: str | Path) -> str:
    return f"{'local-dir' if Path(name).is_dir() else 'hf-hub'}:{name}"
