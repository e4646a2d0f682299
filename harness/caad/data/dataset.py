"""A data set, chosen by name or path."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from caad import places
from caad.archive import archive_stem, checked_archive
from caad.contents import digest_of
from caad.data import files
from caad.data.class_folders import read_class_folders
from caad.data.labels import LabelSpace, Row, csv_files, read_rows, some
from caad.data.sample import prepare_sample
from caad.errors import CaadError
from caad.tournament import Rules, Tournament


@dataclass(frozen=True)
class Example:
    """Labels are as they stand in files: counted from the data set's first label."""

    id: str
    path: Path
    label: int
    target: int


@dataclass(frozen=True)
class Dataset:
    """A named data set is `public`, and its label space is declared rather than assumed.

    `examples` are a sample of the `available` images.
    """

    name: str
    space: LabelSpace
    examples: tuple[Example, ...]
    available: int
    public: bool


def load_dataset(tournament: Tournament, scratch: Path, note: Callable[[str], None]) -> Dataset:
    """The tournament's images: downloaded if need be, or unpacked into `scratch`."""
    rules, descriptors = tournament.rules, places.dataset_descriptors()
    if rules.dataset in descriptors:
        return load_named(descriptors[rules.dataset], rules, note)
    source = folder = tournament.dataset_path
    if archive_stem(source):
        folder = scratch / source.name
        with checked_archive(source) as unpack:
            unpack(folder)
    elif not folder.is_dir():
        raise CaadError(
            f"The data set {rules.dataset} is neither a folder, nor a zip or tar archive, nor one "
            f"of {', '.join(descriptors)}."
        )
    folder = files.unwrapped(folder)
    if csv_files(folder) or len(files.subfolders(folder)) < 2:
        space = LabelSpace().overridden(rules.classes, rules.first_label)
        rows, paths = files.match(read_rows(folder, space), folder, note)
    else:
        space, rows, paths = read_class_folders(folder, rules, note)
    available, rows = len(rows), _sample(rows, rules)
    if drawn := sum(row.target is None for row in rows):
        note(f"{drawn} images have no TargetClass. Theirs are drawn from the seed.")
    if free := [row.id for row in rows if row.target == row.label]:
        note(f"The TargetClass is the TrueLabel, and so a free hit, for: {some(free)}")
    examples = _examples(rows, paths, space, rules.seed)
    return Dataset(str(source), space, examples, available, public=False)


def load_named(path: Path, rules: Rules, note: Callable[[str], None]) -> Dataset:
    """The data set of a descriptor in `datasets/`."""
    descriptor = tomllib.loads(path.read_text(encoding="utf-8"))
    space = LabelSpace(descriptor["classes"], descriptor["first_label"])
    if space.overridden(rules.classes, rules.first_label) != space:
        raise CaadError(
            f"{path.stem} has {space.classes} classes, counted from {space.first_label}. "
            "--classes and --first-label are for a folder of your own."
        )
    folder = places.cache() / "datasets" / path.stem
    if "url" in descriptor:
        from caad.data.download import Download

        download = Download(descriptor["url"], path.with_suffix(".sha256"), folder, note)
        download.fetch(["images.csv"])
    else:
        prepare_sample(folder, descriptor["size"], space)
    listed = read_rows(folder, space)
    rows = _sample(listed, rules)
    names = {row.id: f"images/{row.id}.png" for row in rows}
    if "url" in descriptor:
        download.fetch(list(names.values()))
    examples = _examples(rows, {key: folder / names[key] for key in names}, space, rules.seed)
    return Dataset(path.stem, space, examples, len(listed), public=True)


def _sample(rows: list[Row], rules: Rules) -> list[Row]:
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
