"""Leave out the samples whose labels the model finds hard to believe."""

import math

import torch
from torch import Tensor, nn

from caadkit import parts
from caadkit.crafting import evaluating
from caadkit.poisoning.plain_update import plain_update
from caadkit.poisoning.terms import Update


def drop_high_loss(
    model: nn.Module, images: Tensor, labels: Tensor, update: Update, *, limit: float | None = None
) -> nn.Module:
    """`limit` is on the cross-entropy before the update. By default it is that of a blind guess."""
    with torch.no_grad(), evaluating([model]):
        logits = torch.cat([model(batch) for batch in images.split(update.batch_size)])
    limit = math.log(logits.shape[1]) if limit is None else limit
    kept = parts.cross_entropy(logits, labels) <= limit
    return plain_update(model, images[kept], labels[kept], update)
