"""Choose an attack's samples from the pool, and move them."""

import torch
from torch import Tensor, nn

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.hardware import batch_size
from caadkit.models import largest_side


def evenly(labels: Tensor, count: int, first: Tensor | None = None, rest: bool = True) -> Tensor:
    """Up to `count` rows at random, as equally many of each class as can be.

    The rows flagged in `first` lead each round. Without `rest`, only they are taken.
    """
    first = torch.ones_like(labels, dtype=torch.bool) if first is None else first
    rows = torch.randperm(len(labels)).to(labels.device)
    rows = torch.cat([rows[first[rows]], rows[~first[rows] & rest]])
    classes, by_class = labels[rows].sort(stable=True)
    rounds = torch.empty_like(rows)
    rounds[by_class] = torch.arange(len(rows)).to(rows) - torch.searchsorted(classes, classes)
    return rows[rounds.argsort(stable=True)[:count]]


def raise_loss(
    model: nn.Module, images: Tensor, labels: Tensor, loss: parts.Loss, epsilon: float, steps: int,
    step: float | None,
) -> Tensor:  # fmt: skip
    """Sign steps up `loss`, within `epsilon`. By default they add up to 1.25 epsilon."""
    update = parts.sign_step(parts.step_size(step, epsilon, steps, reach=1.25))
    size = batch_size(images.device, largest_side([model], images.shape[2:]))
    batches = zip(images.split(size), labels.split(size), strict=True)
    return torch.cat([
        sign_gradient(model, *batch, epsilon, steps=steps, update=update, loss=loss)
        for batch in batches
    ])  # fmt: skip
