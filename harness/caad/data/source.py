"""Where a data set lies, and which of its images are for training and which for playing."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caad import places
from caad.archive import archive_stem, checked_archive
from caad.data import files
from caad.data.class_folders import HELD_OUT, TRAINING, read_class_folders
from caad.data.class_names import Names, class_list, class_names, read_class_list
from caad.data.labels import LabelSpace, Row, csv_files, read_rows
from caad.data.packed import Arrays, Packed, download, find_packed
from caad.errors import CaadError
from caad.tournament import Rules, Tournament

Listing = tuple[LabelSpace, list[Row], dict[str, Path]]


@dataclass(frozen=True)
class Folders:
    """A data set of image files. Without splits, all are in `played`."""

    played: Path
    training: Path | None = None


def descriptor(name: str) -> dict[str, Any]:
    return tomllib.loads(places.dataset_descriptors()[name].read_text(encoding="utf-8"))


def locate(
    tournament: Tournament, scratch: Path, note: Callable[[str], None]
) -> Packed | Folders | None:
    """Downloaded if need be, or unpacked into `scratch`. None for the named ImageNet sets."""
    name, named = tournament.rules.dataset, places.dataset_descriptors()
    if name in named:
        theirs = descriptor(name).get("torchvision")
        return download(theirs, places.cache() / "datasets" / name, note) if theirs else None
    source = folder = tournament.dataset_path
    if archive_stem(source):
        folder = scratch / source.name
        with checked_archive(source) as unpack:
            unpack(folder)
    elif not folder.is_dir():
        raise CaadError(
            f"The data set {name} is neither a folder, nor a zip or tar archive, nor one of "
            f"{', '.join(named)}."
        )
    inner = files.unwrapped(folder)
    if csv_files(inner):
        return Folders(inner)
    if packed := find_packed(folder) or find_packed(inner):
        return packed
    splits = {f.name.lower(): f for f in files.subfolders(inner) if files.subfolders(f)}
    training, played = (
        next(filter(None, map(splits.get, names)), None) for names in (TRAINING, HELD_OUT)
    )
    return Folders(played, training) if training and played else Folders(inner)


def declared_space(name: str, rules: Rules, facts: dict[str, Any]) -> LabelSpace:
    space = LabelSpace(facts["classes"], facts["first_label"])
    if space.overridden(rules.classes, rules.first_label) != space:
        raise CaadError(
            f"{name} has {space.classes} classes, counted from {space.first_label}. "
            "--classes and --first-label are for a folder of your own."
        )
    return space


def read_packed(packed: Packed, train: bool, rules: Rules) -> tuple[LabelSpace, Arrays]:
    space = declared_space(packed.kind, rules, descriptor(packed.kind))
    pixels, labels = packed.read(train)
    if labels.max() >= space.classes:
        raise CaadError(f"{packed.folder} has the label {labels.max()}, which {packed.kind} lacks.")
    return space, (pixels, labels)


def read_names(folder: Path, space: LabelSpace, rows: list[Row], split: bool) -> Names:
    """The classes of what `read_folder` has read. A list of another length is not theirs."""
    path = class_list(folder, split)
    listed = read_class_list(path) if path.is_file() else []
    folders = {} if csv_files(folder) else {row.label: row.id.partition("/")[0] for row in rows}
    return class_names(space, listed if len(listed) == space.classes else (), folders)


def read_folder(folder: Path, rules: Rules, note: Callable[[str], None], split: bool) -> Listing:
    """The label space, a row for each image, and the files by id. Splits share a class list."""
    if csv_files(folder) or len(files.subfolders(folder)) < 2:
        space = LabelSpace().overridden(rules.classes, rules.first_label)
        return space, *files.match(read_rows(folder, space), folder, note)
    return read_class_folders(folder, rules, note, split)
