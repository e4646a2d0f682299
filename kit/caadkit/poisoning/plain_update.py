"""No defense: the update as the tournament has set it."""

import copy
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from caadkit.poisoning.terms import Update


def mean_gradient(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    F.cross_entropy(model(images), labels).backward()


def plain_update(
    model: nn.Module, images: Tensor, labels: Tensor, update: Update, *,
    backward: Callable[[nn.Module, Tensor, Tensor], None] = mean_gradient,
) -> nn.Module:  # fmt: skip
    """An updated copy of `model`. `backward` leaves one batch's gradient in the parameters."""
    # In eval mode, since so few samples would wreck the statistics of batch norm.
    model = copy.deepcopy(model).eval()
    optimiser = torch.optim.SGD(model.parameters(), update.learning_rate, update.momentum)
    # Of equal size, or a last batch of one sample would weigh as much as a full one.
    batches = math.ceil(len(labels) / update.batch_size)
    for _ in range(update.epochs if batches else 0):
        for rows in torch.randperm(len(labels)).tensor_split(batches):
            with torch.enable_grad():
                optimiser.zero_grad()
                backward(model, images[rows], labels[rows])
            optimiser.step()
    return model
