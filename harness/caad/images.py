"""Images as the referee reads, names and writes them."""

import hashlib
import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from caad import files
from caad.errors import CaadError

Pixels = NDArray[np.uint8]

SUFFIXES = (".png", ".jpg", ".jpeg")
MAX_PIXELS = 4096 * 4096

# Pillow warns of huge images, which we refuse, and of the transparency that we drop.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", "Palette images with Transparency")


class BadImage(Exception):
    """The message completes the sentence "The image ..."."""


def decode(file: Path | bytes, size: tuple[int, int] | None = None) -> Pixels:
    """RGB pixels, (H, W, 3). The header is held to `size`, (W, H), before anything is unpacked."""
    too_large = "has the wrong size" if size else f"has more than {MAX_PIXELS:,} pixels"
    try:
        source = file if isinstance(file, Path) else io.BytesIO(file)
        with Image.open(source, formats=("PNG", "JPEG")) as image:
            if size not in (None, image.size) or image.width * image.height > MAX_PIXELS:
                raise BadImage(too_large)
            if image.mode.startswith("I"):
                raise BadImage("has more than 8 bits per value")
            if image.format == "PNG" and image.tile[0].args == "RGB":
                # Twice as quick. Pillow has the last word on a file that this one refuses.
                with suppress(imagecodecs.SpngError, ValueError):
                    data = files.read(file) if isinstance(file, Path) else file
                    pixels = np.empty((image.height, image.width, 3), np.uint8)
                    return imagecodecs.spng_decode(data, out=pixels)
            if size is None and image.format != "PNG":  # A camera's photograph, maybe on its side.
                ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except BadImage:
        raise
    except Image.DecompressionBombError:
        raise BadImage(too_large) from None
    except Exception as error:  # Pillow has many ways to say that a file is damaged.
        raise BadImage("is not a readable PNG or JPEG") from error


def read_stored(folder: Path, name: str) -> Pixels:
    """One that `write_batch` wrote, which needs none of the checks of `decode`."""
    try:
        return imagecodecs.spng_decode(files.read(f"{folder}/{name}"))
    except (imagecodecs.SpngError, ValueError):
        raise CaadError(
            f"{folder / name} is damaged. Delete {folder.parent}, and run again."
        ) from None


def decode_original(path: Path) -> Pixels:
    """An image of the organiser's data set."""
    try:
        return decode(path)
    except BadImage as error:
        raise CaadError(f"The data set's image {path} {error}.") from None


def central_square(pixels: Pixels, side: int) -> Pixels:
    return np.asarray(ImageOps.fit(Image.fromarray(pixels), (side, side)))


def change(pixels: Pixels, clean: Pixels) -> tuple[int, float]:
    """The largest and the root mean square difference, in levels."""
    largest, length = (cv2.norm(pixels, clean, norm) for norm in (cv2.NORM_INF, cv2.NORM_L2))
    return int(largest), length / clean.size**0.5


def clipped(pixels: Pixels, clean: Pixels, epsilon: int) -> Pixels:
    """OpenCV's sums saturate, so the bounds stay within 0-255."""
    reach = np.full_like(clean, epsilon)
    low, high = cv2.subtract(clean, reach), cv2.add(clean, reach)
    return np.asarray(cv2.min(cv2.max(pixels, low), high), np.uint8)


def mark_of(pixels: Pixels) -> str:
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:24]


def mark_in(name: str) -> str:
    """The `mark_of` an image that `write_batch` has named."""
    return name.partition("_")[0]


def packed(pixels: Pixels) -> tuple[str, bytes]:
    """Its mark, and its PNG file.

    These files are read a few times and never sent anywhere: storing the rows as they are is a
    hundred times quicker than Pillow's default compression, for under twice the bytes.
    """
    pixels, no_filter = np.ascontiguousarray(pixels), imagecodecs.PNG.FILTER.NONE
    return mark_of(pixels), bytes(imagecodecs.png_encode(pixels, level=0, filter=no_filter))


def write_batch(images: Iterable[Pixels], folder: Path) -> list[str]:
    """Write each image under a hash of its pixels and an occurrence number; return the names."""
    return write_packed(map(packed, images), folder)


def write_packed(images: Iterable[tuple[str, bytes]], folder: Path) -> list[str]:
    folder.mkdir()
    name_for, names = namer(), []
    for mark, data in images:
        names.append(name_for(mark))
        files.write(f"{folder}/{names[-1]}", data)
    return names


def namer() -> Callable[[str], str]:
    """Names a batch's images by their marks, counting those that are alike."""
    seen: defaultdict[str, count[int]] = defaultdict(count)
    return lambda mark: f"{mark}_{next(seen[mark])}.png"
