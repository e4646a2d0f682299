"""A data set, chosen by name or path."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from caad import places
from caad.contents import digest_of
from caad.data.labels import LabelSpace, Row, read_rows
from caad.data.sample import prepare_sample
from caad.errors import CaadError
from caad.images import SUFFIXES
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
    """A named data set is `public`, and its label space is declared rather than assumed."""

    name: str
    space: LabelSpace
    examples: tuple[Example, ...]
    public: bool


def load_dataset(tournament: Tournament, note: Callable[[str], None]) -> Dataset:
    """The tournament's images, downloaded if need be."""
    rules, descriptors = tournament.rules, places.dataset_descriptors()
    if rules.dataset in descriptors:
        return load_named(descriptors[rules.dataset], rules, note)
    folder = tournament.dataset_path
    if not folder.is_dir():
        raise CaadError(
            f"The data set {rules.dataset} is neither a folder nor one of {', '.join(descriptors)}."
        )
    space = _with_rules(LabelSpace(), rules)
    rows = read_rows(folder, space)
    files = _image_files(folder)
    examples = _examples(_sample(rows, rules), files, space, rules.seed)
    if unlisted := sorted(files.keys() - {row.stem for row in rows}):
        note(f"{len(unlisted)} images have no row in the CSV and are left out: {_some(unlisted)}")
    return Dataset(str(folder), space, examples, public=False)


def load_named(path: Path, rules: Rules, note: Callable[[str], None]) -> Dataset:
    """The data set of a descriptor in `datasets/`."""
    descriptor = tomllib.loads(path.read_text(encoding="utf-8"))
    space = LabelSpace(descriptor["classes"], descriptor["first_label"])
    if _with_rules(space, rules) != space:
        raise CaadError(
            f"{path.stem} has {space.classes} classes, counted from {space.first_label}. "
            "`classes` and --first-label are for a folder of your own."
        )
    folder = places.cache() / "datasets" / path.stem
    if "url" in descriptor:
        from caad.data.download import Download

        download = Download(descriptor["url"], path.with_suffix(".sha256"), folder, note)
        download.fetch(["images.csv"])
        rows = _sample(read_rows(folder, space), rules)
        download.fetch([f"images/{row.id}.png" for row in rows])
    else:
        prepare_sample(folder, descriptor["size"], space)
        rows = _sample(read_rows(folder, space), rules)
    examples = _examples(rows, _image_files(folder), space, rules.seed)
    return Dataset(path.stem, space, examples, public=True)


def _with_rules(space: LabelSpace, rules: Rules) -> LabelSpace:
    given = {"classes": rules.classes, "first_label": rules.first_label}
    return replace(space, **{key: value for key, value in given.items() if value is not None})


def _sample(rows: list[Row], rules: Rules) -> list[Row]:
    """In the order of their ids, so that sorting the CSV changes nothing. Samples are nested."""
    chosen = sorted(rows, key=lambda row: digest_of("sample", rules.seed, row.stem))[: rules.limit]
    return sorted(chosen, key=lambda row: row.stem)


def _image_files(folder: Path) -> dict[str, list[Path]]:
    images = folder / "images" if (folder / "images").is_dir() else folder
    files: dict[str, list[Path]] = {}
    for path in sorted(images.iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("._"):
            files.setdefault(path.stem, []).append(path)
    return files


def _examples(
    rows: list[Row], files: dict[str, list[Path]], space: LabelSpace, seed: int
) -> tuple[Example, ...]:
    if missing := [row for row in rows if row.stem not in files]:
        raise CaadError(
            f"{missing[0].place}: there is no PNG or JPEG for {len(missing)} of the ids, in "
            f"images/ or beside the CSV: {_some([row.id for row in missing])}"
        )
    for row in rows:
        if len(files[row.stem]) > 1:
            both = " and ".join(map(str, files[row.stem]))
            raise CaadError(f"{row.place}: the id {row.id} could be {both}. Remove one.")
    return tuple(
        Example(row.id, files[row.stem][0], row.label, _target(row, space, seed)) for row in rows
    )


def _target(row: Row, space: LabelSpace, seed: int) -> int:
    """The CSV's target, or else a seeded draw among the wrong classes."""
    if row.target is not None:
        return row.target
    shift = 1 + int(digest_of("target", seed, row.stem), 16) % (space.classes - 1)
    return space.first_label + (row.label - space.first_label + shift) % space.classes


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
