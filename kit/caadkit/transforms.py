"""Input transforms for defenses. Images are (N, 3, H, W) in [0, 1]."""

import hashlib
import io
import random
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from caadkit.files import Pixels
from caadkit.pixels import to_pixels, to_tensor


def jpeg(images: Tensor, quality: int) -> Tensor:
    """Compress and decompress, at a `quality` from 1 to 100."""
    if not 1 <= quality <= 100:
        raise ValueError(f"quality is {quality}; it must be from 1 to 100")

    def round_trip(pixels: Pixels) -> Pixels:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=quality)
        return np.asarray(Image.open(file))

    return to_tensor([round_trip(pixels) for pixels in to_pixels(images)], images.device)


def resize_pad(images: Tensor, draws: int, seed: int) -> Iterator[Tensor]:
    """`draws` random versions of each image (Xie et al., 2018), one batch per draw.

    At 299 px: resize to 310-330 px, then pad with black to 331 px at a random offset. Other sizes
    scale likewise. An image's draws depend on `seed` and its own pixels, never on its batch.
    """
    if draws < 1:
        raise ValueError(f"draws is {draws}; it must be at least 1")
    dice = [_dice(pixels, seed) for pixels in to_pixels(images)]
    for _ in range(draws):
        versions = [_resize_pad(image, die) for image, die in zip(images, dice, strict=True)]
        yield torch.cat(versions)


def _dice(pixels: Pixels, seed: int) -> random.Random:
    return random.Random(f"{seed} {hashlib.sha256(pixels.data).hexdigest()}")


def _resize_pad(image: Tensor, die: random.Random) -> Tensor:
    def scaled(side_at_299: int) -> list[int]:
        return [round(side * side_at_299 / 299) for side in image.shape[1:]]

    height, width = scaled(die.randint(310, 330))
    full_height, full_width = scaled(331)
    top, left = die.randint(0, full_height - height), die.randint(0, full_width - width)
    resized = F.interpolate(image[None], (height, width), mode="bilinear")
    return F.pad(resized, (left, full_width - width - left, top, full_height - height - top))
