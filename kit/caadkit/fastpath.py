"""Make a trained network quick at inference and at input gradients."""

import copy
from collections import Counter
from collections.abc import Iterator

import torch
from timm.layers import BatchNormAct2d, Conv2dSame
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from caadkit.hardware import pick_device, pick_dtype

# Exact types: a subclass may do more than convolve or normalise (weight standardisation, say).
CONVOLUTIONS = (nn.Conv2d, Conv2dSame)
NORMS = (nn.BatchNorm2d, BatchNormAct2d)


class FastNetwork(nn.Module):
    """Takes over `network`: frozen, batch norm folded, channels-last. fp32 goes in and out."""

    def __init__(self, network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        fold_batch_norm(network.eval().requires_grad_(False))
        self.network = network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dtype = dtype
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(images.to(self.dtype, memory_format=torch.channels_last))
        return logits.float()


def accelerate(
    network: nn.Module, *, precision: str = "auto", device: str | torch.device = "auto"
) -> nn.Module:
    """A copy of any image network on the fast path. `precision` is auto, fp32 or bf16."""
    device = pick_device(device)
    return FastNetwork(copy.deepcopy(network), device, pick_dtype(precision, device))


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


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return type(m) in CONVOLUTIONS + NORMS or super().is_leaf_module(m, module_qualified_name)


def _foldable_pairs(network: nn.Module) -> Iterator[tuple[str, str]]:
    if not any(type(module) in NORMS for module in network.modules()):
        return
    try:
        graph = _Tracer().trace(network)
    except Exception:
        # Control flow that depends on the data hides what feeds what. Unfolded is still right.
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
