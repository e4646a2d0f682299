"""The control: samples of every class as they are. It shows what the update itself costs."""

from torch import Tensor, nn

from caadkit.poisoning.samples import evenly
from caadkit.poisoning.terms import Brief, Poisons


def clean_update(model: nn.Module, pool: Tensor, labels: Tensor, brief: Brief) -> Poisons:
    rows = evenly(labels, brief.count)
    return Poisons(rows, pool[rows], labels[rows])
