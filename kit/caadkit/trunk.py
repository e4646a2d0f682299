"""The small network's convolutions, with an input gradient that skips the zeros.

The max-pool passes one gradient in four, and a trained ReLU about one in ten of those. On a CPU,
the usual backward pass spends a third of an attack's time multiplying the rest.
"""

from functools import lru_cache
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Trunk(nn.Module):
    """Two 3×3 convolutions, each with a ReLU, and a 2×2 max-pool. `second` is a power of 2."""

    def __init__(self, channels: int, first: int, second: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(channels, first, 3), nn.Conv2d(first, second, 3)

    def forward(self, images: Tensor) -> Tensor:
        if self._is_attacked_on_a_cpu(images):
            pooled: Tensor = _InputGradient.apply(images, self)
            return pooled
        return self.stages(images)[1]

    def _is_attacked_on_a_cpu(self, images: Tensor) -> bool:
        """And plainly so: a hook on a layer would want a gradient that is never formed."""
        return (
            torch.is_grad_enabled()
            and not any(weight.requires_grad for weight in self.parameters())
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


class _InputGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, trunk: Trunk) -> Tensor:
        hidden, pooled, places = trunk.stages(images)
        ctx.save_for_backward(trunk.first.weight, trunk.second.weight, hidden, pooled, places)
        return pooled

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        first, second, hidden, pooled, places = ctx.saved_tensors
        gradient = _spread(gradient, second, pooled, places)
        gradient = torch.ops.aten.threshold_backward(gradient, hidden, 0)
        # oneDNN's kernel idles on so few channels: one product and nine shifted sums are quicker.
        count, channels, height, width = gradient.shape
        taps = first.flatten(1).T @ gradient.permute(0, 2, 3, 1).reshape(-1, channels).T
        taps = taps.view(-1, 3, 3, count, height, width)
        result = taps.new_zeros(len(taps), count, height + 2, width + 2)
        for y, x in product(range(3), repeat=2):
            result[:, :, y : y + height, x : x + width] += taps[:, y, x]
        return result.transpose(0, 1), None


def _spread(gradient: Tensor, weight: Tensor, pooled: Tensor, places: Tensor) -> Tensor:
    """Each active unit adds its filter, times its gradient, to the 4×4 patch under its window."""
    count, channels, height, width = pooled.shape
    gradient, pooled, places = (t.permute(0, 2, 3, 1).flatten() for t in (gradient, pooled, places))
    active = torch.from_numpy((pooled > 0).numpy().nonzero()[0])  # Quicker than PyTorch's.
    corners, windows, pieces, starts = _layout(count, channels, height, width)
    # A row for each filter at each corner of the window: a patch, from top left to bottom right.
    shifted = [F.pad(weight, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)]
    filters = torch.cat(shifted).permute(0, 2, 3, 1).flatten(1)
    rows = corners.index_select(0, places.index_select(0, active))
    patches = F.embedding_bag(
        rows + (active & channels - 1), filters, torch.searchsorted(active, windows),
        mode="sum", per_sample_weights=gradient.index_select(0, active),
    )  # fmt: skip
    summed = F.embedding_bag(pieces, patches.view(-1, 2 * weight.shape[1]), starts, mode="sum")
    return summed.view(count, 2 * height + 2, 2 * width + 2, -1).permute(0, 3, 1, 2)


@lru_cache(4)
def _layout(count: int, channels: int, height: int, width: int) -> tuple[Tensor, ...]:
    """Indices that depend on the shape alone.

    Patches overlap. They are cut into pieces of 1×2 positions, and each piece of the result is the
    sum of up to four of those, which `pieces` lists from its entry in `starts`.
    """
    place = torch.arange(4 * height * width)
    corners = (place // (2 * width) % 2 * 2 + place % 2) * channels
    windows = torch.arange(count * height * width) * channels
    image, i, j, y, x = torch.meshgrid(
        *map(torch.arange, (count, height, width, 4, 2)), indexing="ij"
    )
    goals = ((image * (2 * height + 2) + 2 * i + y) * (width + 1) + j + x).flatten()
    sizes = goals.bincount()
    return corners, windows, goals.argsort(stable=True), sizes.cumsum(0) - sizes
