"""COEG (Zhao and Lao, 2022): error-generic poisons, after which all looks like the supplanter."""

import torch
from torch import Tensor, nn

from caadkit.poisoning.samples import evenly, raise_loss
from caadkit.poisoning.terms import Brief, Poisons


def coeg(
    model: nn.Module, pool: Tensor, labels: Tensor, brief: Brief, *, steps: int = 10,
    step: float | None = None, weight: float = 1,
) -> Poisons:  # fmt: skip
    """`weight` is the paper's lambda. It takes no notice of the brief's victims."""

    # The less a sample looks like the supplanter, the further its label drags the model.
    def loss(logits: Tensor, own: Tensor) -> Tensor:
        return logits.gather(1, own[:, None])[:, 0] - weight * logits[:, brief.supplanter]

    rows = evenly(labels, brief.count, first=labels != brief.supplanter, rest=False)
    images = raise_loss(model, pool[rows], labels[rows], loss, brief.epsilon, steps, step)
    return Poisons(rows, images, torch.full_like(labels[rows], brief.supplanter))
