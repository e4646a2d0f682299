"""The parts of the sign-gradient loop. Images are (N, C, H, W), and sizes are in [0, 1] units."""

import math
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

TensorMap = Callable[[Tensor], Tensor]
Start = Callable[[Tensor, float], Tensor]
"""(clean images, epsilon) -> the first iterate."""
Loss = Callable[[Tensor, Tensor], Tensor]
"""(logits, labels) -> one value per image, low where the model believes the label."""
Update = Callable[[Tensor, Tensor, int], Tensor]
"""(iterate, direction of ascent, steps left after this one) -> the next iterate."""
Projection = Callable[[Tensor, float], TensorMap]
"""(clean images, epsilon) -> a function that brings an iterate back within bounds."""


def unchanged(tensor: Tensor) -> Tensor:
    return tensor


def clean_start(images: Tensor, epsilon: float) -> Tensor:
    return images


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits, labels, reduction="none")


def log_odds(logits: Tensor, labels: Tensor) -> Tensor:
    """The log-odds against `labels`, which may be several classes per image: (N,) or (N, k).

    Unlike cross-entropy's, its gradient does not fade where a model is sure of the label, so no
    member of an ensemble is drowned out by the others.
    """
    labels = labels.view(len(logits), -1)
    others = logits.scatter(1, labels, -math.inf)
    return others.logsumexp(1) - logits.gather(1, labels).logsumexp(1)


def gaussian_blur(sigma: float) -> TensorMap:
    """A gradient filter: a 2-D Gaussian of deviation `sigma` pixels, cut off at 3 sigma."""
    if sigma < 0:
        raise ValueError(f"sigma is {sigma}; it cannot be negative")
    if sigma == 0:
        return unchanged
    radius = math.ceil(3 * sigma)

    @cache
    def kernel(channels: int, device: torch.device, dtype: torch.dtype) -> Tensor:
        offsets = torch.arange(-radius, radius + 1, device=device, dtype=dtype)
        return (-0.5 * (offsets / sigma) ** 2).softmax(0).repeat(channels, 1, 1, 1)

    def blur(gradient: Tensor) -> Tensor:
        channels = gradient.shape[1]
        row = kernel(channels, gradient.device, gradient.dtype)
        gradient = F.conv2d(gradient, row, padding=(0, radius), groups=channels)
        return F.conv2d(gradient, row.transpose(2, 3), padding=(radius, 0), groups=channels)

    return blur


def sign_step(size: float) -> Update:
    def update(images: Tensor, direction: Tensor, steps_left: int) -> Tensor:
        return images.add(direction.sign(), alpha=size)

    return update


def with_noise(update: Update, deviation: float) -> Update:
    """`update`, then Gaussian noise. The last step gets none, since no later step can use it."""

    def noisy(images: Tensor, direction: Tensor, steps_left: int) -> Tensor:
        images = update(images, direction, steps_left)
        if steps_left == 0 or deviation == 0:
            return images
        # Drawn in memory order: `randn_like` is ten times slower on a channels-last CPU tensor.
        noise = torch.randn_like(images.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return images.add(noise, alpha=deviation)

    return noisy


def linf_ball(images: Tensor, epsilon: float) -> TensorMap:
    """The projection onto valid pixels within `epsilon` of `images`."""
    low, high = (images - epsilon).clamp_(min=0), (images + epsilon).clamp_(max=1)
    return lambda iterate: iterate.clamp(low, high)
