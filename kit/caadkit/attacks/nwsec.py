"""NWSec (CAAD 2018): BIM on an ensemble, with a smoothed gradient and noise between steps.

Smoothing removes the local traps in an adversarially trained model's gradient, and the noise jumps
out of those that remain. The team published no code or values: the loss and numbers are ours.
"""

from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def nwsec(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 15, step: float | None = None, sigma: float | None = None,
    noise: float = 0.15 / 255,
) -> Tensor:  # fmt: skip
    """`sigma` is in pixels."""
    levels = 255 * epsilon
    if step is None:
        step = epsilon * max(0.25 if targeted else 0.4, 1 / max(steps, 1))
    if sigma is None:  # Blur costs strength, which a small epsilon cannot spare.
        sigma = (1.1 if targeted else 2.1) * min(1, max(0, levels - 4) / 12)
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        loss=parts.log_odds,
        gradient_filter=parts.gaussian_blur(sigma),
        update=parts.with_noise(parts.sign_step(step), noise),
    )  # fmt: skip
