"""After Sangxia's entry to NIPS 2017: BIM on an ensemble, with noise and shrinking steps."""

from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def sangxia(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 15, step: float | None = None, noise: float = 2 / 255,
) -> Tensor:  # fmt: skip
    """`step` is the first; the last is a quarter of it. `noise` comes before each gradient."""
    first = parts.step_size(step, epsilon, steps, reach=max(1.6, steps / 4))
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        transform=parts.gaussian_noise(noise),
        update=parts.shrinking_step(first, first / 4, steps),
    )  # fmt: skip
