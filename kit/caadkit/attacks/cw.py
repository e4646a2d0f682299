"""Carlini and Wagner's attacks (2017), set up to score in a contest.

The smallest change that fools one model fools no other. So this asks for a high confidence, and
searches inside the epsilon ball, where the referee's clipping cannot undo a success.
"""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from caadkit.carlini_wagner import Examples, cw_l0, cw_l2, cw_linf
from caadkit.crafting import Models


def cw(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    norm: str = "l2", confidence: float = 20.0, steps: int = 6, searches: int = 2,
    learning_rate: float = 0.5, constant: float = 100.0,
) -> Tensor:  # fmt: skip
    attacks: dict[str, Callable[..., Examples]] = {
        "l2": partial(cw_l2, thorough=False),
        "l0": cw_l0,
        "linf": cw_linf,
    }
    if norm not in attacks:
        raise ValueError(f"norm is {norm!r}; it must be one of {', '.join(attacks)}")
    return attacks[norm](
        models, images, labels, epsilon, targeted=targeted,
        confidence=confidence, steps=steps, searches=searches,
        learning_rate=learning_rate, constant=constant,
    ).images  # fmt: skip
