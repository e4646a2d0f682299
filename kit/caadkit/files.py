"""An entry's files. Labels count from `first_label` in files and from 0 in Python."""

import csv
import struct
import sys
import zlib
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
    """As a PNG whose rows are stored as they are. The referee reads it once and deletes it.

    Pillow filters the rows even with compression off, which takes ten times as long.
    """
    if path.suffix.lower() != ".png" or pixels.shape[2:] != (3,) or pixels.dtype != np.uint8:
        Image.fromarray(pixels).save(path)
        return
    height, width, _ = pixels.shape
    rows = np.zeros((height, 1 + 3 * width), np.uint8)  # Each begins with its filter: none.
    rows[:, 1:] = pixels.reshape(height, -1)
    header = struct.pack(">IIB4B", width, height, 8, 2, 0, 0, 0)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows.data, 0), b"IEND"):
            file.write(
                struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            )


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
