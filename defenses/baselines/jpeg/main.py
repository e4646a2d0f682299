"""JPEG compression (Dziugaite et al., 2016) discards the fine detail that many attacks rely on."""

from torch import Tensor, nn

from caadkit import transforms
from caadkit.entry import run_defense
from caadkit.models import probabilities


def jpeg(models: list[nn.Module], images: Tensor, *, quality: int) -> Tensor:
    return probabilities(models, transforms.jpeg(images, quality))


if __name__ == "__main__":
    run_defense(jpeg)
