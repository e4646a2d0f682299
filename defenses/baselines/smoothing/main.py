"""Randomised smoothing (Cohen et al., 2019), for a model that was trained under the same noise.

No answer scores nothing, so it always answers. `caadkit.smoothing` can abstain and certify.
"""

import torch
from torch import Tensor, nn

from caadkit.entry import run_defense
from caadkit.smoothing import votes


def smoothing(models: list[nn.Module], images: Tensor, *, sigma: float, draws: int) -> Tensor:
    return votes(models, images, sigma / 255, draws, seed=torch.initial_seed()) / draws


if __name__ == "__main__":
    run_defense(smoothing)
