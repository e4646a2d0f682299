"""A defense as an attacker sees it who has its code and weights, but not its seed.

The defense is any function from images to scores. It runs unchanged, while its tensor operations
and its calls of the models are watched.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from enum import Enum, auto
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from caadkit.models import Classifier

ROUNDINGS = {"round", "floor", "ceil", "trunc", "sign"}
PASSES = 8  # The most of each model for one gradient. A random defense gets at least half.


class View(Enum):
    """How a gradient is taken. All but the first average over a random defense's draws (EOT)."""

    PLAIN = auto()
    """From the defense's scores, as autograd gives it."""
    SCORES = auto()
    """From its scores, with roundings and opaque steps taken for the identity (BPDA)."""
    MODELS = auto()
    """Likewise, but from its models' logits, which no vote or softmax behind them can hide."""
    BYPASS = auto()
    """From its models' logits, with all that comes before the models taken for the identity."""
    BARE = auto()
    """From its models alone, for a defense that calls them in a way that cannot be watched."""


class Exposed:
    """`defense` gives (N, classes) logits, probabilities or votes. `images` serve to probe it.

    `passes` is how often each model sees an image for one answer. `flow` is the share of entries
    of the plain gradient that are not zero, or None if there is no gradient.
    """

    def __init__(
        self, defense: Callable[[Tensor], Tensor], models: Sequence[Classifier], images: Tensor
    ) -> None:
        self._defense, self._models = defense, models
        one = images[:1]
        (scores, calls), (again, calls_again) = self._watched(one), self._watched(one)
        self.classes: int = scores.shape[1]
        self.passes = max(1, sum(map(len, calls)) // len(models))
        self.random = len(calls) != len(calls_again) or not all(
            a.shape == b.shape and torch.allclose(a, b, rtol=1e-4, atol=1e-5)
            for a, b in zip([scores, *calls], [again, *calls_again], strict=True)
        )
        three, calls_for_three = self._watched(images[torch.arange(3) % len(images)])
        self._shares = bool((three >= 0).all() and torch.allclose(three.sum(1), three.new_ones(3)))
        # Otherwise only a call with a single image tells whose copies the models are given.
        self.takes_batches = all(len(call) == 1 for call in calls) and all(
            len(call) == 3 for call in calls_for_three
        )
        self.views = [View.PLAIN, View.SCORES] + [View.MODELS, View.BYPASS] * bool(calls)
        gradients = {view: self._probe(view, one) for view in self.views}
        self.views = [view for view, found in gradients.items() if found is not None]
        self.views += [View.BARE] * (View.BYPASS not in self.views)
        plain = gradients[View.PLAIN]
        self.flow = None if plain is None else (plain != 0).float().mean().item()

    @torch.no_grad()
    def logits(self, images: Tensor) -> Tensor:
        """The defense's true answer, under a fresh seed."""
        return self._as_logits(self._call(images))

    def seen(self, view: View, images: Tensor) -> Tensor:
        """Logits with a gradient. Where the view has none, they do not require one."""
        if not images.requires_grad:
            images = images.detach().requires_grad_()
        if view is View.BARE:
            return torch.stack([model(images) for model in self._models]).mean(0)
        repeats = math.ceil(PASSES / 2 / self.passes) if self.random else 1
        if view in (View.PLAIN, View.SCORES):
            traced = _Traced(see_through=view is View.SCORES)
            draws = range(repeats if view is View.SCORES else 1)
            return torch.stack([self._as_logits(self._call(images, traced)) for _ in draws]).mean(0)
        return torch.stack([self._models_logits(view, images) for _ in range(repeats)]).mean(0)

    def _call(self, images: Tensor, traced: "_Traced | None" = None) -> Tensor:
        torch.manual_seed(int(torch.randint(1 << 62, ())))
        with torch.set_grad_enabled(traced is not None), traced or nullcontext():
            return torch.as_tensor(self._defense(images.clone()), device=images.device)

    def _as_logits(self, scores: Tensor) -> Tensor:
        # The least float is added, not clamped to, so that a tiny probability keeps its gradient.
        return (scores.float() + 1e-37).log() if self._shares else scores.float()

    def _models_logits(self, view: View, images: Tensor) -> Tensor:
        outputs: list[Tensor] = []
        rows = 0

        def before(model: Classifier, network: nn.Module, given: tuple[Tensor]) -> Tensor:
            nonlocal rows
            rows, copies = len(given[0]), given[0][: PASSES * len(images)]
            if view is View.MODELS and copies.requires_grad:
                return copies
            stand_in = model.normalised(model.resized(images, copies.shape[2:]))
            return copies.detach() + (stand_in - stand_in.detach())

        def after(network: nn.Module, given: object, logits: Tensor) -> Tensor:
            outputs.append(logits.view(-1, len(images), logits.shape[1]))
            if sum(map(len, outputs)) >= PASSES * len(self._models):
                raise _Enough
            # As many as the defense asked for, so that it goes on to its other models.
            return logits[torch.arange(rows, device=logits.device) % len(logits)]

        with self._hooked(before, after), suppress(_Enough):
            self._call(images, _Traced(see_through=True))
        return torch.cat(outputs).mean(0) if outputs else self.seen(View.SCORES, images)

    @torch.no_grad()
    def _watched(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The scores, and the logits of each call of a model."""
        calls: list[Tensor] = []
        with self._hooked(lambda *_: None, lambda _, __, logits: calls.append(logits.clone())):
            return self._call(images).float(), calls

    @contextmanager
    def _hooked(self, before: Callable[..., Any], after: Callable[..., Any]) -> Iterator[None]:
        with ExitStack() as hooks:
            for model in self._models:
                hooks.enter_context(model.network.register_forward_pre_hook(partial(before, model)))
                hooks.enter_context(model.network.register_forward_hook(after))
            yield

    def _probe(self, view: View, image: Tensor) -> Tensor | None:
        point = image.detach().requires_grad_()
        try:
            with torch.enable_grad():
                logits = self.seen(view, point)
                return torch.autograd.grad(logits.max() - logits.mean(), point)[0]
        except RuntimeError:  # No path leads back, or some step on it has no derivative.
            return None


class _Enough(BaseException):
    """Ends the defense's call from within a model, past any handler of the defense's own."""


class _Traced(TorchFunctionMode):
    """Records every operation, even under `no_grad`: that saves memory, and defends nothing."""

    def __init__(self, see_through: bool) -> None:
        super().__init__()
        self._see_through = see_through

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:  # fmt: skip
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name == "_set_grad_enabled":
            return None
        with torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext():
            flat = name.removesuffix("_") in ROUNDINGS or getattr(function, "opaque", False)
            if flat and self._see_through and args and args[0].requires_grad:
                given = args[0]
                change = function(given.detach().clone(), *args[1:], **kwargs) - given.detach()
                return given.add_(change) if name.endswith("_") else given + change
            try:
                return function(*args, **kwargs)
            except RuntimeError:  # Such as numpy(), which refuses a tensor that is being traced.
                bare = [each.detach() if isinstance(each, Tensor) else each for each in args]
                return function(*bare, **kwargs)
