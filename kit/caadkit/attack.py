"""The one sign-gradient loop. FGSM, BIM and NWSec differ only in the parts that they give it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from caadkit import parts


def sign_gradient(
    models: nn.Module | Sequence[nn.Module],
    images: Tensor,
    labels: Tensor,
    epsilon: float,
    *,
    steps: int,
    update: parts.Update,
    targeted: bool = False,
    start: parts.Start = parts.clean_start,
    transform: parts.TensorMap = parts.unchanged,
    loss: parts.Loss = parts.cross_entropy,
    gradient_filter: parts.TensorMap = parts.unchanged,
    projection: parts.Projection = parts.linf_ball,
) -> Tensor:
    """Move `images` away from `labels`, or toward them if `targeted`, on the models' mean loss.

    `images` are (N, C, H, W) in [0, 1], `epsilon` is in the same units, and `labels` are (N,)
    classes counted from 0. The models and tensors are left as they were.
    """
    ensemble = [models] if isinstance(models, nn.Module) else list(models)
    if not ensemble or steps < 1 or not 0 <= epsilon <= 1:
        raise ValueError(
            "an attack needs a model, at least one step and an epsilon from 0 to 1; "
            f"got {len(ensemble)} models, steps={steps} and epsilon={epsilon}"
        )
    weight = (-1 if targeted else 1) / len(ensemble)

    def gradient(model: nn.Module, iterate: Tensor) -> Tensor:
        iterate = iterate.detach().requires_grad_()
        # A sum over images, so that no image's gradient depends on the size of its batch.
        objective = weight * loss(model(transform(iterate)), labels).sum()
        return torch.autograd.grad(objective, iterate)[0]

    images = images.detach()
    project = projection(images, epsilon)
    iterate = project(start(images, epsilon))
    with _evaluating(ensemble), torch.enable_grad():
        for steps_left in reversed(range(steps)):
            # Model by model, so that memory holds only one model's activations.
            direction = gradient(ensemble[0], iterate)
            for model in ensemble[1:]:
                direction = direction + gradient(model, iterate)
            iterate = project(update(iterate, gradient_filter(direction), steps_left))
    return iterate


@contextmanager
def _evaluating(models: Sequence[nn.Module]) -> Iterator[None]:
    training = [module for model in models for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
