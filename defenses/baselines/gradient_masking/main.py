"""A negative control. It answers as `classifier` does, and only looks robust to naive attacks."""

import torch
from torch import Tensor, nn

from caadkit import transforms
from caadkit.entry import run_defense
from caadkit.models import probabilities


def gradient_masking(models: list[nn.Module], images: Tensor, *, share: float) -> Tensor:
    return probabilities(models, transforms.drop_gradient(images, share, torch.initial_seed()))


if __name__ == "__main__":
    run_defense(gradient_masking)
