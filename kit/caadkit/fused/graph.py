"""Rewrite a frozen network so that it computes the same with fewer passes over its features."""

import operator
from collections import defaultdict
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import BatchNormAct2d, Conv2dSame
from torch import fx, nn

from caadkit.fused.convolution import Convolution, Siblings
from caadkit.fused.kernels import Kernel

# Tracing fixes whatever a forward pass decides in Python. These libraries decide nothing at random.
TRACEABLE = ("torch", "torchvision", "timm")
IDLE = (nn.Identity, nn.Dropout, nn.Dropout2d)
RELUS = (nn.ReLU, F.relu, torch.relu)


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        whole = type(m) in (Conv2dSame, BatchNormAct2d)
        return whole or super().is_leaf_module(m, module_qualified_name)


def trace(network: nn.Module) -> fx.Graph | None:
    """None where control flow that depends on the data hides what feeds what."""
    try:
        return _Tracer().trace(network)
    except Exception:
        return None


def fuse(network: nn.Module) -> nn.Module | None:
    """A module that shares the weights of `network`, or None if that cannot be done safely."""
    kinds = {type(module) for module in network.modules()}
    if nn.Conv2d not in kinds or any(k.__module__.split(".")[0] not in TRACEABLE for k in kinds):
        return None
    graph = trace(network)
    return None if graph is None else _Rewriter(network, graph).rewritten()


class _Rewriter:
    def __init__(self, network: nn.Module, graph: fx.Graph) -> None:
        self.graph, self.network = graph, network
        self.layers: dict[str, Any] = dict(network.named_modules(remove_duplicate=False))

    def rewritten(self) -> nn.Module | None:
        for node in self._calls(*IDLE):
            self._replace([node], node.all_input_nodes[0])
        # Steps are moved, so none may change a tensor that another reads.
        if any(len(n.all_input_nodes[0].users) > 1 for n in self.graph.nodes if self._in_place(n)):
            return None
        for node in self._calls(nn.Conv2d):
            self._fuse(node)
        siblings = defaultdict(list)
        for node in self._calls(Convolution):
            if self._layer(node).kernel.pointwise and len(node.args) == 1:
                siblings[node.args[0]].append(node)
        for nodes in siblings.values():
            if len(nodes) > 1:
                self._merge(nodes)
        parts = {n.target: self._layer(n) for n in self.graph.nodes if n.op == "call_module"}
        for node in self.graph.find_nodes(op="get_attr"):
            parts[node.target] = operator.attrgetter(node.target)(self.network)
        return fx.GraphModule(parts, self.graph)

    def _fuse(self, node: fx.Node) -> None:
        """The convolution, with any of these behind it: a constant factor, a sum, and a ReLU."""
        conv, chain, given = self._layer(node), [node], node.all_input_nodes
        if conv.dilation != (1, 1) or conv.padding_mode != "zeros" or isinstance(conv.padding, str):
            return
        if any(
            padding >= taps for padding, taps in zip(conv.padding, conv.kernel_size, strict=True)
        ):
            return
        weight, bias = conv.weight, conv.bias
        if (step := self._next(chain, operator.mul)) and isinstance(factor := step.args[1], float):
            weight, bias = factor * weight, None if bias is None else factor * bias
            chain.append(step)
        if (step := self._next(chain, operator.add)) and len(step.all_input_nodes) == 2:
            given += [each for each in step.all_input_nodes if each is not chain[-1]]
            chain.append(step)
        if relu := self._next(chain, *RELUS):
            chain.append(relu)
        kernel = Kernel(weight, bias, conv.stride, conv.padding, conv.groups)
        with self.graph.inserting_before(chain[-1]):
            if kernel.pointwise and _is_box_filter(pool := given[0]) and len(pool.users) == 1:
                # The two commute, and behind the convolution the pool has fewer channels.
                first = Convolution(Kernel(weight / 9, None), relu=False)
                given[0] = self._call(first, pool.all_input_nodes)
                kernel = Kernel(
                    weight.new_ones(len(weight), 1, 3, 3), bias, (1, 1), (1, 1), len(weight)
                )
                chain.insert(0, pool)
            self._replace(chain, self._call(Convolution(kernel, relu is not None), given))

    def _merge(self, nodes: list[fx.Node]) -> None:
        with self.graph.inserting_before(nodes[0]):
            merged = self._call(Siblings(list(map(self._layer, nodes))), nodes[0].all_input_nodes)
            shares = [
                self.graph.call_function(operator.getitem, (merged, n)) for n in range(len(nodes))
            ]
        for node, share in zip(nodes, shares, strict=True):
            self._replace([node], share)

    def _layer(self, node: fx.Node) -> Any:
        return self.layers[str(node.target)] if node.op == "call_module" else None

    def _kind(self, node: fx.Node) -> object:
        return type(self._layer(node)) if node.op == "call_module" else node.target

    def _calls(self, *kinds: object) -> list[fx.Node]:
        return [node for node in self.graph.nodes if self._kind(node) in kinds]

    def _next(self, chain: list[fx.Node], *kinds: object) -> fx.Node | None:
        """The only step that reads the chain's result, if it is of one of these kinds."""
        users = list(chain[-1].users)
        return users[0] if len(users) == 1 and self._kind(users[0]) in kinds else None

    def _in_place(self, node: fx.Node) -> bool:
        name = getattr(node.target, "__name__", node.target) if node.op.startswith("call") else ""
        flagged = getattr(self._layer(node), "inplace", False) or node.kwargs.get("inplace")
        return bool(flagged) or str(name).endswith("_")

    def _call(self, layer: nn.Module, given: list[fx.Node]) -> fx.Node:
        self.layers[name := f"fused{len(self.layers)}"] = layer
        return self.graph.call_module(name, tuple(given))

    def _replace(self, chain: list[fx.Node], new: fx.Node) -> None:
        chain[-1].replace_all_uses_with(new)
        for node in reversed(chain):
            self.graph.erase_node(node)


def _is_box_filter(node: fx.Node) -> bool:
    """Inception's: the mean of 3×3 positions, with zeros past the edge."""
    settings = {"kernel_size": 3, "stride": 1, "padding": 1}
    return node.target is F.avg_pool2d and len(node.args) == 1 and node.kwargs == settings
