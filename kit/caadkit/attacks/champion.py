"""Our own attack, made for the most transfer per second.

It spends its time on many cheap gradients: each from one small random view, through a softened
backward pass. They shape a coarse pattern, which is enlarged to the image's size at the end.
"""

import math
import time
from itertools import count
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from caadkit import hardware, parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models, crafting
from caadkit.deadline import countdown
from caadkit.surrogate import Surrogate, scaled


class Recipe(NamedTuple):
    canvas: float  # The pattern's size, as a share of the size that the models were made for.
    scales: tuple[float, ...]  # The views' sizes, likewise.
    area: tuple[float, float]  # How much of the image a view covers.
    shown: float  # How much of the pattern the models see, so that they are never quite fooled.
    grey: float  # The added weight of brightness in the gradient. JPEG keeps it better than hue.
    sharpness: float  # Of the sigmoid that stands for a late ReLU's derivative.
    branch: float  # The weight of residual branches in the gradient.
    decay: float
    step: tuple[float, float]  # The first and the last, as shares of epsilon.


def recipe_for(targeted: bool) -> Recipe:
    if targeted:
        return Recipe(0.9, (0.786,), (0.45, 1.1), 0.8, 0.5, 6, 0.55, 0.9, (0.3, 0.08))
    return Recipe(0.714, (0.572, 0.714), (0.75, 1.2), 0.5, 1.0, 4, 0.6, 1.0, (0.25, 0.25))


def champion(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int | None = None, seconds_per_image: float | None = None,
) -> Tensor:  # fmt: skip
    """It stops at `steps` or `seconds_per_image`, whichever is first; with neither, at 50 steps."""
    seconds = math.inf if seconds_per_image is None else seconds_per_image
    if images.dim() != 4 or seconds < 0 or (steps is not None and steps < 1):
        raise ValueError(
            "champion needs (N, C, H, W) images, at least one step and no negative time; got "
            f"{tuple(images.shape)}, steps={steps} and seconds_per_image={seconds_per_image}"
        )
    end, plan = time.time() + seconds * len(images), recipe_for(targeted)
    steps = 50 if steps is None and seconds == math.inf else steps
    taken = count()

    def update(iterate: Tensor, direction: Tensor, steps_left: int) -> Tensor:
        done, (first, last) = next(taken), plan.step
        share = first + (last - first) * done / (done + steps_left + 1)
        size = epsilon * max(share, 1 / (done + steps_left + 1))
        return parts.sign_step(size)(iterate, direction, steps_left)

    with crafting(models, images, labels, epsilon) as (ensemble, images, labels):
        surrogates = [
            Surrogate(model, images[:1], plan.scales, plan.area, plan.sharpness, plan.branch)
            for model in ensemble
        ]
        size = max(scaled(s.native, plan.canvas if s.photograph else 1) for s in surrogates)
        coarse = size[0] < images.shape[2] and size[1] < images.shape[3]
        canvas = F.interpolate(images, size, mode="bilinear", antialias=True) if coarse else images
        canvas = canvas.contiguous()
        found = sign_gradient(
            surrogates, canvas, labels, epsilon, targeted=targeted,
            steps=countdown(end, steps, lambda: hardware.wait_for(images.device)),
            transform=lambda iterate: torch.lerp(canvas, iterate, plan.shown),
            loss=parts.logit,
            gradient_filter=lambda slope: slope + plan.grey * slope.mean(1, keepdim=True),
            decay=plan.decay,
            update=update,
        )  # fmt: skip
        if coarse:  # Enlarging blurs the pattern. Doubled, nearly all of it reaches epsilon again.
            found = images + 2 * F.interpolate(found - canvas, images.shape[2:], mode="bicubic")
        return parts.linf_ball(images, epsilon)(found)
