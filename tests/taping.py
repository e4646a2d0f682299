"""CUDA graphs for a CPU: a replay runs the recorded operations again, into the same tensors."""

from contextlib import nullcontext
from unittest.mock import Mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.steps = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.steps.append((func, args, kwargs or {}, func(*args, **kwargs or {})))
        return self.steps[-1][-1]

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, results in self.steps:
            again = func(*args, **kwargs)
            for old, new in zip(tree_leaves(results), tree_leaves(again), strict=True):
                if old is not None and not func.is_view:
                    old.data.copy_(new)

    def pool(self):
        return None


def stand_in_for_cuda_graphs(monkeypatch):
    parts = {"CUDAGraph": Tape, "graph": lambda tape, *_: tape, "Stream": Mock}
    parts |= {"current_stream": Mock, "stream": nullcontext, "device": nullcontext}
    for name, part in parts.items():
        monkeypatch.setattr(torch.cuda, name, part)
