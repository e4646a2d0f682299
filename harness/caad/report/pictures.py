"""The examples' images, made small enough to travel inside the page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from caad import images
from caad.images import Pixels
from caad.store import Store

LARGEST_SIDE = 299
LOSSLESS_SIDE = 64
MOST_PIXELS = 6_000_000
MOST_BYTES = 15_000_000
# With every pixel's own colour, since that is where a perturbation lies.
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_OPTIMIZE, 1),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)


@dataclass(frozen=True)
class Gallery:
    """`pictures` are data URLs. Each of `examples` has the places of its three among them."""

    examples: list[dict[str, Any]]
    pictures: list[str]


def files_of(example: dict[str, Any], store: Store) -> list[Path]:
    """The clean image and the adversarial one."""
    places = example["clean"], example["adversarial"]
    return [store.folder(place["job"]) / "images" / place["file"] for place in places]


def gallery(examples: Sequence[dict[str, Any]], store: Store) -> Gallery:
    """Without the examples whose images have left the store."""
    side = min(LARGEST_SIDE, int((MOST_PIXELS / max(1, len(examples))) ** 0.5))
    found = [(each, seen) for each in examples if (seen := _views(files_of(each, store), side))]
    while True:
        places: dict[str, int] = {}
        shown = []
        for example, (views, sizes) in found:
            urls = (_data_url(view, side) for view in views)
            pictures = [places.setdefault(url, len(places)) for url in urls]
            shown.append(example | sizes | {"pictures": pictures})
        size = sum(map(len, places))
        if size <= MOST_BYTES or side == 1:
            return Gallery(shown, list(places))
        side = max(1, int(0.95 * side * (MOST_BYTES / size) ** 0.5))


def _views(files: list[Path], side: int) -> tuple[list[Pixels], dict[str, Any]] | None:
    """The two images, and their difference around mid-grey with its largest value at the limit."""
    try:
        clean, adversarial = map(images.decode, files)
    except images.BadImage:
        return None
    linf, rms = images.change(adversarial, clean)
    gain = max(1, 128 // max(1, linf))
    difference = cv2.addWeighted(adversarial, gain, clean, -gain, 128).astype(np.uint8)
    views = [_within(view, side) for view in (clean, adversarial, difference)]
    return views, {"linf": linf, "rms": round(rms, 1), "gain": gain}


def _within(pixels: Pixels, side: int) -> Pixels:
    """Pixels are dropped rather than averaged, which would wipe the perturbation out."""
    scale = min(1, side / max(pixels.shape[:2]))
    height, width = (max(1, round(length * scale)) for length in pixels.shape[:2])
    return np.asarray(
        cv2.resize(pixels, (width, height), interpolation=cv2.INTER_NEAREST), np.uint8
    )


def _data_url(pixels: Pixels, side: int) -> str:
    pixels = _within(pixels, side)
    kind, options = ("png", ()) if max(pixels.shape[:2]) <= LOSSLESS_SIDE else ("jpeg", _JPEG)
    data = cv2.imencode(f".{kind}", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].data
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
