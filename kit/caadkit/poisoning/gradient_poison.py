"""Flipped labels, on images that are moved to raise the update's loss directly."""

from torch import Tensor, nn

from caadkit import parts
from caadkit.poisoning.label_flip import label_flip
from caadkit.poisoning.samples import raise_loss
from caadkit.poisoning.terms import Brief, Poisons


def gradient_poison(
    model: nn.Module, pool: Tensor, labels: Tensor, brief: Brief, *, steps: int = 10,
    step: float | None = None,
) -> Poisons:  # fmt: skip
    """The loss is the cross-entropy of the label that each poison is given."""
    rows, images, given = label_flip(model, pool, labels, brief)
    images = raise_loss(model, images, given, parts.cross_entropy, brief.epsilon, steps, step)
    return Poisons(rows, images, given)
