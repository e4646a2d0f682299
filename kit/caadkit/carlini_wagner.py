"""Carlini and Wagner's attacks (2017): the smallest change, in L2, L0 or L∞, that fools a model.

Images are (N, C, H, W) in [0, 1]. Each has a search of its own, of at most `searches` runs of at
most `steps` steps, and leaves the batch when that ends. `constant` is the first weight c of the
hinge. A success leads by more than `confidence` logits on every model. No value moves by more than
`epsilon`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from caadkit.crafting import Models, crafting, per_image
from caadkit.descent import Descent

POLISH = (3, 0.1), (1.1, 0.02)  # (× c, learning rate): out of a shallow minimum, then settle.
DETOURS = 2
FAR = 1.2  # A detour is given up at so many times the best squared distance.
FAILURES = 4  # L0 and L∞ give an image up after so many in a row, each with a larger constant.


class Examples(NamedTuple):
    """Where `success` is false, the image is the attempt that came closest."""

    images: Tensor
    success: Tensor


def cw_l2(
    models: Models, images: Tensor, labels: Tensor, epsilon: float = 1, *, targeted: bool = False,
    confidence: float = 0, steps: int = 1000, searches: int = 9, learning_rate: float = 0.05,
    constant: float = 0.1, thorough: bool = True,
) -> Examples:  # fmt: skip
    """Minimise the squared L2 distance + c × hinge, and bisect c.

    A `thorough` search then polishes its result. And since the best other class is not always the
    nearest, a non-targeted one is repeated twice, with the classes that it has reached ruled out.
    """
    with crafting(models, images, labels, epsilon) as given:
        descent = Descent(*given, epsilon, targeted, confidence, steps, learning_rate, _squared)
        constants, going = _first_constants(descent, constant, searches)
        constants = _bisect(descent, constants, going, searches, math.inf)
        for factor, rate in POLISH if thorough else ():
            rows = _improvable(descent).nonzero()[:, 0]
            descent.run(rows, factor * constants, _l2_penalty, learning_rate=rate, patient=True)
        for _ in range(DETOURS if thorough and not targeted else 0):
            if not descent.start_over():
                break
            _bisect(descent, 2 * constants, _improvable(descent), searches, FAR * descent.size)
    return Examples(descent.best, descent.size.isfinite())


def cw_l0(
    models: Models, images: Tensor, labels: Tensor, epsilon: float = 1, *, targeted: bool = False,
    confidence: float = 0, steps: int = 1000, searches: int = 200, learning_rate: float = 0.1,
    constant: float = 10,
) -> Examples:  # fmt: skip
    """Repeat L2, and after each success freeze the pixels with the least gradient × change."""
    if images.dim() != 4:
        raise ValueError(f"L0 counts pixels, and needs (N, C, H, W); got {tuple(images.shape)}")
    with crafting(models, images, labels, epsilon) as given:
        descent = Descent(*given, epsilon, targeted, confidence, steps, learning_rate, _pixels)
        constants, going = _first_constants(descent, constant, searches)
        failures = torch.zeros_like(constants)
        for rows in _rounds(going, searches):
            success = descent.run(rows, constants, _l2_penalty, enough=math.inf)
            if success.any():
                _freeze_the_idlest(descent, success.nonzero()[:, 0])
            constants = constants.where(success, 4 * constants)
            failures = (failures + 1) * ~success
            going &= (descent.size > 1) & _hopeful(descent, failures)
    return Examples(descent.best, descent.size.isfinite())


def cw_linf(
    models: Models, images: Tensor, labels: Tensor, epsilon: float = 1, *, targeted: bool = False,
    confidence: float = 0, steps: int = 1000, searches: int = 100, learning_rate: float = 0.05,
    constant: float = 0.1,
) -> Examples:  # fmt: skip
    """Penalise each value's excess over a bound τ, which shrinks after each better success."""
    with crafting(models, images, labels, epsilon) as given:
        descent = Descent(*given, epsilon, targeted, confidence, steps, learning_rate, _largest)
        constants, going = _first_constants(descent, constant, searches)
        failures, tau = torch.zeros_like(constants), torch.full_like(constants, epsilon)

        def excess(change: Tensor, rows: Tensor) -> Tensor:
            return (change.abs() - per_image(tau[rows], change)).relu().flatten(1).sum(1)

        for rows in _rounds(going, searches):
            before = descent.size.clone()
            success = descent.run(rows, constants, excess)
            constants = constants.where(success, 2 * constants)
            failures = (failures + 1) * (descent.size >= before)
            # Just above a whole level, and at least one level below the best success.
            tau = tau.minimum(((0.9 * 255 * descent.size).floor() + 0.01) / 255)
            # Adam's steps are in proportion to the box, so this makes them finer as τ falls.
            descent.confine(rows, per_image(descent.size[rows], images))
            going &= (descent.size > 1.5 / 255) & _hopeful(descent, failures)
    return Examples(descent.best, descent.size.isfinite())


def _bisect(
    descent: Descent, constants: Tensor, going: Tensor, searches: int, limit: Tensor | float
) -> Tensor:
    """The constants that it ends on. An image is given up if a run ends further than `limit`."""
    low, high = torch.zeros_like(constants), torch.full_like(constants, math.inf)
    for rows in _rounds(going, searches):
        success = descent.run(rows, constants, _l2_penalty)
        low, high = low.where(success | ~going, constants), constants.where(success, high)
        constants = (10 * low).where(high.isinf(), (low + high) / 2)
        going &= (descent.size > 0) & (low < 0.9 * high)
        going &= _squared(descent.latest - descent.clean) < limit
    return constants


def _squared(change: Tensor) -> Tensor:
    return change.square().flatten(1).sum(1)


def _l2_penalty(change: Tensor, rows: Tensor) -> Tensor:
    return _squared(change)


def _pixels(change: Tensor) -> Tensor:
    return (change != 0).any(1).flatten(1).sum(1).to(change.dtype)


def _largest(change: Tensor) -> Tensor:
    return change.abs().flatten(1).amax(1)


def _first_constants(descent: Descent, constant: float, searches: int) -> tuple[Tensor, Tensor]:
    """Each image's constant, and the mask of those still searching."""
    if constant <= 0 or searches < 1:
        raise ValueError(f"constant and searches must be above 0; got {constant} and {searches}")
    return torch.full_like(descent.size, constant), torch.ones_like(descent.size, dtype=torch.bool)


def _rounds(going: Tensor, searches: int) -> Iterator[Tensor]:
    """The rows of each round. The caller clears `going` in place."""
    for _ in range(searches):
        if not going.any():
            return
        yield going.nonzero()[:, 0]


def _improvable(descent: Descent) -> Tensor:
    return descent.size.isfinite() & (descent.size > 0)


def _hopeful(descent: Descent, failures: Tensor) -> Tensor:
    """Until its first success, an image's constant may simply have been far too small."""
    return failures < torch.where(descent.size.isinf(), 4 * FAILURES, FAILURES)


def _freeze_the_idlest(descent: Descent, rows: Tensor) -> None:
    """A tenth of the free pixels, and at least one."""
    images = descent.latest[rows].requires_grad_()
    (gradient,) = torch.autograd.grad(descent.lead(images, rows).sum(), images)
    effect = (gradient * (images.detach() - descent.clean[rows])).sum(1, keepdim=True).abs()
    free = (descent.low[rows] < descent.high[rows]).any(1, keepdim=True)
    rank = effect.where(free, math.inf).flatten(1).argsort().argsort()
    count = (free.flatten(1).sum(1, keepdim=True) // 10).clamp(min=1)
    descent.confine(rows, (rank >= count).view_as(free).to(images))
