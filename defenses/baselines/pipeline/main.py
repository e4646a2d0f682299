"""Several input transforms in a row. Random ones are averaged over their draws."""

import torch
from torch import Tensor, nn

from caadkit import transforms
from caadkit.entry import run_defense
from caadkit.models import probabilities


def pipeline(models: list[nn.Module], images: Tensor, *, steps: list[dict[str, int]]) -> Tensor:
    versions = transforms.compose(images, steps, seed=torch.initial_seed())
    return torch.stack([probabilities(models, version) for version in versions]).mean(0)


if __name__ == "__main__":
    run_defense(pipeline)
