"""An attack on several models at once (Liu et al., 2017; Dong et al., 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from caadkit import parts
from caadkit.attack import shares, sign_gradient
from caadkit.crafting import Models, as_list


def ensemble(
    models: Models, images: Tensor, labels: Tensor, epsilon: float, *, targeted: bool = False,
    steps: int = 10, step: float | None = None,
    fuse: str = "logits", weights: Sequence[float] | None = None,
) -> Tensor:  # fmt: skip
    """BIM on the weighted mean of the models' `"logits"`, or of their `"loss"`."""
    if fuse not in ("logits", "loss"):
        raise ValueError(f"fuse is {fuse!r}; it must be 'logits' or 'loss'")
    if fuse == "logits":
        models, weights = FusedLogits(as_list(models), weights), None
    return sign_gradient(
        models, images, labels, epsilon, targeted=targeted,
        steps=steps,
        weights=weights,
        update=parts.sign_step(parts.step_size(step, epsilon, steps, reach=1.25)),
    )  # fmt: skip


class FusedLogits(nn.Module):
    def __init__(self, models: list[nn.Module], weights: Sequence[float] | None) -> None:
        super().__init__()
        self.members, self.shares = nn.ModuleList(models), shares(weights, models)

    def forward(self, images: Tensor) -> Tensor:
        pairs = zip(self.members, self.shares, strict=True)
        return torch.stack([share * model(images) for model, share in pairs]).sum(0)
