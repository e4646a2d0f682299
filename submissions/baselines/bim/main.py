"""The basic iterative method (Kurakin et al., 2017): small steps, each clipped to epsilon."""

from torch import Tensor, nn

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.entry import run_attack


def bim(
    models: list[nn.Module], images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool,
    steps: int, step: float | None,
) -> Tensor:  # fmt: skip
    """`step` is in 0-255 units. By default the steps add up to 1.25 epsilon, as in the paper."""
    size = 1.25 * epsilon / max(steps, 1) if step is None else step / 255
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        update=parts.sign_step(size),
    )  # fmt: skip


if __name__ == "__main__":
    run_attack(bim)
