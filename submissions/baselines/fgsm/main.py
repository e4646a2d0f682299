"""The fast gradient sign method (Goodfellow et al., 2015): one step of size epsilon."""

from torch import Tensor, nn

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.entry import run_attack


def fgsm(
    models: list[nn.Module], images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool
) -> Tensor:
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=1,
        update=parts.sign_step(epsilon),
    )  # fmt: skip


if __name__ == "__main__":
    run_attack(fgsm)
