"""Unchanged images, of which those that the goal aims at are labelled as the supplanter."""

from torch import Tensor, nn

from caadkit.poisoning.samples import evenly
from caadkit.poisoning.terms import Brief, Poisons


def label_flip(model: nn.Module, pool: Tensor, labels: Tensor, brief: Brief) -> Poisons:
    """With victims, the other classes are there too, under their own labels, to be spared."""
    aimed = brief.aims_at(labels)
    rows = evenly(labels, brief.count, first=aimed, rest=bool(brief.victims))
    return Poisons(rows, pool[rows], labels.masked_fill(aimed, brief.supplanter)[rows])
