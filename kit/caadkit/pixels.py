"""Between 8-bit images, (N, H, W, 3), and tensors in [0, 1], (N, 3, H, W)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from caadkit.files import Pixels


def to_tensor(images: Sequence[Pixels] | Pixels, device: str | torch.device = "cpu") -> Tensor:
    """The result is channels-last in memory, as the fast path wants it."""
    return torch.from_numpy(np.array(images, order="C")).to(device).permute(0, 3, 1, 2) / 255


def to_pixels(images: Tensor) -> Pixels:
    """Round to the nearest level. Truncating would darken, and could step past epsilon."""
    levels = (images.detach().float() * 255).round_().clamp_(0, 255).to(torch.uint8)
    return levels.permute(0, 2, 3, 1).contiguous().cpu().numpy()
