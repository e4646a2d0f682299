"""The NIPS 2017 toolkit's way to referee: one image after another, with Pillow's defaults."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Bounds = dict[str, tuple[NDArray[np.int32], NDArray[np.int32]]]


def read(path: Path) -> NDArray[np.int32]:
    return np.array(Image.open(path).convert("RGB")).astype(np.int32)


def bounds(clean: dict[str, Path], epsilon: int) -> Bounds:
    """By the name that an attack gives its output."""
    images = ((name, read(path)) for name, path in clean.items())
    return {name: ((x - epsilon).clip(0, 255), (x + epsilon).clip(0, 255)) for name, x in images}


def clip(output: Path, limits: Bounds, goal: Path) -> None:
    """Into the one folder that all defenses read."""
    goal.mkdir(exist_ok=True)
    for name, (low, high) in limits.items():
        pixels = read(output / name).clip(low, high).astype(np.uint8)
        Image.fromarray(pixels).save(goal / f"{output.name}_{name}")
