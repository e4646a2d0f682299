"""A data set, chosen by name or path."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from caad import places
from caad.contents import digest_of
from caad.data import files
from caad.data.class_names import Names, class_names
from caad.data.labels import LabelSpace, Row, read_rows, some, stem_of
from caad.data.packed import Packed
from caad.data.sample import prepare_sample
from caad.data.source import (
    Folders,
    declared_space,
    descriptor,
    locate,
    read_folder,
    read_names,
    read_packed,
)
from caad.errors import CaadError
from caad.images import write_batch
from caad.tournament import Rules, Tournament


@dataclass(frozen=True)
class Example:
    """Labels are as they stand in files: counted from the data set's first label."""

    id: str
    path: Path
    label: int
    target: int

    @property
    def stem(self) -> str:
        return stem_of(self.id)


@dataclass(frozen=True)
class Dataset:
    """A named data set is `public`, and its label space is declared rather than assumed.

    `examples` are a sample of the `available` images. `class_names` are by label, where known.
    """

    name: str
    space: LabelSpace
    examples: tuple[Example, ...]
    available: int
    public: bool
    class_names: Names


def load_dataset(tournament: Tournament, scratch: Path, note: Callable[[str], None]) -> Dataset:
    """The tournament's images: downloaded if need be, or unpacked into `scratch`."""
    return read_dataset(tournament, locate(tournament, scratch, note), scratch, note, note)


def read_dataset(
    tournament: Tournament, source: Packed | Folders | None, scratch: Path,
    note: Callable[[str], None], remark: Callable[[str], None],
) -> Dataset:  # fmt: skip
    """`remark` takes what is said of targets, and of training images that go unused."""
    rules = tournament.rules
    if source is None:
        return load_named(places.dataset_descriptors()[rules.dataset], rules, note)
    named = rules.dataset in places.dataset_descriptors()
    name = rules.dataset if named else str(tournament.dataset_path)
    if isinstance(source, Packed):
        return _load_packed(name, source, rules, scratch)
    if source.training:
        remark(f"The contest plays {source.played.name}/, and leaves {source.training.name}/ out.")
    space, rows, paths = read_folder(source.played, rules, note, split=bool(source.training))
    names = read_names(source.played, space, rows, split=bool(source.training))
    available, rows = len(rows), seeded_sample(rows, rules)
    if drawn := sum(row.target is None for row in rows):
        remark(f"{drawn} images have no TargetClass. Theirs are drawn from the seed.")
    if free := [row.id for row in rows if row.target == row.label]:
        remark(f"The TargetClass is the TrueLabel, and so a free hit, for: {some(free)}")
    examples = _examples(rows, paths, space, rules.seed)
    return Dataset(name, space, examples, available, public=False, class_names=names)


def _load_packed(name: str, packed: Packed, rules: Rules, scratch: Path) -> Dataset:
    """The test images, each known by its place in the file."""
    space, (pixels, labels) = read_packed(packed, False, rules)
    listed = [Row(f"{i:05}", label, None, name) for i, label in enumerate(labels.tolist())]
    rows = seeded_sample(listed, rules)
    chosen = (np.broadcast_to(pixels[int(row.id)], (*pixels.shape[1:3], 3)) for row in rows)
    written = write_batch(chosen, scratch / ".images")
    paths = {row.id: scratch / ".images" / file for row, file in zip(rows, written, strict=True)}
    examples = _examples(rows, paths, space, rules.seed)
    names = class_names(space, descriptor(packed.kind).get("class_names", ()))
    return Dataset(name, space, examples, len(listed), public=True, class_names=names)


def load_named(path: Path, rules: Rules, note: Callable[[str], None]) -> Dataset:
    """The data set of a descriptor in `datasets/`."""
    facts = tomllib.loads(path.read_text(encoding="utf-8"))
    space = declared_space(path.stem, rules, facts)
    folder = places.cache() / "datasets" / path.stem
    if "url" in facts:
        from caad.data.download import Download

        download = Download(facts["url"], path.with_suffix(".sha256"), folder, note)
        download.fetch(["images.csv"])
    else:
        prepare_sample(folder, facts["size"], space)
    listed = read_rows(folder, space)
    rows = seeded_sample(listed, rules)
    names = {row.id: f"images/{row.id}.png" for row in rows}
    if "url" in facts:
        download.fetch(list(names.values()))
    examples = _examples(rows, {key: folder / names[key] for key in names}, space, rules.seed)
    return Dataset(
        path.stem, space, examples, len(listed), public=True, class_names=class_names(space)
    )


def seeded_sample[Item: (Row, Example)](rows: Sequence[Item], rules: Rules) -> list[Item]:
    """In the order of their ids, so that sorting the CSV changes nothing. Samples are nested."""
    chosen = sorted(rows, key=lambda row: digest_of("sample", rules.seed, row.stem))[: rules.limit]
    return sorted(chosen, key=lambda row: row.stem)


def _examples(
    rows: list[Row], paths: Mapping[str, Path], space: LabelSpace, seed: int
) -> tuple[Example, ...]:
    if missing := [row for row in rows if row.id not in paths]:
        raise CaadError(files.explain_missing(missing))
    return tuple(
        Example(row.id, paths[row.id], row.label, _target(row, space, seed)) for row in rows
    )


def _target(row: Row, space: LabelSpace, seed: int) -> int:
    """The CSV's target, or else a seeded draw among the wrong classes."""
    if row.target is not None:
        return row.target
    shift = 1 + int(digest_of("target", seed, row.stem), 16) % (space.classes - 1)
    return space.first_label + (row.label - space.first_label + shift) % space.classes
