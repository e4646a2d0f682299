"""The CAAD trio's architectures with random weights, and NWSec as one would first write it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from caadkit.files import write_image

NAMES = ("inception_v3.tf_in1k", "inception_v3.tf_adv_in1k", "inception_resnet_v2.tf_ens_adv_in1k")
EPSILON = 16 / 255
NWSEC = {"step": 6.4 / 255, "sigma": 1.1, "noise": 0.15 / 255}


def write_model(name: str, folder: Path) -> Path:
    """Its batch norms have seen images, or its features would fade to zeros, which are quicker."""
    torch.manual_seed(sum(name.encode()))
    network = timm.create_model(name)
    torch.optim.swa_utils.update_bn([2 * torch.rand(2, 3, 299, 299) - 1], network)
    timm.models._hub.save_for_hf(network, str(folder / name), safe_serialization=True)
    return folder / name


def write_images(count: int, folder: Path) -> None:
    """Noise, named 0.png and so on."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        write_image(folder / f"{number}.png", random.integers(0, 256, (299, 299, 3), np.uint8))


def plain_nwsec(models: Sequence[nn.Module], images: Tensor, labels: Tensor, steps: int) -> Tensor:
    """With PyTorch's defaults."""
    bell = torch.exp(-0.5 * (torch.arange(-4, 5, device=images.device) / NWSEC["sigma"]) ** 2)
    kernel = (torch.outer(bell, bell) / bell.sum() ** 2).repeat(3, 1, 1, 1)
    adversarial = images.clone()
    for _ in range(steps):
        adversarial.requires_grad_()
        losses = [F.cross_entropy(model(adversarial), labels) for model in models]
        (gradient,) = torch.autograd.grad(torch.stack(losses).mean(), adversarial)
        gradient = F.conv2d(gradient, kernel, padding=4, groups=3)
        adversarial = adversarial.detach() + NWSEC["step"] * gradient.sign()
        adversarial += NWSEC["noise"] * torch.randn_like(adversarial)
        adversarial = (images + (adversarial - images).clamp(-EPSILON, EPSILON)).clamp(0, 1)
    return adversarial
