"""Classifiers that take [0, 1] pixels of any size."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from caadkit import transformers_models
from caadkit.fastpath import FastNetwork
from caadkit.hardware import pick_device, pick_dtype


class Classifier(nn.Module):
    """`network` behind the resizing and normalising that its timm `config` asks for.

    Images are (N, 3, H, W) in [0, 1] and are never cropped. The result is (N, classes) logits.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, config: dict[str, Any]) -> None:
        super().__init__()
        self.network = network
        self.size = tuple(config["input_size"][1:])
        self.interpolation = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
        self.register_buffer("mean", torch.tensor(config["mean"]).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(config["std"]).view(1, -1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != self.size:
            images = F.interpolate(images, self.size, mode=self.interpolation, antialias=True)
        return self.unresized(images)

    def unresized(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network((images - self.mean) / self.std)
        return logits


def load_model(
    name: str | Path,
    *,
    precision: str = "auto",
    device: str | torch.device = "auto",
    fast: bool = True,
    classes: int | None = None,
) -> Classifier:
    """A timm or transformers model, by hub name or from a folder in the hub's layout.

    `precision` is auto (bf16 where it is native), fp32 or bf16. `fast=False` gives the network as
    its library builds it, in fp32. With `classes`, a head of another size is an error.
    """
    device = pick_device(device)
    source = "local-dir" if Path(name).is_dir() else "hf-hub"
    try:
        network = timm.create_model(f"{source}:{name}", pretrained=True)
        config = timm.data.resolve_model_data_config(network)
    except KeyError:  # Its config.json names no timm architecture.
        network, config = transformers_models.load_network(name)
    if classes not in (None, network.num_classes):
        raise ValueError(f"{name} has {network.num_classes} classes; the data set has {classes}")
    if fast:
        network = FastNetwork(network, device, pick_dtype(precision, device))
    return Classifier(network, config).to(device).eval()


@torch.no_grad()
def probabilities(models: Sequence[nn.Module], images: Tensor) -> Tensor:
    """The models' mean class probabilities, (N, classes)."""
    return torch.stack([model(images).softmax(1) for model in models]).mean(0)
