"""COES (Zhao and Lao, 2022): error-specific poisons, which break the victims and spare the rest."""

from functools import partial

from torch import Tensor, nn

from caadkit.poisoning.samples import evenly, raise_loss
from caadkit.poisoning.terms import Brief, Poisons


def coes(
    model: nn.Module, pool: Tensor, labels: Tensor, brief: Brief, *, steps: int = 10,
    step: float | None = None, weight: float = 1, others: float = 0.125,
) -> Poisons:  # fmt: skip
    """The victims' samples are treated as by COEG. The others have their own logit raised.

    They move by the share `others` of epsilon. With all of it, the model is so sure of them that
    they stop holding their classes in place.
    """
    if not 0 <= others <= 1:
        raise ValueError(f"others is {others}; it is a share of epsilon, from 0 to 1")

    def loss(logits: Tensor, own: Tensor, away: float) -> Tensor:
        return logits.gather(1, own[:, None])[:, 0] - away * logits[:, brief.supplanter]

    rows = evenly(labels, brief.count, first=brief.aims_at(labels))
    images, own = pool[rows], labels[rows]
    victims = brief.aims_at(own)
    for group, away, reach in (victims, weight, 1), (~victims, 0, others):
        goal, epsilon = partial(loss, away=away), reach * brief.epsilon
        images[group] = raise_loss(model, images[group], own[group], goal, epsilon, steps, step)
    return Poisons(rows, images, own.masked_fill(victims, brief.supplanter))
