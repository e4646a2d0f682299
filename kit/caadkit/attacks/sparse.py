"""A sparse attack: change only the k pixels where the loss stands to gain the most."""

import torch
from torch import Tensor

from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def sparse(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    k: int | None = None, steps: int = 10,
) -> Tensor:  # fmt: skip
    """A pixel is all channels of one position, and moves by up to epsilon. By default k is a tenth.

    Each step chooses the pixels anew, by the sum of the gradients so far.
    """
    if images.dim() != 4 or (k is not None and k < 0):
        raise ValueError(f"sparse needs (N, C, H, W) images and a k of 0 or more; k is {k}")
    clean, pixels = images.detach(), images.shape[2] * images.shape[3]
    count = max(1, pixels // 10) if k is None else min(k, pixels)

    def move_the_best_pixels(iterate: Tensor, direction: Tensor, steps_left: int) -> Tensor:
        # Clipped first, so that a saturated pixel shows no gain.
        moved = (clean + epsilon * direction.sign()).clamp(0, 1)
        gain = (direction * (moved - clean)).sum(1).flatten(1)
        chosen = torch.zeros_like(gain).scatter(1, gain.topk(count).indices, 1).bool()
        return moved.where(chosen.view(-1, 1, *clean.shape[2:]), clean)

    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        decay=1,
        update=move_the_best_pixels,
    )  # fmt: skip
