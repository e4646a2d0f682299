"""NWSec (CAAD 2018): BIM on an ensemble, with a smoothed gradient and noise between steps.

Smoothing removes the local traps in an adversarially trained model's gradient, and the noise jumps
out of those that remain. The team published no code or values: the loss and numbers are ours.
"""

import numpy as np
from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models


def nwsec(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 15, step: float | None = None, sigma: float | None = None,
    noise: float = 0.15 / 255,
) -> Tensor:  # fmt: skip
    """`sigma` is in pixels. By default it and `step` are as our sweep found for each epsilon."""
    if step is None:
        step = max(min(epsilon / 4, 4 / 255) if targeted else epsilon / 2, epsilon / max(steps, 1))
    if sigma is None:  # Blur costs strength, which a small epsilon cannot spare, nor a target.
        levels, sigmas = ((8, 16), (0, 1)) if targeted else ((0, 4, 8), (0, 2, 3))
        sigma = float(np.interp(255 * epsilon, levels, sigmas))
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        loss=parts.log_odds,
        gradient_filter=parts.gaussian_blur(sigma),
        update=parts.with_noise(parts.sign_step(step), noise),
    )  # fmt: skip
