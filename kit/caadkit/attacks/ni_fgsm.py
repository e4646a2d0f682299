"""Nesterov momentum (Lin et al., 2020): take each gradient where the momentum is leading."""

from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def ni_fgsm(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 10, step: float | None = None, decay: float = 1.0,
) -> Tensor:  # fmt: skip
    size = parts.step_size(step, epsilon, steps, reach=1)
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        decay=decay,
        lookahead=size * decay,
        update=parts.sign_step(size),
    )  # fmt: skip
