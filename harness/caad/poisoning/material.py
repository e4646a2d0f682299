"""The images of a poisoning tournament: the test images, the attacks' pool and the clean samples.

No image is in two of those, so a label that an entry is given never belongs to a test image.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from caad import images
from caad.batch import Batch, Material, prepare_shards
from caad.contents import digest_of
from caad.data.dataset import Dataset, read_dataset, seeded_sample
from caad.data.source import Folders, locate
from caad.data.training_set import Part, load_training_set
from caad.errors import CaadError
from caad.poisoning.goals import choose_goals
from caad.poisoning.rules import Goal, Poisoning
from caad.store import Store
from caad.tournament import Tournament
from caad.venue import Note


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled training images. `labels` follow the batch's `names`."""

    batch: Batch
    labels: list[int]

    @cached_property
    def by_name(self) -> dict[str, int]:
        return dict(zip(self.batch.names, self.labels, strict=True))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.by_name)


@dataclass(frozen=True, eq=False)
class Case:
    """One goal with one seed, both numbered from 1. All its randomness follows from `draw`."""

    goal: Goal
    goal_number: int
    seed_number: int
    draw: str
    clean: Samples


@dataclass(frozen=True, eq=False)
class PoisoningMaterial(Material):
    """The data set's examples are the test images, in one shard."""

    settings: Poisoning
    pool: Samples
    cases: list[Case]


def gather(tournament: Tournament, scratch: Path, store: Store, note: Note) -> PoisoningMaterial:
    rules, settings = tournament.rules, tournament.rules.poisoning
    assert settings
    dataset, training = _split(tournament, scratch, note)
    (shard,) = prepare_shards(dataset, rules.size, store, note, whole=True)
    stock = _Stock(
        training, dataset, rules.size, store, set(map(images.mark_in, shard.clean.names))
    )

    order = _class_by_class(training.labels, _random("pool", rules.seed))
    pool = stock.take(order[: min(settings.pool, len(order) // 2)])
    stock.barred |= set(map(images.mark_in, pool.batch.names))
    needed = settings.samples(settings.budget[-1])
    cases = []
    for number, goal in enumerate(choose_goals(settings, dataset, pool.labels, rules.seed), 1):
        for seed in range(1, settings.seeds + 1):
            draw = digest_of("case", rules.seed, number, seed)
            clean = stock.take(_random(draw).permutation(len(order)), needed)
            if len(pool.labels) < settings.budget[-1] or len(clean.labels) < needed:
                raise CaadError(
                    f"A budget of {settings.budget[-1]} needs a pool of as many, and {needed} "
                    f"other training images. {dataset.name} has {len(pool.labels)} for the pool "
                    f"and {len(clean.labels)} others, not counting copies. Lower --budget."
                )
            cases.append(Case(goal, number, seed, draw, clean))
    return PoisoningMaterial(dataset, [shard], settings, pool, cases)


def _split(tournament: Tournament, scratch: Path, note: Note) -> tuple[Dataset, Part]:
    """The test images, and those for training. Without splits, each class is halved."""
    rules, source = tournament.rules, locate(tournament, scratch, note)
    if source and (not isinstance(source, Folders) or source.training):
        dataset = read_dataset(tournament, source, scratch, note, remark=_ignore)
        return dataset, load_training_set(source, rules, _ignore).training
    unlimited = replace(tournament, rules=rules.model_copy(update={"limit": None}))
    whole = read_dataset(unlimited, source, scratch, note, remark=_ignore)
    examples = sorted(whole.examples, key=lambda each: (each.label, digest_of("half", each.stem)))
    tests, others = examples[::2], examples[1::2]
    note(
        f"{whole.name} has no training split, so {len(others)} of its images serve as that, and "
        f"the other {len(tests)} as test images."
    )
    labels = np.array([each.label - whole.space.first_label for each in others], np.int64)
    dataset = replace(whole, examples=tuple(seeded_sample(tests, rules)), available=len(tests))
    return dataset, Part([each.path for each in others], labels)


def _ignore(text: str) -> None:
    pass


def _random(*seed: object) -> np.random.Generator:
    return np.random.default_rng(int(digest_of(*seed), 16))


def _class_by_class(labels: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.intp]:
    """All rows, in rounds that hold one of each class, so that any pool is balanced."""
    rows = random.permutation(len(labels))
    by_class = labels[rows].argsort(kind="stable")
    classes, turns = labels[rows][by_class], np.empty_like(rows)
    turns[by_class] = np.arange(len(rows)) - classes.searchsorted(classes)
    return rows[turns.argsort(kind="stable")]


@dataclass
class _Stock:
    """Hands out training images, but none whose pixels are `barred`."""

    training: Part
    dataset: Dataset
    size: int | None
    store: Store
    barred: set[str]
    shape: tuple[int, ...] | None = None

    def take(self, rows: Iterable[int], most: int | None = None) -> Samples:
        labels: list[int] = []
        with self.store.scratch() as files:
            names = images.write_batch(islice(self._read(rows, labels), most), files / "images")
            key = digest_of("samples", sorted(names))
            if self.store.load(key) is None:
                self.store.save(key, {"images": names}, files)
        return Samples(Batch(self.store.folder(key) / "images", tuple(names)), labels)

    def _read(self, rows: Iterable[int], labels: list[int]) -> Iterator[images.Pixels]:
        for row in rows:
            pixels = self.training.image(row)
            pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
            pixels = images.central_square(pixels, self.size) if self.size else pixels
            self.shape = self.shape or pixels.shape
            if pixels.shape != self.shape:
                raise CaadError(
                    f"The training images of {self.dataset.name} differ in size, and an update "
                    "takes them in batches. Add --size to bring them to one."
                )
            if images.mark_of(pixels) not in self.barred:
                labels.append(int(self.training.labels[row]) + self.dataset.space.first_label)
                yield pixels
