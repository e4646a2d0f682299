"""What every attack does first: check its arguments, and keep the caller's own unchanged."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

Models = nn.Module | Sequence[nn.Module]

SLACK = 1e-3  # Resizing in floating point can leave a white pixel just above 1.


def as_list(models: Models) -> list[nn.Module]:
    single = isinstance(models, nn.Module) and not isinstance(models, nn.ModuleList)
    ensemble: list[nn.Module] = [models] if single else list(models)  # type: ignore[list-item,arg-type]
    if not ensemble:
        raise ValueError("an attack needs at least one model")
    return ensemble


def per_image(values: Tensor, like: Tensor) -> Tensor:
    """(N,) values, shaped to broadcast over the batch `like`."""
    return values.view(-1, *[1] * (like.dim() - 1))


@contextmanager
def crafting(
    models: Models, images: Tensor, labels: Tensor, epsilon: float
) -> Iterator[tuple[list[nn.Module], Tensor, Tensor]]:
    """The models in eval mode and copies of the tensors, with gradients on whatever was before."""
    ensemble = as_list(models)
    if not 0 <= epsilon <= 1:
        raise ValueError(f"an attack needs an epsilon from 0 to 1, such as 16 / 255; got {epsilon}")
    if not images.is_floating_point() or not ((images >= -SLACK) & (images <= 1 + SLACK)).all():
        raise ValueError(
            f"images must be floats from 0 to 1, but these are {images.dtype} from "
            f"{images.min():.3g} to {images.max():.3g}. Put any normalising inside the model."
        )
    if labels.is_floating_point() or labels.shape[:1] != images.shape[:1]:
        raise ValueError(
            f"labels must be one whole number for each of the {len(images)} images, but these "
            f"are {labels.dtype} of shape {tuple(labels.shape)}"
        )
    with evaluating(ensemble), torch.inference_mode(False), torch.enable_grad():
        yield ensemble, images.detach().clone(), labels.to(images.device, torch.long, copy=True)


@contextmanager
def evaluating(models: Sequence[nn.Module]) -> Iterator[None]:
    """Afterwards each module is in the mode that it had."""
    training = [module for model in models for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
