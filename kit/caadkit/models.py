"""Classifiers that take [0, 1] pixels of any size."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from safetensors import torch as safetensors
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from caadkit import networks, transformers_models
from caadkit.fastpath import FastNetwork
from caadkit.hardware import pick_device, pick_dtype


class Classifier(nn.Module):
    """`network` behind the resizing and normalising that its timm `config` asks for.

    Images are (N, 3, H, W) in [0, 1] and are never cropped. The result is (N, classes) logits.
    A network for grey images sees the mean of the channels.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, config: dict[str, Any]) -> None:
        super().__init__()
        self.network = network
        self.channels: int = config["input_size"][0]
        self.size = tuple(config["input_size"][1:])
        self.interpolation = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
        self.register_buffer("mean", torch.tensor(config["mean"]).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(config["std"]).view(1, -1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.unresized(self.resized(images, self.size))

    def resized(self, images: Tensor, size: Sequence[int]) -> Tensor:
        if images.shape[2:] == tuple(size):
            return images
        return F.interpolate(images, tuple(size), mode=self.interpolation, antialias=True)

    def normalised(self, images: Tensor) -> Tensor:
        if self.channels == 1 < images.shape[1]:
            images = images.mean(1, keepdim=True)
        return (images - self.mean) / self.std

    def unresized(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(self.normalised(images))
        return logits


def load_model(
    name: str | Path,
    *,
    precision: str = "auto",
    device: str | torch.device = "auto",
    fast: bool = True,
    classes: int | None = None,
    graphs: bool = False,
) -> Classifier:
    """A timm, transformers or `caad train` model, by hub name or from a folder in the hub's layout.

    `precision` is auto (bf16 where it is native), fp32 or bf16. `fast=False` gives the network as
    its library builds it, in fp32. With `classes`, a head of another size is an error. With
    `graphs`, a GPU replays small batches from CUDA graphs.
    """
    device = pick_device(device)
    network, config = _load_network(name)
    if classes not in (None, network.num_classes):
        raise ValueError(f"{name} has {network.num_classes} classes; the data set has {classes}")
    if fast:
        network = FastNetwork(network, device, pick_dtype(precision, device), graphs)
    return Classifier(network, config).to(device).eval()


def _load_network(name: str | Path) -> tuple[Any, dict[str, Any]]:
    path = Path(name, "config.json")
    if path.is_file() and networks.needs_kit(config := json.loads(path.read_bytes())):
        network = networks.build(config)
        network.load_state_dict(safetensors.load_file(path.with_name("model.safetensors")))
        return network, config["pretrained_cfg"]
    try:
        with _NoDraws():
            network = timm.create_model(networks.timm_source(name), pretrained=True)
    except KeyError:  # Its config.json names no timm architecture.
        return transformers_models.load_network(name)
    return network, timm.data.resolve_model_data_config(network)


class _NoDraws(TorchFunctionMode):
    """Drawing weights that are about to be replaced takes half of the time of loading a model."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in (nn.init.kaiming_uniform_, Tensor.uniform_, Tensor.normal_):
            weight = args[0] if args else kwargs["tensor"]
            if isinstance(weight, nn.Parameter):
                return nn.init.zeros_(weight)
        return func(*args, **kwargs)


def save_model(network: nn.Module, config: dict[str, Any], folder: Path) -> None:
    """Write the two files that `load_model` reads."""
    weights = {name: t.cpu().contiguous().clone() for name, t in network.state_dict().items()}
    # Not `save_file`, whose files only their owner can read.
    (folder / "model.safetensors").write_bytes(safetensors.save(weights))
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")


def largest_side(models: Sequence[nn.Module], shape: Sequence[int]) -> int:
    """Of images of `shape`, (H, W), or of what the models resize them to."""
    return max(*shape, *(side for model in models for side in getattr(model, "size", ())))


def probabilities(models: Sequence[nn.Module], images: Tensor) -> Tensor:
    """The models' mean class probabilities, (N, classes), with a gradient if `images` need one."""
    with torch.set_grad_enabled(torch.is_grad_enabled() and images.requires_grad):
        return torch.stack([model(images).softmax(1) for model in models]).mean(0)
