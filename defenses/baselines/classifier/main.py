"""No defense: the model's own answer. Several models answer by their mean probabilities."""

from torch import Tensor, nn

from caadkit.entry import run_defense
from caadkit.models import probabilities


def classifier(models: list[nn.Module], images: Tensor) -> Tensor:
    return probabilities(models, images)


if __name__ == "__main__":
    run_defense(classifier)
