"""Read what an entry wrote, trusting none of it."""

import csv
import io
import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from caad import images
from caad.batch import Batch
from caad.data.labels import NO_ANSWER, LabelSpace, stem_of, whole_number
from caad.threads import ahead

MAX_ANSWER_BYTES = 16 << 20


@dataclass(frozen=True)
class Clipping:
    """`faults` counts the replaced outputs by reason, and `excesses` are in levels past epsilon.

    `repeated` and `unknown` say whether an input had several outputs, and an output no input.
    `changes` has `images.change` for each image that counts.
    """

    names: list[str]
    faults: Counter[str]
    excesses: list[int]
    changes: list[tuple[int, float]]
    repeated: bool
    unknown: bool


@dataclass(frozen=True)
class AnswerSheet:
    """`labels` are by image stem. `faults` say what else the file holds."""

    labels: dict[str, int]
    faults: list[str]


def clip_outputs(batch: Batch, output: Path, epsilon: int, folder: Path) -> Clipping:
    """Write one image per input into `folder`: the output clipped, or else the clean image."""
    faults: Counter[str] = Counter()
    excesses, changes = [], []
    written = images_by_stem(output)

    def score(name: str) -> tuple[tuple[str, bytes], str, int, tuple[int, float]]:
        clean, fault = images.read_stored(batch.folder, name), ""
        try:
            pixels = read_output(output, written.get(stem_of(name), []), clean)
        except images.BadImage as error:
            pixels, fault = clean, str(error)
        change = images.change(pixels, clean)
        if (excess := change[0] - epsilon) > 0:
            pixels = images.clipped(pixels, clean, epsilon)
            change = images.change(pixels, clean)
        return images.packed(pixels), fault, excess, change

    def counted() -> Iterator[tuple[str, bytes]]:
        scored = (map if batch.small else ahead)(score, batch.sorted_names)
        for file, fault, excess, change in scored:
            if fault:
                faults[fault] += 1
            if excess > 0:
                excesses.append(excess)
            changes.append(change)
            yield file

    with batch.turn():
        names = images.write_packed(counted(), folder)
    stems = set(map(stem_of, batch.names))
    repeated = any(len(written.get(stem, [])) > 1 for stem in stems)
    unknown = not written.keys() <= stems
    return Clipping(names, faults, excesses, changes, repeated, unknown)


def read_answers(path: Path, stems: Collection[str], space: LabelSpace) -> AnswerSheet:
    """An invalid label, or two that differ for one image, are no answer."""
    data = _read_plain_file(path, MAX_ANSWER_BYTES)
    if data is None:
        unfit = f"its answers are no plain file, or larger than {MAX_ANSWER_BYTES >> 20} MB"
        return AnswerSheet({}, [unfit] if os.path.lexists(path) else [])
    reader = csv.reader(io.StringIO(data.decode("utf-8-sig", errors="replace"), newline=""))
    rows = (cells for cells in reader if "".join(cells).strip())
    labels: dict[str, int] = {}
    faults, last_label = set(), space.last_label
    with suppress(csv.Error):  # The rows before the damage still count.
        for number, cells in enumerate(rows):
            name, text = cells[0], cells[1] if len(cells) > 1 else ""
            stem, label = stem_of(name.strip().rpartition("/")[2]), whole_number(text)
            if stem not in stems:
                if number or label is not None:  # Otherwise it is a header.
                    unknown = "answered for names that no input has"
                    faults.add(unknown if text else "wrote rows with no label after a comma")
                continue
            if label is None:
                faults.add("answered with text, or with a number that is no label")
                label = NO_ANSWER
            elif label > last_label:  # 0 is always an answer: ImageNet's background class.
                faults.add("answered with a label out of range")
                label = NO_ANSWER
            if stem in labels:
                faults.add("answered twice for an image, which counts once if the two agree")
            labels[stem] = label if labels.get(stem, label) == label else NO_ANSWER
    return AnswerSheet(labels, sorted(faults))


def count_written(path: Path) -> int:
    """How far an entry has come: the files in its output folder, or the lines of its answers."""
    with suppress(OSError), os.scandir(path) as items:
        return sum(1 for _ in items)
    return (_read_plain_file(path, MAX_ANSWER_BYTES) or b"").count(b"\n")


def images_by_stem(output: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    with suppress(OSError), os.scandir(output) as items:
        for item in items:
            if (stem := stem_of(item.name)) != item.name:
                found.setdefault(stem, []).append(item.name)
    return found


def read_output(output: Path, names: list[str], clean: images.Pixels) -> images.Pixels:
    """Of several files for one input, the PNG counts."""
    if not names:
        raise images.BadImage("is missing")
    path = output / max(names, key=lambda name: (name.lower().endswith(".png"), name))
    data = _read_plain_file(path, 4 * clean.size + (1 << 20))
    if data is None:
        plain = os.path.isfile(path) and not os.path.islink(path)  # noqa: PTH113, PTH114 (never raise)
        raise images.BadImage("is too large a file" if plain else "is a link or no plain file")
    height, width, _ = clean.shape
    return images.decode(data, (width, height))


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
