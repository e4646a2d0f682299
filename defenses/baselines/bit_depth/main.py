"""Feature squeezing (Xu et al., 2018): with fewer levels, small changes round away."""

from torch import Tensor, nn

from caadkit import transforms
from caadkit.entry import run_defense
from caadkit.models import probabilities


def bit_depth(models: list[nn.Module], images: Tensor, *, bits: int) -> Tensor:
    return probabilities(models, transforms.bit_depth(images, bits))


if __name__ == "__main__":
    run_defense(bit_depth)
