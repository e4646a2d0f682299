"""A model as a stand-in for others: seen through random views, with a softer backward pass.

Much of a network's gradient is particular to its own weights. Both changes leave more of what
other networks share, and neither alters the model.
"""

import math
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from caadkit.models import Classifier

Size = tuple[int, int]

SMALLEST_TO_SHRINK = 128  # Smaller images have no detail to spare, and may be digits: no mirroring.
RELUS = (F.relu, torch.relu, Tensor.relu)
LATE = 12  # A layer is late once the image's side has shrunk so many times.


class Surrogate(nn.Module):
    """`model` on a fresh view of each image: a crop of `area`, a little stretched, maybe mirrored.

    The views take turns at `scales` of the size that the model was made for, where it can take
    them. A pass at 0.7 costs half as much, and finds patterns coarse enough to outlast resizing.
    """

    def __init__(
        self, model: nn.Module, example: Tensor, scales: Sequence[float], area: tuple[float, float],
        sharpness: float, branch: float,
    ) -> None:  # fmt: skip
        super().__init__()
        self.model, self.area, self.sharpness, self.branch = model, area, sharpness, branch
        self.native = native = model.size if isinstance(model, Classifier) else example.shape[2:]
        self.photograph = min(native) >= SMALLEST_TO_SHRINK
        sizes = [scaled(native, scale) for scale in scales]
        self.shrinks = self.photograph and self._takes(example, min(sizes))
        self._sizes = cycle(sizes if self.shrinks else [scaled(native, 1)])

    def forward(self, images: Tensor) -> Tensor:
        views = random_views(images, next(self._sizes), self.area, mirror=self.photograph)
        with _SoftBackward(views.shape[-1] / LATE, self.sharpness, self.branch):
            return self._logits(views)

    def _logits(self, images: Tensor) -> Tensor:
        model = self.model
        logits: Tensor = model.unresized(images) if isinstance(model, Classifier) else model(images)
        return logits

    @torch.no_grad()
    def _takes(self, example: Tensor, size: Size) -> bool:
        try:
            self._logits(F.interpolate(example, size))
        except (AssertionError, RuntimeError, ValueError):  # It has a fixed input size.
            return False
        return True


def scaled(size: Sequence[int], scale: float) -> Size:
    return round(scale * size[0]), round(scale * size[1])


def random_views(images: Tensor, size: Size, area: tuple[float, float], mirror: bool) -> Tensor:
    """Each view covers a share of its image within `area`. Past the image's edge it is black."""
    zoom, stretch, side, across, down = torch.rand(5, len(images), device=images.device)
    scale = (area[0] * (area[1] / area[0]) ** zoom).sqrt()
    aspect = (0.15 * (stretch - 0.5)).exp()
    width, height = scale * aspect, scale / aspect
    matrix = images.new_zeros(len(images), 2, 3)
    matrix[:, 0, 0] = width.where(side < 0.5, -width) if mirror else width
    matrix[:, 1, 1] = height
    matrix[:, 0, 2] = (2 * across - 1) * ((1 - width).abs() + 0.03)
    matrix[:, 1, 2] = (2 * down - 1) * ((1 - height).abs() + 0.03)
    grid = F.affine_grid(matrix, [*images.shape[:2], *size], align_corners=False)
    return F.grid_sample(images, grid, align_corners=False)


class _SoftBackward(TorchFunctionMode):
    """Late ReLUs get a sigmoid for a derivative, after BPA (Wang et al., 2023), and the gradient
    of a residual branch is multiplied by `branch`, after SGM (Wu et al., 2020).

    Calls are intercepted, not modules, so that this serves any network without changing it.
    """

    def __init__(self, late_side: float, sharpness: float, branch: float) -> None:
        super().__init__()
        self.late_side, self.sharpness, self.branch = late_side, sharpness, branch

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in RELUS and _traced_map(args[0]) and args[0].shape[-1] <= self.late_side:
            return _SoftRelu.apply(args[0], self.sharpness, kwargs.get("inplace", False))
        # timm, torchvision and transformers all write a ResNet's sum as `branch += shortcut`.
        if func is Tensor.add_ and all(map(_traced_map, args[:2])):
            args[0].register_hook(lambda gradient: self.branch * gradient)
        return func(*args, **kwargs)


def _traced_map(value: object) -> bool:
    return isinstance(value, Tensor) and value.dim() == 4 and value.requires_grad


class _SoftRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, sharpness: float, inplace: bool) -> Tensor:
        # In units of each image's root mean square, since networks differ widely in scale.
        length = torch.linalg.vector_norm(features, dim=(1, 2, 3), keepdim=True)
        slope = sharpness * math.sqrt(features[0].numel()) / length.clamp(min=1e-6)
        ctx.save_for_backward((features * slope).sigmoid_())
        if inplace:
            ctx.mark_dirty(features)
        return F.relu(features, inplace)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0] * ctx.saved_tensors[0], None, None
