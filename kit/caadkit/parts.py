"""The parts of the sign-gradient loop. Images are (N, C, H, W), and sizes are in [0, 1] units."""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce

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


def random_start(images: Tensor, epsilon: float) -> Tensor:
    """Uniform within `epsilon`."""
    return images + torch.empty_like(images).uniform_(-epsilon, epsilon)


def chain(*maps: TensorMap) -> TensorMap:
    """Several transforms, or several gradient filters, from left to right."""
    return lambda tensor: reduce(lambda result, each: each(result), maps, tensor)


def gaussian_noise(deviation: float) -> TensorMap:
    """A transform: fresh noise before each gradient, none of which stays in the image."""
    if deviation < 0:
        raise ValueError(f"noise has the deviation {deviation}; it cannot be negative")

    def noisy(images: Tensor) -> Tensor:
        # Drawn in memory order: `randn_like` is ten times slower on a channels-last CPU tensor.
        noise = torch.empty_like(images)
        noise.as_strided((noise.numel(),), (1,)).normal_()
        return images.add(noise, alpha=deviation)

    return noisy if deviation else unchanged


def input_diversity(probability: float = 0.7, smallest: float = 0.9) -> TensorMap:
    """A transform (Xie et al., 2019): shrink the batch at random, then pad it with black.

    It happens with `probability`, and leaves from `smallest` to all of each side.
    """
    if not 0 <= probability <= 1 or not 0 < smallest <= 1:
        raise ValueError(
            f"input diversity needs a probability and a share from 0 to 1; got {probability} and "
            f"{smallest}"
        )

    def diverse(images: Tensor) -> Tensor:
        chance, scale, down, across = torch.rand(4).tolist()
        if chance >= probability:
            return images
        height, width = images.shape[2:]
        share = smallest + scale * (1 - smallest)
        rows, columns = math.ceil(share * height), math.ceil(share * width)
        top, left = int(down * (height - rows + 1)), int(across * (width - columns + 1))
        small = F.interpolate(images, (rows, columns), mode="bilinear")
        return F.pad(small, (left, width - columns - left, top, height - rows - top))

    return diverse if probability else unchanged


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


def logit(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean logit, less the label's. It never fades, however sure or fooled the model is."""
    return logits.mean(1) - logits.gather(1, labels.view(len(logits), -1)).logsumexp(1)


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """Carlini and Wagner's loss: the best other logit, less the label's.

    It is above 0 where the model errs. A targeted attack lowers it, and has hit below 0.
    """
    labels = labels.view(len(logits), -1)
    return logits.scatter(1, labels, -math.inf).amax(1) - logits.gather(1, labels).amax(1)


def least_lead(logits: Sequence[Tensor], labels: Tensor, targeted: bool) -> Tensor:
    """By how much the least fooled of several models is fooled; below 0 where it is not."""
    margins = torch.stack([margin(each, labels) for each in logits])
    return (-margins if targeted else margins).amin(0)


def gaussian_blur(sigma: float, radius: int | None = None) -> TensorMap:
    """A gradient filter: a 2-D Gaussian of deviation `sigma` pixels.

    It is cut off at `radius` pixels, or else at 3 sigma.
    """
    if sigma < 0:
        raise ValueError(f"sigma is {sigma}; it cannot be negative")
    if sigma == 0:
        return unchanged
    radius = math.ceil(3 * sigma) if radius is None else radius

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
    if size < 0:
        raise ValueError("the step cannot be negative")

    def update(images: Tensor, direction: Tensor, steps_left: int) -> Tensor:
        return images.add(direction.sign(), alpha=size)

    return update


def shrinking_step(first: float, last: float, steps: int) -> Update:
    """Sign steps that go evenly from `first` to `last` in size, over `steps` steps."""

    def update(images: Tensor, direction: Tensor, steps_left: int) -> Tensor:
        size = last + (first - last) * (steps_left / (steps - 1) if steps > 1 else 1)
        return sign_step(size)(images, direction, steps_left)

    return update


def step_size(step: float | None, epsilon: float, steps: int, reach: float) -> float:
    """`step` if it is given, and else such that all steps add up to `reach` × `epsilon`."""
    return reach * epsilon / max(steps, 1) if step is None else step


def with_noise(update: Update, deviation: float) -> Update:
    """`update`, then Gaussian noise. The last step gets none, since no later step can use it."""

    add_noise = gaussian_noise(deviation)

    def noisy(images: Tensor, direction: Tensor, steps_left: int) -> Tensor:
        images = update(images, direction, steps_left)
        return add_noise(images) if steps_left else images

    return noisy


def linf_ball(images: Tensor, epsilon: float) -> TensorMap:
    """The projection onto valid pixels within `epsilon` of `images`."""
    low, high = (images - epsilon).clamp_(min=0), (images + epsilon).clamp_(max=1)
    return lambda iterate: iterate.clamp(low, high)
