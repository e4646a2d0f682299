"""A data set's images for training, and those held out to measure it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from caad import images
from caad.contents import digest_of, file_digest
from caad.data import files
from caad.data.labels import LabelSpace, Row, csv_files, some
from caad.data.packed import Packed
from caad.data.source import Folders, Listing, read_folder, read_packed
from caad.errors import CaadError
from caad.images import Pixels
from caad.tournament import Rules

HELD_OUT_SHARE = 10  # One image in so many, where the data set has no splits.


@dataclass(frozen=True, eq=False)
class Part:
    """`sources` are files or (H, W, 1 or 3) arrays, and `labels` count from 0."""

    sources: Sequence[Path] | Pixels
    labels: NDArray[np.int64]

    @property
    def digest(self) -> str:
        if isinstance(self.sources, np.ndarray):
            contents = [sha256(np.ascontiguousarray(self.sources).data).hexdigest()]
        else:
            contents = [file_digest(path) for path in self.sources]
        return digest_of(contents, self.labels.tolist())

    def image(self, index: int) -> Pixels:
        source = self.sources[index]
        return images.decode_original(source) if isinstance(source, Path) else source

    def sample(self, count: int | None, seed: int) -> "Part":
        rows = np.sort(np.random.default_rng(seed).permutation(len(self.labels))[:count])
        if isinstance(self.sources, np.ndarray):
            return Part(self.sources[rows], self.labels[rows])
        return Part([self.sources[row] for row in rows.tolist()], self.labels[rows])

    def save(self, stem: Path, shape: tuple[int, int]) -> bool:
        """Write STEM.images.npy at `shape`, (H, W), and STEM.labels.npy. Is any image in colour?

        Images are resized whole, as the kit's models see them. The file may exceed the memory.
        """
        np.save(f"{stem}.labels.npy", self.labels)
        full = len(self.labels), *shape, 3
        array = np.lib.format.open_memmap(f"{stem}.images.npy", "w+", np.uint8, full)

        def put(index: int) -> bool:
            pixels = self.image(index)
            if pixels.shape[:2] != shape:
                whole = Image.fromarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
                pixels = np.asarray(whole.resize(shape[::-1], Image.Resampling.BILINEAR))
            array[index] = pixels
            return bool((pixels != pixels[..., :1]).any())

        if isinstance(self.sources, np.ndarray) and self.sources.shape[1:3] == shape:
            array[:] = self.sources
            return bool(self.sources.shape[3] == 3)
        with ThreadPoolExecutor() as pool:
            return any(list(pool.map(put, range(len(array)))))


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`kind` is the named data set whose format it has. A contest may play the `separate` ones."""

    space: LabelSpace
    training: Part
    held_out: Part
    separate: bool
    kind: str | None = None


def load_training_set(
    source: Packed | Folders | None, rules: Rules, note: Callable[[str], None]
) -> TrainingSet:
    if source is None:
        raise CaadError(
            f"{rules.dataset} has no training images. Give mnist, cifar10 or a folder of classes."
        )
    if isinstance(source, Packed):
        (space, training), (_, held_out) = (read_packed(source, t, rules) for t in (True, False))
        return TrainingSet(space, Part(*training), Part(*held_out), True, source.kind)
    if source.training is None:
        return _split_up(read_folder(source.played, rules, note, split=False), source.played)
    listings = (
        read_folder(source.training, rules, note, split=True),
        read_folder(source.played, rules, lambda text: None, split=True),
    )
    by_folder = [{_class_folder(row): row.label for row in rows} for _, rows, _ in listings]
    pairs = by_folder[0].items() | by_folder[1].items()
    agree = len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})
    if listings[0][0] != listings[1][0] or not (agree or csv_files(source.training)):
        raise CaadError(
            f"{source.training} and {source.played} do not have the same classes, so their labels "
            f"would differ: {some(sorted(by_folder[0].keys() ^ by_folder[1].keys()))}. List all "
            f"classes in {source.played.parent / 'classes.txt'}, one a line."
        )
    training_part, held_out_part = (_part(listing, listing[1]) for listing in listings)
    return TrainingSet(listings[0][0], training_part, held_out_part, separate=True)


def _class_folder(row: Row) -> str:
    return row.id.partition("/")[0]


def _split_up(listing: Listing, folder: Path) -> TrainingSet:
    """Each class gives its share, and always the same images."""
    space, rows, _ = listing
    if len(rows) < HELD_OUT_SHARE:
        raise CaadError(f"{folder} has {len(rows)} images; training needs {HELD_OUT_SHARE}.")
    rows = sorted(rows, key=lambda row: (row.label, digest_of("held out", row.id)))
    held_out = rows[HELD_OUT_SHARE - 1 :: HELD_OUT_SHARE]
    del rows[HELD_OUT_SHARE - 1 :: HELD_OUT_SHARE]
    return TrainingSet(space, _part(listing, rows), _part(listing, held_out), separate=False)


def _part(listing: Listing, rows: list[Row]) -> Part:
    space, _, paths = listing
    if missing := [row for row in rows if row.id not in paths]:
        raise CaadError(files.explain_missing(missing))
    rows = sorted(rows, key=lambda row: row.id)
    labels = np.array([row.label - space.first_label for row in rows], np.int64)
    return Part([paths[row.id] for row in rows], labels)
