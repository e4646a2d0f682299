"""The fast gradient sign method (Goodfellow et al., 2015): one step of size epsilon."""

from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def fgsm(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False
) -> Tensor:
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=1,
        update=parts.sign_step(epsilon),
    )  # fmt: skip
