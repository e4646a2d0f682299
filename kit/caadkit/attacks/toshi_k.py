"""After toshi_k's entry to NIPS 2017: BIM on an ensemble, with a 7×7 blur of the gradient."""

from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def toshi_k(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 15, step: float | None = None, sig: float | None = None,
) -> Tensor:  # fmt: skip
    """`sig` is the kernel's half-width in deviations, so a larger one blurs less."""
    if sig is None:
        sig = 2.7 if targeted else 1.4
    if sig <= 0:
        raise ValueError(f"sig is {sig}; it must be above 0")
    reach = max(1, steps * (0.25 if targeted else 0.4))
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        gradient_filter=parts.gaussian_blur(3 / sig, radius=3),
        update=parts.sign_step(parts.step_size(step, epsilon, steps, reach)),
    )  # fmt: skip
