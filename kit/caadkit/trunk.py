"""The small network's convolutions, with a backward pass that skips the zeros.

The max-pool passes one gradient in four, and a trained ReLU about one in ten of those. On a CPU,
the usual backward pass spends a third of the time multiplying the rest.
"""

from functools import lru_cache
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

TAPS = list(product(range(3), repeat=2))


class Trunk(nn.Module):
    """Two 3×3 convolutions, each with a ReLU, and a 2×2 max-pool. `second` is a power of 2."""

    def __init__(self, channels: int, first: int, second: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(channels, first, 3), nn.Conv2d(first, second, 3)

    def forward(self, images: Tensor) -> Tensor:
        if self._sparse_serves(images):
            pooled: Tensor = _Sparse.apply(self, images, *self.parameters())
            return pooled
        return self.stages(images)[1]

    def _sparse_serves(self, images: Tensor) -> bool:
        return (
            torch.is_grad_enabled()
            # A hook on a layer would want a gradient that is never formed.
            and not any(layer._forward_hooks for layer in self.children())
            and (images.device.type, images.dtype) == ("cpu", torch.float32)
            and not torch.is_autocast_enabled("cpu")
            and images.shape[2] % 2 == images.shape[3] % 2 == 0 < len(images)
        )

    def stages(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The first ReLU's output, the result, and the places that the pool took it from."""
        hidden = self.first(images).relu_()
        # The second ReLU commutes with the pool, and has a quarter of the work behind it.
        pooled, places = F.max_pool2d(self.second(hidden), 2, return_indices=True)
        return hidden, pooled.relu_(), places


class _Sparse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, trunk: Trunk, images: Tensor, *weights: Tensor) -> Tensor:
        stages = trunk.stages(images)
        ctx.save_for_backward(images, trunk.first.weight, trunk.second.weight, *stages)
        return stages[1]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        images, first, second, hidden, pooled, places = ctx.saved_tensors
        gradient, flat, places = (_by_position(t).flatten() for t in (gradient, pooled, places))
        active = torch.from_numpy((flat > 0).numpy().nonzero()[0])  # Quicker than PyTorch's.
        units = active, places.index_select(0, active), gradient.index_select(0, active)
        of_hidden = _of_hidden(second, pooled.shape, *units)
        of_hidden = torch.ops.aten.threshold_backward(of_hidden, hidden, 0)
        of_images = _of_images(first, of_hidden) if ctx.needs_input_grad[1] else None
        if not any(ctx.needs_input_grad[2:]):
            return None, of_images, None, None, None, None
        of_first = conv2d_weight(images, first.shape, of_hidden), of_hidden.sum((0, 2, 3))
        return None, of_images, *of_first, *_of_second(hidden, pooled.shape, *units)


def _by_position(tensor: Tensor) -> Tensor:
    """A row of channels for each position."""
    return tensor.permute(0, 2, 3, 1).reshape(-1, tensor.shape[1])


def _of_images(weight: Tensor, gradient: Tensor) -> Tensor:
    """oneDNN's kernel idles on so few channels: one product and nine shifted sums are quicker."""
    count, _, height, width = gradient.shape
    taps = (weight.flatten(1).T @ _by_position(gradient).T).view(-1, 3, 3, count, height, width)
    result = taps.new_zeros(len(taps), count, height + 2, width + 2)
    for y, x in TAPS:
        result[:, :, y : y + height, x : x + width] += taps[:, y, x]
    return result.transpose(0, 1)


def _of_hidden(
    weight: Tensor, pooled: torch.Size, active: Tensor, places: Tensor, gradients: Tensor
) -> Tensor:
    """Each active unit adds its filter, times its gradient, to the 4×4 patch under its window."""
    count, channels, height, width = pooled
    corners, windows, pieces, starts = _layout(*pooled)
    # A row for each filter at each corner of the window.
    shifted = [F.pad(weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
    filters = torch.cat(shifted).permute(0, 2, 3, 1).flatten(1)
    rows = corners.index_select(0, places) + (active & channels - 1)
    bags = torch.searchsorted(active, windows)
    patches = F.embedding_bag(rows, filters, bags, mode="sum", per_sample_weights=gradients)
    summed = F.embedding_bag(pieces, patches.view(-1, 2 * weight.shape[1]), starts, mode="sum")
    return summed.view(count, 2 * height + 2, 2 * width + 2, -1).permute(0, 3, 1, 2)


def _of_second(
    hidden: Tensor, pooled: torch.Size, active: Tensor, places: Tensor, gradients: Tensor
) -> tuple[Tensor, Tensor]:
    """A filter's gradient sums what each of its active units saw. Then comes that of the bias."""
    _, channels, height, width = pooled
    channel, across = active & channels - 1, hidden.shape[3]
    order = torch.from_numpy(channel.short().numpy().argsort(kind="stable"))
    image, line = (active.numpy() // (channels * height * width), places.numpy() // (2 * width))
    # The row of each unit's top left input. A line of inputs is 2 longer than a line of places.
    rows = (torch.from_numpy(image * hidden.shape[2] * across + 2 * line) + places)[order]
    sizes = channel.bincount(minlength=channels)
    table, bags, weights = _by_position(hidden), sizes.cumsum(0) - sizes, gradients[order]
    taps = [
        F.embedding_bag(rows, table[y * across + x :], bags, mode="sum", per_sample_weights=weights)
        for y, x in TAPS
    ]
    of_bias = channel.bincount(gradients, channels).to(gradients)
    return torch.stack(taps, 1).view(channels, 3, 3, -1).permute(0, 3, 1, 2), of_bias


@lru_cache(4)
def _layout(count: int, channels: int, height: int, width: int) -> tuple[Tensor, ...]:
    """Indices that depend on the shape alone.

    Patches overlap. They are cut into pieces of 1×2 positions, and each piece of the result is the
    sum of up to four of those, which `pieces` lists from its entry in `starts`.
    """
    place = torch.arange(4 * height * width)
    corners = (place // (2 * width) % 2 * 2 + place % 2) * channels
    windows = torch.arange(count * height * width) * channels
    ranges = map(torch.arange, (count, height, width, 4, 2))
    image, i, j, y, x = torch.meshgrid(*ranges, indexing="ij")
    goals = ((image * (2 * height + 2) + 2 * i + y) * (width + 1) + j + x).flatten()
    sizes = goals.bincount()
    return corners, windows, goals.argsort(stable=True), sizes.cumsum(0) - sizes
