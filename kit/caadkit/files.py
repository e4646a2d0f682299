"""An entry's files. Labels count from `first_label` in files and from 0 in Python."""

import csv
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]


def attack_arguments() -> tuple[Path, Path, int]:
    """The input folder, the output folder, and epsilon in 0-255 units."""
    if len(sys.argv) != 4:
        sys.exit(f"usage: {sys.argv[0]} INPUT_DIR OUTPUT_DIR EPSILON")
    return Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])


def defense_arguments() -> tuple[Path, Path]:
    """The input folder and the file for the answers."""
    if len(sys.argv) != 3:
        sys.exit(f"usage: {sys.argv[0]} INPUT_DIR OUTPUT_FILE")
    return Path(sys.argv[1]), Path(sys.argv[2])


def image_paths(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.png"))


def read_image(path: Path) -> Pixels:
    """RGB pixels, (H, W, 3)."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def write_image(path: Path, pixels: Pixels) -> None:
    # The referee reads the file once and deletes it, so compression would only cost time.
    Image.fromarray(pixels).save(path, compress_level=0)


def read_targets(folder: Path, first_label: int) -> dict[str, int] | None:
    """The target class by file name, or None in the non-targeted game."""
    path = folder / "target_class.csv"
    return read_labels(path, first_label) if path.exists() else None


def read_labels(path: Path, first_label: int) -> dict[str, int]:
    """The class by file name, from rows of `name.png,label`."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        return {name: int(label) - first_label for name, label in filter(None, csv.reader(file))}


def write_answers(path: Path, answers: Iterable[tuple[str, int]], first_label: int) -> None:
    """Write (file name, class) pairs as they come, so that a time-out loses only the rest."""
    with path.open("w", newline="", encoding="utf-8", buffering=1) as file:
        csv.writer(file).writerows((name, label + first_label) for name, label in answers)
