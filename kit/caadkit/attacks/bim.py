"""The basic iterative method (Kurakin et al., 2017): small steps, each clipped to epsilon."""

from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def bim(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 10, step: float | None = None,
) -> Tensor:  # fmt: skip
    """By default the steps add up to 1.25 epsilon, as in the paper."""
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        update=parts.sign_step(parts.step_size(step, epsilon, steps, reach=1.25)),
    )  # fmt: skip
