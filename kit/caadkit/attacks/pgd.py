"""Projected gradient descent (Madry et al., 2018): BIM from a random start, with restarts."""

import torch
from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models, crafting


def pgd(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 10, step: float | None = None, restarts: int = 1,
    loss: parts.Loss = parts.cross_entropy,
) -> Tensor:  # fmt: skip
    """An image gets up to `restarts` starts, until it fools every model, and keeps its best.

    By default the steps add up to 2.5 epsilon, so that they can cross the ball.
    """
    if restarts < 1:
        raise ValueError(f"restarts is {restarts}; it counts the starts, and must be at least 1")

    def attempt(images: Tensor, labels: Tensor) -> Tensor:
        return sign_gradient(
            models, images, labels, epsilon, targeted=targeted,
            steps=steps,
            start=parts.random_start,
            loss=loss,
            update=parts.sign_step(parts.step_size(step, epsilon, steps, reach=2.5)),
        )  # fmt: skip

    if restarts == 1:
        return attempt(images, labels)
    with crafting(models, images, labels, epsilon) as (ensemble, images, labels), torch.no_grad():
        best, best_lead = images.clone(), images.new_full((len(images),), -torch.inf)
        for _ in range(restarts):
            (rows,) = (best_lead <= 0).nonzero(as_tuple=True)
            if not len(rows):
                break
            found = attempt(images[rows], labels[rows])
            lead = parts.least_lead([model(found) for model in ensemble], labels[rows], targeted)
            better = lead > best_lead[rows]
            best[rows[better]], best_lead[rows[better]] = found[better], lead[better].to(best)
    return best
