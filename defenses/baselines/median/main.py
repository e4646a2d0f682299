"""Feature squeezing (Xu et al., 2018): a median filter removes changes to single pixels."""

from torch import Tensor, nn

from caadkit import transforms
from caadkit.entry import run_defense
from caadkit.models import probabilities


def median(models: list[nn.Module], images: Tensor, *, size: int) -> Tensor:
    return probabilities(models, transforms.median(images, size))


if __name__ == "__main__":
    run_defense(median)
