"""Read what an entry wrote, trusting none of it."""

import csv
import io
import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from caad import images
from caad.batch import Batch
from caad.data.labels import LabelSpace, stem_of, whole_number
from caad.job import NO_ANSWER

MAX_ANSWER_BYTES = 16 << 20


@dataclass(frozen=True)
class Clipping:
    """`faults` counts the replaced outputs by reason, and `excesses` are in levels past epsilon."""

    names: list[str]
    faults: Counter[str]
    excesses: list[int]


def clip_outputs(batch: Batch, output: Path, epsilon: int, folder: Path) -> Clipping:
    """Write one image per input into `folder`: the output clipped, or else the clean image."""
    faults: Counter[str] = Counter()
    excesses = []

    def scored() -> Iterator[images.Pixels]:
        for name in batch.sorted_names:
            clean = images.decode(batch.folder / name)
            try:
                pixels = _read_output(output, stem_of(name), clean)
            except images.BadImage as error:
                faults[str(error)] += 1
                pixels = clean
            excess = int(cv2.absdiff(pixels, clean).max()) - epsilon
            if excess > 0:
                excesses.append(excess)
                # In uint8 throughout: the bounds are brought within 0-255 before they can wrap.
                low = np.maximum(clean, epsilon) - epsilon
                high = np.minimum(clean, 255 - epsilon) + epsilon
                pixels = np.minimum(np.maximum(pixels, low), high)
            yield pixels

    return Clipping(images.write_batch(scored(), folder), faults, excesses)


def read_answers(path: Path, space: LabelSpace) -> dict[str, int]:
    """Labels by image stem. An invalid label, or two that differ for one image, are no answer."""
    text = (_read_plain_file(path, MAX_ANSWER_BYTES) or b"").decode("utf-8-sig", errors="replace")
    answers: dict[str, int] = {}
    with suppress(csv.Error):  # The rows before the damage still count.
        for cells in csv.reader(io.StringIO(text, newline="")):
            if len(cells) >= 2:
                stem = stem_of(cells[0].strip().rpartition("/")[2])
                label = whole_number(cells[1])
                # 0 is an answer even where labels start at 1: ImageNet's background class.
                if label is None or label > space.last_label:
                    label = NO_ANSWER
                answers[stem] = label if answers.get(stem, label) == label else NO_ANSWER
    return answers


def count_written(path: Path) -> int:
    """How far an entry has come: the files in its output folder, or the lines of its answers."""
    with suppress(OSError):
        if not path.is_symlink() and path.is_dir():
            return sum(1 for _ in os.scandir(path))
    return (_read_plain_file(path, MAX_ANSWER_BYTES) or b"").count(b"\n")


def _read_output(output: Path, stem: str, clean: images.Pixels) -> images.Pixels:
    """Of several files with the stem, the PNG counts."""
    height, width, _ = clean.shape
    for suffix in (*images.SUFFIXES, *map(str.upper, images.SUFFIXES)):
        if os.path.lexists(path := output / f"{stem}{suffix}"):
            data = _read_plain_file(path, 4 * clean.size + (1 << 20))
            if data is None:
                raise images.BadImage("is too large, or no plain file")
            return images.decode(io.BytesIO(data), (width, height))
    raise images.BadImage("is missing")


def _read_plain_file(path: Path, most_bytes: int) -> bytes | None:
    """None for a link, a FIFO, a folder, or a file that is absent or too large."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        status = os.fstat(descriptor)
        plain = stat.S_ISREG(status.st_mode) and status.st_size <= most_bytes
        return os.read(descriptor, status.st_size) if plain else None
    finally:
        os.close(descriptor)
