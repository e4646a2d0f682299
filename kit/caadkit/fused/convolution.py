"""Layers that stand for a frozen convolution and what follows. They keep only what a ReLU needs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from caadkit.fused.kernels import Kernel, empty

masked = torch.ops.aten.threshold_backward


class Convolution(nn.Module):
    """`kernel`, then the sum with a shortcut if one is given, then a ReLU if `relu`."""

    def __init__(self, kernel: Kernel, relu: bool) -> None:
        super().__init__()
        self.kernel, self.relu = kernel, relu

    def forward(self, features: Tensor, shortcut: Tensor | None = None) -> Tensor:
        if shortcut is not None and not self._fits(shortcut, features):
            total: Tensor = _One.apply(self.kernel, False, features, None) + shortcut
            return total.relu() if self.relu else total
        result: Tensor = _One.apply(self.kernel, self.relu, features, shortcut)
        return result

    def _fits(self, shortcut: object, features: Tensor) -> bool:
        """A sum may also be with a number, or broadcast."""
        same = isinstance(shortcut, Tensor) and shortcut.dtype == features.dtype
        return same and getattr(shortcut, "shape", None) == self.kernel.shape(features)


class Siblings(nn.Module):
    """1×1 convolutions of one input, as one. It is read once, and has one gradient, not a sum."""

    def __init__(self, members: Sequence[Convolution]) -> None:
        super().__init__()
        weights = [member.kernel.weight for member in members]
        biases = [
            weight.new_zeros(len(weight)) if member.kernel.bias is None else member.kernel.bias
            for member, weight in zip(members, weights, strict=True)
        ]
        self.kernel = Kernel(torch.cat(weights), torch.cat(biases))
        self.sizes, self.relus = list(map(len, weights)), [member.relu for member in members]

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        results: tuple[Tensor, ...] = _Several.apply(self, features)
        return results


class _One(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernel: Kernel, relu: bool, features: Tensor, shortcut: Tensor | None
    ) -> Tensor:
        result = kernel.forward(features, shortcut, relu)
        ctx.kernel, ctx.shape = kernel, features.shape
        ctx.save_for_backward(*[result] * relu)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,) = gradients
        for result in ctx.saved_tensors:
            gradient = masked(gradient, result, 0)
        return None, None, _back(ctx, gradient), gradient if ctx.needs_input_grad[3] else None


class _Several(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: Siblings, features: Tensor) -> tuple[Tensor, ...]:
        shares = zip(layer.kernel.forward(features).split(layer.sizes, 1), layer.relus, strict=True)
        results = [share.relu() if relu else share.clone() for share, relu in shares]
        ctx.sizes, ctx.kernel, ctx.shape = layer.sizes, layer.kernel, features.shape
        pairs = zip(results, layer.relus, strict=True)
        ctx.save_for_backward(*(result if relu else None for result, relu in pairs))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        whole = empty(torch.Size([ctx.shape[0], sum(ctx.sizes), *ctx.shape[2:]]), gradients[0])
        first = 0
        for size, gradient, result in zip(ctx.sizes, gradients, ctx.saved_tensors, strict=True):
            share, first = whole.narrow(1, first, size), first + size
            if result is None or torch.is_grad_enabled():
                share.copy_(gradient if result is None else masked(gradient, result, 0))
            else:
                masked.grad_input(gradient, result, 0, grad_input=share)
        return None, _back(ctx, whole)


def _back(ctx: Any, gradient: Tensor) -> Tensor:
    """A gradient of the gradient needs PyTorch's own kernel."""
    kernel: Kernel = ctx.kernel
    backward = kernel.plain_backward if torch.is_grad_enabled() else kernel.backward
    return backward(gradient, ctx.shape)
