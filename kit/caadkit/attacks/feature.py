"""A feature-space attack (Zhou et al., 2018): push a layer's output away from the clean image's."""

import torch
from torch import Tensor

from caadkit import parts
from caadkit.attack import sign_gradient
from caadkit.crafting import Models, crafting
from caadkit.layers import tapped


def feature(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    layer: str | None = None, weight: float = 10.0, steps: int = 10, step: float | None = None,
) -> Tensor:  # fmt: skip
    """Cross-entropy, and `weight` × the distance of `layer`'s output from the clean one.

    The distance is in units of the clean output's length. By default the layer is the middle one.
    """
    with (
        crafting(models, images, labels, epsilon) as (ensemble, images, labels),
        tapped(ensemble, layer) as last_output,
    ):
        clean = {}
        with torch.no_grad():
            for model in ensemble:
                model(images)
                source, features = last_output()
                clean[source] = features

        def loss(logits: Tensor, labels: Tensor) -> Tensor:
            source, features = last_output()
            length = clean[source].norm(dim=1).clamp(min=1e-12)
            distance: Tensor = (features - clean[source]).norm(dim=1) / length
            # The loop lowers a targeted loss, but the features are to move away in both games.
            return parts.cross_entropy(logits, labels) + (-1 if targeted else 1) * weight * distance

        return sign_gradient(
            ensemble, images, labels, epsilon, targeted=targeted,
            steps=steps,
            start=parts.random_start,  # At the clean image the distance has no gradient.
            loss=loss,
            update=parts.sign_step(parts.step_size(step, epsilon, steps, reach=2.5)),
        )  # fmt: skip
