"""The images that one job receives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from caad import images
from caad.contents import digest_of, file_digest
from caad.data.dataset import Dataset, Example
from caad.errors import CaadError
from caad.store import Store

BATCH_IMAGES = 1000

T = TypeVar("T")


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

    @cached_property
    def digest(self) -> str:
        return digest_of(self.sorted_names)

    def in_data_order(self, values: Sequence[T]) -> list[T]:
        by_name = dict(zip(self.sorted_names, values, strict=True))
        return [by_name[name] for name in self.names]


@dataclass(frozen=True, eq=False)
class Shard:
    """A stretch of the data set: its clean images, and the target class of each by file name."""

    span: slice
    clean: Batch
    targets: dict[str, int]


def prepare_shards(dataset: Dataset, store: Store) -> list[Shard]:
    """Write the clean images anew, which drops their names, metadata and file times."""
    shards = []
    for first in range(0, len(dataset.examples), BATCH_IMAGES):
        span = slice(first, first + BATCH_IMAGES)
        examples = dataset.examples[span]
        key = digest_of("clean", [file_digest(example.path) for example in examples])
        record = store.load(key)
        if record is None:
            with store.scratch() as files:
                record = {"images": images.write_batch(_decoded(examples), files / "images")}
                store.save(key, record, files)
        clean = Batch(store.folder(key) / "images", tuple(record["images"]))
        targets = {name: e.target for name, e in zip(clean.names, examples, strict=True)}
        shards.append(Shard(span, clean, targets))
    return shards


def _decoded(examples: Sequence[Example]) -> Iterator[images.Pixels]:
    for example in examples:
        try:
            yield images.decode(example.path)
        except images.BadImage as error:
            raise CaadError(f"The data set's image {example.path} {error}.") from None
