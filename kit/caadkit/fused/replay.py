"""CUDA graphs: a small batch keeps a GPU waiting for Python, unless its kernels are recorded."""

import threading
from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn

MOST_VALUES = 32 * 3 * 299 * 299  # A larger batch keeps the GPU busy, and would tie up much memory.
CALLS_BEFORE = 3  # A shape that comes so seldom is not worth recording.
MOST_RECORDINGS = 3


class Replayed:
    """`network`, from a recording for the small shapes that keep coming."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._calls: Counter[object] = Counter()
        self._recordings: dict[object, _Recording] = {}

    def __call__(self, images: Tensor) -> Tensor:
        traced = torch.is_grad_enabled() and images.requires_grad
        key = images.shape, traced
        self._calls[key] += 1
        due = self._calls[key] > CALLS_BEFORE and images.numel() <= MOST_VALUES
        if due and key not in self._recordings and len(self._recordings) < MOST_RECORDINGS:
            self._recordings[key] = _Recording(self._network, images, traced)
        recording = self._recordings.get(key)
        logits: Tensor = _Replay.apply(recording, images) if recording else self._network(images)
        return logits


class _Recording:
    """Its tensors are overwritten by each pass. `holder` is the call whose features it has."""

    def __init__(self, network: nn.Module, example: Tensor, traced: bool) -> None:
        self.network, self.lock = network, threading.Lock()
        self.holder: object = None
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.inference_mode(False), torch.enable_grad(), torch.cuda.device(example.device):
            self.images = example.detach().clone()
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):  # Whatever is prepared at first use is not recorded.
                logits = network(point := self.images.detach().requires_grad_(traced))
                if traced:
                    torch.autograd.grad(logits.sum(), point)
            with torch.cuda.graph(self.forward, None, stream, "thread_local"):
                logits = network(point := self.images.detach().requires_grad_(traced))
            self.logits: Tensor = logits.detach()
            self.seed = torch.empty_like(logits)
            if traced:
                with torch.cuda.graph(self.backward, self.forward.pool(), stream, "thread_local"):
                    (self.gradient,) = torch.autograd.grad(logits, point, self.seed)

    def load(self, images: Tensor, holder: object) -> None:
        self.images.copy_(images)
        self.forward.replay()
        self.holder = holder


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: _Recording, images: Tensor) -> Tensor:
        ctx.recording, ctx.token = recording, object()
        ctx.save_for_backward(images)
        with recording.lock:
            recording.load(images, ctx.token)
            return recording.logits.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        recording, (images,) = ctx.recording, ctx.saved_tensors
        if torch.is_grad_enabled():  # For a gradient of the gradient.
            logits = recording.network(images)
            return None, torch.autograd.grad(logits, images, gradients, create_graph=True)[0]
        with recording.lock:
            if recording.holder is not ctx.token:
                recording.load(images, ctx.token)
            recording.seed.copy_(gradients[0])
            recording.backward.replay()
            recording.holder = None  # The backward pass has reused the features' memory.
            return None, recording.gradient.clone()
