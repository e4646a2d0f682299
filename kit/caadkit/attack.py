"""The one sign-gradient loop. The attacks differ only in the parts that they give it."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from caadkit import parts
from caadkit.crafting import Models, crafting, per_image


def sign_gradient(
    models: Models,
    images: Tensor,
    labels: Tensor,
    epsilon: float,
    *,
    steps: int | Iterable[int],
    update: parts.Update,
    targeted: bool = False,
    weights: Sequence[float] | None = None,
    start: parts.Start = parts.clean_start,
    transform: parts.TensorMap = parts.unchanged,
    loss: parts.Loss = parts.cross_entropy,
    gradient_filter: parts.TensorMap = parts.unchanged,
    decay: float = 0,
    lookahead: float = 0,
    projection: parts.Projection = parts.linf_ball,
) -> Tensor:
    """Move `images` away from `labels`, or toward them if `targeted`, on the models' mean loss.

    `images` are (N, C, H, W) in [0, 1], `epsilon` is in the same units, and `labels` are (N,)
    classes counted from 0. The models and tensors are left as they were.

    `steps` is a number, or yields before each step how many will follow it. With a `decay`, the
    update follows a momentum: the sum of the filtered gradients, each divided by its mean absolute
    value and shrunk by `decay` at each step. The gradient is taken `lookahead` × momentum ahead.
    """
    if isinstance(steps, int):
        if steps < 1:
            raise ValueError(f"steps is {steps}; an attack needs at least one step")
        steps = reversed(range(steps))
    if decay < 0:
        raise ValueError(f"decay is {decay}; it cannot be negative")

    def gradient(model: nn.Module, weight: float, point: Tensor) -> Tensor:
        point = point.detach().requires_grad_()
        # A sum over images, so that no image's gradient depends on the size of its batch.
        objective = (-weight if targeted else weight) * loss(model(transform(point)), labels).sum()
        return torch.autograd.grad(objective, point)[0]

    with crafting(models, images, labels, epsilon) as (ensemble, images, labels):
        members = [
            pair for pair in zip(ensemble, shares(weights, ensemble), strict=True) if pair[1]
        ]
        if not len(images):
            return images
        project = projection(images, epsilon)
        iterate = project(start(images, epsilon))
        momentum = torch.zeros_like(images)
        for steps_left in steps:
            point = iterate.add(momentum, alpha=lookahead) if lookahead else iterate
            # Model by model, so that memory holds only one model's activations.
            direction = gradient(*members[0], point)
            for model, weight in members[1:]:
                direction = direction + gradient(model, weight, point)
            direction = gradient_filter(direction)
            if decay:
                size = per_image(direction.abs().flatten(1).mean(1), direction)
                momentum = (direction / size.where(size > 0, 1)).add_(momentum, alpha=decay)
                direction = momentum
            iterate = project(update(iterate, direction, steps_left))
    return iterate


def shares(weights: Sequence[float] | None, models: Sequence[nn.Module]) -> list[float]:
    """`weights` scaled to add up to 1. By default the models weigh the same."""
    weights = [1] * len(models) if weights is None else weights
    if len(weights) != len(models) or min(weights) < 0 or not sum(weights) > 0:
        raise ValueError(
            f"weights is {weights}; give one for each of the {len(models)} models, "
            "none negative and not all 0"
        )
    return [weight / sum(weights) for weight in weights]
