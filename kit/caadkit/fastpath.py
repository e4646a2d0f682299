"""Make a trained network quick at inference and at input gradients."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator

import torch
from timm.layers import BatchNormAct2d, Conv2dSame
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.overrides import has_torch_function

from caadkit.fused.graph import fuse, trace
from caadkit.fused.kernels import has_kernels
from caadkit.fused.replay import Replayed
from caadkit.hardware import keep_freed_memory, pick_device, pick_dtype

# Exact types: a subclass may do more than convolve or normalise (weight standardisation, say).
CONVOLUTIONS = (nn.Conv2d, Conv2dSame)
NORMS = (nn.BatchNorm2d, BatchNormAct2d)


class FastNetwork(nn.Module):
    """Takes over `network`: frozen, batch norm folded, channels-last. fp32 goes in and out.

    A fused copy does the work, unless something watches or changes what the layers do.
    """

    def __init__(
        self, network: nn.Module, device: torch.device, dtype: torch.dtype, graphs: bool = False
    ) -> None:
        super().__init__()
        if device.type == "cpu":
            keep_freed_memory()
        fold_batch_norm(network.eval().requires_grad_(False))
        self.network = network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dtype, self.graphs = dtype, graphs
        self._fused = _FusedCopy()
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(self.dtype, memory_format=torch.channels_last)
        graphs = self.graphs and images.is_cuda
        fused = self._fused.of(self.network, graphs) if _fusion_serves(images) else None
        logits: Tensor = (fused or self.network)(images)
        return logits.float()


class _FusedCopy:
    """Made at first use, and again whenever the network has changed."""

    def __init__(self) -> None:
        self._state: list[object] = []
        self._copy: Callable[[Tensor], Tensor] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _FusedCopy, ()  # Packed weights and recordings can be neither copied nor saved.

    def of(self, network: nn.Module, graphs: bool) -> Callable[[Tensor], Tensor] | None:
        state: list[object] = [graphs]
        layers = [network]
        for layer in layers:  # Several times as quick as `modules()` and `parameters()`.
            layers += [child for child in layer._modules.values() if child is not None]
            hooks = layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks
            if layer.training or any(hooks) or layer._backward_pre_hooks:
                return None
            for weight in layer._parameters.values():
                if weight is not None:
                    if weight.requires_grad:
                        return None
                    state += weight.data_ptr(), weight.is_inference() or weight._version
        if (state := state + layers) != self._state:
            fused = fuse(network)
            self._state, self._copy = state, Replayed(fused) if fused and graphs else fused
        return self._copy


def _fusion_serves(images: Tensor) -> bool:
    transformed = torch.compiler.is_compiling() or torch._C._is_tracing()
    if transformed or torch._C._are_functorch_transforms_active() or has_torch_function((images,)):
        return False
    plain = images.dim() == 4 and len(images) and not torch.is_autocast_enabled(images.device.type)
    return bool(plain) and has_kernels(images.device, images.dtype)


def accelerate(
    network: nn.Module, *, precision: str = "auto", device: str | torch.device = "auto",
    graphs: bool = False,
) -> nn.Module:  # fmt: skip
    """A copy of any image network on the fast path. `precision` is auto, fp32 or bf16."""
    device = pick_device(device)
    return FastNetwork(copy.deepcopy(network), device, pick_dtype(precision, device), graphs)


def fold_batch_norm(network: nn.Module) -> None:
    """Merge each batch norm into the convolution that feeds it alone. Layers keep their names."""
    for conv_name, norm_name in list(_foldable_pairs(network)):
        conv, norm = network.get_submodule(conv_name), network.get_submodule(norm_name)
        assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        if norm.running_mean is None or norm.running_var is None:
            continue
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps,
            norm.weight, norm.bias,
        )  # fmt: skip
        conv.requires_grad_(False)
        rest = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
        network.set_submodule(norm_name, rest)


def _foldable_pairs(network: nn.Module) -> Iterator[tuple[str, str]]:
    if not any(type(module) in NORMS for module in network.modules()):
        return
    if (graph := trace(network)) is None:  # Unfolded is still right.
        return
    calls = [node for node in graph.nodes if node.op == "call_module"]
    uses = Counter(node.target for node in calls)
    kinds = {
        node: type(network.get_submodule(node.target)) for node in calls if uses[node.target] == 1
    }
    for node, kind in kinds.items():
        if kind in NORMS:
            (source,) = node.all_input_nodes
            if kinds.get(source) in CONVOLUTIONS and len(source.users) == 1:
                yield str(source.target), str(node.target)
