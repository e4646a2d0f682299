"""Images as the referee reads, names and writes them."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import cv2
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

# These files are read a few times and never sent anywhere: storing the rows as they are is some
# fifty times quicker than Pillow's default compression, for under twice the bytes.
_STORED_PNG = (
    *(cv2.IMWRITE_PNG_COMPRESSION, 0),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE),
)


class BadImage(Exception):
    """The message completes the sentence "The image ..."."""


def decode(file: Path | IO[bytes], size: tuple[int, int] | None = None) -> Pixels:
    """RGB pixels, (H, W, 3). The header is held to `size`, (W, H), before anything is unpacked."""
    too_large = "has the wrong size" if size else f"has more than {MAX_PIXELS:,} pixels"
    try:
        with Image.open(file, formats=("PNG", "JPEG")) as image:
            if size not in (None, image.size) or image.width * image.height > MAX_PIXELS:
                raise BadImage(too_large)
            if image.mode.startswith("I"):
                raise BadImage("has more than 8 bits per value")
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
    """One that `write_batch` wrote. OpenCV reads it several times as quickly as `decode`."""
    data = np.frombuffer(files.read(f"{folder}/{name}"), np.uint8)
    pixels = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if data.size else None
    if pixels is None:
        raise CaadError(f"{folder / name} is damaged. Delete {folder.parent}, and run again.")
    return np.asarray(pixels, np.uint8)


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


def encode(pixels: Pixels, kind: str, options: Sequence[int]) -> memoryview:
    """`options` are OpenCV's."""
    return cv2.imencode(f".{kind}", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].data


def mark_of(pixels: Pixels) -> str:
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:24]


def mark_in(name: str) -> str:
    """The `mark_of` an image that `write_batch` has named."""
    return name.partition("_")[0]


def write_batch(images: Iterable[Pixels], folder: Path) -> list[str]:
    """Write each image under a hash of its pixels and an occurrence number; return the names."""
    folder.mkdir()
    seen: Counter[str] = Counter()
    names = []
    for pixels in images:
        stem = mark_of(pixels)
        names.append(f"{stem}_{seen[stem]}.png")
        seen[stem] += 1
        files.write(f"{folder}/{names[-1]}", encode(pixels, "png", _STORED_PNG))
    return names
