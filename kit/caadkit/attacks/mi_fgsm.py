"""Momentum (Dong et al., 2018): step by the sign of the sum of the normalised gradients."""

from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def mi_fgsm(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 10, step: float | None = None, decay: float = 1.0,
    diversity: float = 0.0, sigma: float = 0.0,
) -> Tensor:  # fmt: skip
    """A probability of input `diversity` makes it DI-FGSM, and `sigma` pixels of blur TI-FGSM."""
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        transform=parts.input_diversity(diversity),
        gradient_filter=parts.gaussian_blur(sigma),
        decay=decay,
        update=parts.sign_step(parts.step_size(step, epsilon, steps, reach=1)),
    )  # fmt: skip
