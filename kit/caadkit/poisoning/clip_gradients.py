"""Per-sample gradient clipping: no sample may pull harder than a fixed norm."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from caadkit.poisoning.plain_update import plain_update
from caadkit.poisoning.terms import Update


def clip_gradients(
    model: nn.Module, images: Tensor, labels: Tensor, update: Update, *, norm: float = 1
) -> nn.Module:
    """`norm` bounds the Euclidean length of each sample's gradient, over all parameters."""
    if not norm > 0:
        raise ValueError(f"norm is {norm}; it must be above 0")

    def backward(model: nn.Module, images: Tensor, labels: Tensor) -> None:
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        sums = [torch.zeros_like(weight) for weight in weights]
        for image, label in zip(images.split(1), labels.split(1), strict=True):
            loss = F.cross_entropy(model(image), label)
            gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
            scale = (norm / nn.utils.get_total_norm(gradients)).clamp(max=1) / len(labels)
            for total, gradient in zip(sums, gradients, strict=True):
                total.addcmul_(gradient, scale)
        for weight, total in zip(weights, sums, strict=True):
            weight.grad = total

    return plain_update(model, images, labels, update, backward=backward)
