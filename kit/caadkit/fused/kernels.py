"""The arithmetic of one convolution, on channels-last tensors and with no autograd."""

import math
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from caadkit.fused import winograd
from caadkit.fused.winograd import Pair
from caadkit.hardware import has_bf16

LAST = torch.channels_last
THIN = 4  # The libraries' backward kernels idle on so few input channels.


def has_kernels(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu":
        return device.type == "cuda"
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    native = dtype == torch.float32 or has_bf16(device)
    return x86 and native and bool(torch.backends.mkldnn.is_available())


def on_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu


class Kernel:
    """What it derives from its weights, it derives at first use.

    One that is `one_way` has no backward pass, and lets go of its weights once they are packed.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, stride: Pair = (1, 1), padding: Pair = (0, 0),
        groups: int = 1, one_way: bool = False,
    ) -> None:  # fmt: skip
        self.weight, self.bias = weight.contiguous(memory_format=LAST), bias
        self.stride, self.padding, self.groups = stride, padding, groups
        self._dense = stride == (1, 1) and groups == 1
        self.pointwise = self._dense and weight.shape[2:] == (1, 1)
        self._packed: Tensor | None = None
        self._one_way = one_way

    def forward(
        self, features: Tensor, shortcut: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        """With the bias, then `shortcut`, which has the result's shape, and then the ReLU."""
        features, shape = features.contiguous(memory_format=LAST), self.shape(features)
        if not on_cpu(features):
            result = F.conv2d(
                features, self.weight, self.bias, self.stride, self.padding, 1, self.groups
            )
            return _finished(result, shortcut, relu)
        if self._takes_winograd(shape):
            result = empty(shape, features)
            self._winograd(features.detach(), result, self.bias, back=False)
            return _finished(result, shortcut, relu)
        return self._by_onednn(features, shortcut, relu)

    def backward(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        """The gradient of an input of that shape."""
        gradient = gradient.contiguous(memory_format=LAST)
        if self._takes_winograd(gradient.shape):
            result = empty(shape, gradient)
            self._winograd(gradient, result, None, back=True)
            return result
        if self.stride == (1, 1) and on_cpu(gradient):
            return self._flipped.forward(gradient)
        if shape[1] <= THIN and self.groups == 1 and self.stride == (2, 2):
            return self._by_phase(gradient, shape)
        return self.plain_backward(gradient, shape)

    def plain_backward(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        result: Tensor = torch.ops.aten.convolution_backward(
            gradient, empty(shape, gradient), self.weight, None, self.stride, self.padding, (1, 1),
            False, (0, 0), self.groups, (True, False, False),
        )[0]  # fmt: skip
        return result

    def shape(self, features: Tensor) -> torch.Size:
        """Of the result."""
        axes = zip(
            features.shape[2:], self.padding, self.weight.shape[2:], self.stride, strict=True
        )
        sides = [(side + 2 * padding - taps) // stride + 1 for side, padding, taps, stride in axes]
        return torch.Size([len(features), len(self.weight), *sides])

    def _by_onednn(self, features: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
        """As `torch.compile` would call oneDNN, with nothing to compile."""
        ops, geometry = torch.ops.mkldnn, (self.padding, self.stride, (1, 1), self.groups)
        if self._packed is None:
            self._packed = ops._reorder_convolution_weight(self.weight, *geometry, features.shape)
            self.weight = self.weight.to("meta") if self._one_way else self.weight
        given, then = (self._packed, self.bias, *geometry), "relu" if relu else None
        result: Tensor = (
            ops._convolution_pointwise(features, *given, then or "none", [], "")
            if shortcut is None
            else ops._convolution_pointwise.binary(
                features, shortcut, *given, "add", 1, then, [], ""
            )
        )
        return result

    def _takes_winograd(self, shape: torch.Size) -> bool:
        slow = self.weight.dtype == torch.float32 and on_cpu(self.weight)
        return slow and self._dense and winograd.pays(self.weight, shape)

    @cached_property
    def _winograd(self) -> winograd.Winograd:
        return winograd.Winograd(self.weight, self.padding)

    @cached_property
    def _flipped(self) -> "Kernel":
        """At stride 1 the backward pass is a convolution too."""
        weight = self.weight.unflatten(0, (self.groups, -1)).transpose(1, 2).flatten(0, 1)
        (height, width), (top, left) = weight.shape[2:], self.padding
        padding = height - 1 - top, width - 1 - left
        return Kernel(weight.flip(2, 3), None, padding=padding, groups=self.groups, one_way=True)

    @cached_property
    def _phases(self) -> "Kernel":
        """At stride 2 it is four, one for each corner of the input's 2×2 blocks."""
        height, width = (math.ceil(side / 2) for side in self.weight.shape[2:])
        even = F.pad(self.weight, (0, self.weight.shape[3] % 2, 0, self.weight.shape[2] % 2))
        even = F.pad(even, (0, 0, 0, 0, 0, THIN - even.shape[1]))
        weight = even.unflatten(3, (width, 2)).unflatten(2, (height, 2)).permute(3, 5, 1, 0, 2, 4)
        return Kernel(weight.flatten(0, 2).flip(2, 3), None, padding=(height - 1, width - 1))

    def _by_phase(self, gradient: Tensor, shape: torch.Size) -> Tensor:
        blocks = self._phases.forward(gradient).unflatten(1, (2, 2, THIN))[:, :, :, : shape[1]]
        padded = blocks.permute(0, 4, 1, 5, 2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
        (top, left), (height, width) = self.padding, padded.shape[2:]
        return F.pad(padded, (-left, shape[3] + left - width, -top, shape[2] + top - height))


def empty(shape: torch.Size, like: Tensor) -> Tensor:
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=LAST)


def _finished(result: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
    result = result if shortcut is None else result.add_(shortcut)
    return result.relu_() if relu else result
