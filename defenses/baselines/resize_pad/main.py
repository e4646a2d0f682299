"""Random resizing and padding (Xie et al., 2018), the second-placed defense of NIPS 2017."""

import torch
from torch import Tensor, nn

from caadkit import transforms
from caadkit.entry import run_defense
from caadkit.models import probabilities


def resize_pad(models: list[nn.Module], images: Tensor, *, draws: int) -> Tensor:
    versions = transforms.resize_pad(images, draws, seed=torch.initial_seed())
    return torch.stack([probabilities(models, version) for version in versions]).mean(0)


if __name__ == "__main__":
    run_defense(resize_pad)
