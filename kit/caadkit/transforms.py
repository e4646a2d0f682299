"""Input transforms for defenses. Images are (N, 3, H, W) in [0, 1].

A random transform's draws for an image depend on `seed` and its own pixels, never on its batch.
"""

import hashlib
import io
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torch.overrides import wrap_torch_function

from caadkit.files import Pixels
from caadkit.pixels import to_pixels, to_tensor

Step = TypeVar("Step", bound=Callable[..., Tensor])


def opaque(step: Step) -> Step:
    """Marks a step that has no useful gradient, and returns nearly the images that it is given.

    It works as before. An audit's adaptive attack takes its gradient to be the identity's.
    """
    marked = wrap_torch_function(lambda images, *rest, **named: (images,))(step)
    marked.opaque = True  # type: ignore[attr-defined]
    return cast(Step, marked)


@opaque
def jpeg(images: Tensor, quality: int) -> Tensor:
    """Compress and decompress, at a `quality` from 1 to 100."""
    if not 1 <= quality <= 100:
        raise ValueError(f"quality is {quality}; it must be from 1 to 100")

    def round_trip(pixels: Pixels) -> Pixels:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=quality)
        return np.asarray(Image.open(file))

    return to_tensor([round_trip(pixels) for pixels in to_pixels(images)], images.device)


def bit_depth(images: Tensor, bits: int) -> Tensor:
    """Round each value to one of 2 ** `bits` levels (Xu et al., 2018)."""
    if not 1 <= bits <= 8:
        raise ValueError(f"bits is {bits}; it must be from 1 to 8")
    steps: int = 2**bits - 1
    return (images * steps).round() / steps


def median(images: Tensor, size: int) -> Tensor:
    """The median of each `size` × `size` window (Xu et al., 2018), with the edges mirrored."""
    if not 1 <= size <= min(images.shape[2:]) or size % 2 == 0:
        raise ValueError(f"size is {size}; it must be odd, and no larger than the image")
    padded = F.pad(images, [size // 2] * 4, mode="reflect")
    return padded.unfold(2, size, 1).unfold(3, size, 1).flatten(4).median(4).values


def resize_pad(images: Tensor, draws: int, seed: int) -> Iterator[Tensor]:
    """`draws` random versions of each image (Xie et al., 2018), one batch per draw.

    At 299 px: resize to 310-330 px, then pad with black to 331 px at a random offset. Other sizes
    scale likewise.
    """
    if draws < 1:
        raise ValueError(f"draws is {draws}; it must be at least 1")
    dice = _dice(images, seed)
    for _ in range(draws):
        versions = [_resize_pad(image, die) for image, die in zip(images, dice, strict=True)]
        yield torch.cat(versions)


def drop_gradient(images: Tensor, share: float, seed: int) -> Tensor:
    """The same images, through which `share` of the gradient's entries come back as zero."""
    if not 0 <= share <= 1:
        raise ValueError(f"share is {share}; it must be from 0 to 1")
    if not images.requires_grad:
        return images
    shape, device = images.shape[1:], images.device
    draws = [torch.rand(shape, generator=each, device=device) for each in generators(images, seed)]
    return images.where(torch.stack(draws) >= share, images.detach())


def compose(images: Tensor, steps: Sequence[Mapping[str, int]], seed: int) -> Iterator[Tensor]:
    """The versions of `images` after `steps`, such as [{"bit_depth": 4}, {"resize_pad": 5}].

    Each step names a transform and its setting. A random one multiplies the versions by its draws.
    """
    known: dict[str, Callable[[Tensor, Any], Iterable[Tensor]]] = {
        "jpeg": lambda batch, quality: [jpeg(batch, quality)],
        "bit_depth": lambda batch, bits: [bit_depth(batch, bits)],
        "median": lambda batch, size: [median(batch, size)],
        "resize_pad": lambda batch, draws: resize_pad(batch, draws, seed),
    }
    if not steps:
        yield images
        return
    pairs = list(steps[0].items()) if isinstance(steps[0], Mapping) else []
    if len(pairs) != 1 or pairs[0][0] not in known or type(pairs[0][1]) is not int:
        raise ValueError(
            f"{steps[0]!r} is no step. A step is one of {', '.join(known)} with a whole number, "
            "such as { jpeg = 75 }"
        )
    for version in known[pairs[0][0]](images, pairs[0][1]):
        yield from compose(version, steps[1:], seed)


def generators(images: Tensor, seed: int) -> list[torch.Generator]:
    """One for each image, on its device."""
    dice = _dice(images, seed)
    return [torch.Generator(images.device).manual_seed(die.getrandbits(63)) for die in dice]


def _dice(images: Tensor, seed: int) -> list[random.Random]:
    digests = [hashlib.sha256(pixels.data).hexdigest() for pixels in to_pixels(images)]
    return [random.Random(f"{seed} {digest}") for digest in digests]


def _resize_pad(image: Tensor, die: random.Random) -> Tensor:
    def scaled(side_at_299: int) -> list[int]:
        return [round(side * side_at_299 / 299) for side in image.shape[1:]]

    height, width = scaled(die.randint(310, 330))
    full_height, full_width = scaled(331)
    top, left = die.randint(0, full_height - height), die.randint(0, full_width - width)
    resized = F.interpolate(image[None], (height, width), mode="bilinear")
    return F.pad(resized, (left, full_width - width - left, top, full_height - height - top))
