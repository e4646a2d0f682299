"""The images that one job receives."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caad import images
from caad.contents import Contents, digest_of
from caad.data.dataset import Dataset, Example
from caad.data.labels import some
from caad.store import Store
from caad.threads import ahead

BATCH_IMAGES = 1000
SMALL_IMAGE_BYTES = 16 << 10
_SMALL_FILES = threading.Lock()


@dataclass(frozen=True, eq=False)
class Batch:
    """PNG files in the store, named by their pixels. `names` follow the data set's order.

    Jobs see and answer in the order of `sorted_names`, which depends on the pixels alone.
    """

    folder: Path
    names: tuple[str, ...]

    @cached_property
    def sorted_names(self) -> list[str]:
        return sorted(self.names)

    @property
    def paths(self) -> dict[str, Path]:
        return {name: self.folder / name for name in self.names}

    @cached_property
    def digest(self) -> str:
        return digest_of(self.sorted_names)

    @cached_property
    def data_order(self) -> NDArray[np.intp]:
        """The place of each of `names` among `sorted_names`."""
        places = {name: place for place, name in enumerate(self.sorted_names)}
        return np.array([places[name] for name in self.names], np.intp)

    @cached_property
    def small(self) -> bool:
        return bool(self.names) and (self.folder / self.names[0]).stat().st_size < SMALL_IMAGE_BYTES

    def turn(self) -> AbstractContextManager[object]:
        """Hold it while going through the files. With small ones, one thread works at a time.

        Several would spend half of their time on passing the GIL.
        """
        return _SMALL_FILES if self.small else nullcontext()

    def in_data_order[T](self, values: Sequence[T]) -> list[T]:
        return [values[place] for place in self.data_order.tolist()]


@dataclass(frozen=True, eq=False)
class Shard:
    """The examples at `indices`: their clean images, and the target of each by file name."""

    indices: list[int]
    clean: Batch
    targets: dict[str, int]


@dataclass(frozen=True, eq=False)
class Material:
    """The images that a contest is played on."""

    dataset: Dataset
    shards: list[Shard]


def prepare_shards(
    dataset: Dataset, size: int | None, store: Store, note: Callable[[str], None],
    whole: bool = False,
) -> list[Shard]:  # fmt: skip
    """Write the clean images anew, which drops their names, metadata and file times."""
    most = len(dataset.examples) if whole else BATCH_IMAGES
    # Ids often go by class, and a batch of one class would give its labels away.
    order = sorted(range(len(dataset.examples)), key=lambda i: digest_of(dataset.examples[i].id))
    shards, sizes = [], set()
    for first in range(0, len(order), most):
        indices = sorted(order[first : first + most])
        examples = [dataset.examples[index] for index in indices]
        sources = Contents.of({str(i): e.path.resolve() for i, e in enumerate(examples)})
        key = digest_of("clean", sources.digest, size)
        record = store.load(key) or _write_clean(key, sources, size, store)
        clean = Batch(store.folder(key) / "images", tuple(record["images"]))
        targets = {name: e.target for name, e in zip(clean.names, examples, strict=True)}
        shards.append(Shard(indices, clean, targets))
        sizes.update(record["sizes"])
    if len(sizes) > 1:
        note(
            f"The images have {len(sizes)} sizes, and entries get them so. Those of 2017 and 2018 "
            "expect 299 by 299 pixels: --size 299 gives them that."
        )
    for remark in _duplicates(dataset, shards):
        note(remark)
    return shards


def _write_clean(key: str, sources: Contents, size: int | None, store: Store) -> dict[str, Any]:
    sizes = set()

    def packed(path: Path) -> tuple[str, bytes]:
        pixels = images.decode_original(path)
        pixels = images.central_square(pixels, size) if size else pixels
        sizes.add(f"{pixels.shape[1]}x{pixels.shape[0]}")
        return images.packed(pixels)

    # An entry can see in which order its files were made, so that is not the data set's.
    order = sorted(sources.paths, key=lambda place: digest_of(sources.digest, place))
    small = sources.size < SMALL_IMAGE_BYTES * len(order)
    with store.scratch() as files:
        made = (map if small else ahead)(packed, map(sources.paths.__getitem__, order))
        written = dict(zip(order, images.write_packed(made, files / "images"), strict=True))
        name_for = images.namer()
        names = [name_for(images.mark_in(written[place])) for place in sources.paths]
        record = {"images": names, "sizes": sorted(sizes)}
        sources.check_unchanged()
        store.save(key, record, files)
    return record


def _duplicates(dataset: Dataset, shards: list[Shard]) -> Iterator[str]:
    by_pixels: dict[str, list[Example]] = {}
    for shard in shards:
        for index, name in zip(shard.indices, shard.clean.names, strict=True):
            by_pixels.setdefault(images.mark_in(name), []).append(dataset.examples[index])
    groups = [group for group in by_pixels.values() if len(group) > 1]
    at_odds = [group for group in groups if len({example.label for example in group}) > 1]
    for found, remark in (
        (groups, "Some images are duplicates, and each copy is played and scored"),
        (at_odds, "Some duplicates have different labels, so no defense can get all right"),
    ):
        if found:
            yield f"{remark}: {some([' = '.join(e.id for e in group[:3]) for group in found])}"
