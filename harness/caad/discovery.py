"""Find the folders that teams have handed in."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from caad.archive import archive_stem
from caad.contents import MAX_DEPTH
from caad.errors import CaadError
from caad.places import DROP_FOLDERS, HIDDEN


def team_folders(paths: Sequence[Path]) -> list[Path]:
    """The entries at or below `paths`, or else those in ./submissions and ./defenses."""
    folders: list[Path] = []
    for path in paths:
        found = entries_below(path.resolve()) if path.is_dir() else []
        if not found:
            hint = " `caad add` unpacks an archive." if archive_stem(path) else ""
            raise CaadError(f"--entries {path}: there is no metadata.json at or below it.{hint}")
        folders += found
    if not paths:
        for side in drop_folders():
            for folder in _subfolders(side):
                # A dropped folder with no metadata is listed as invalid, not passed over.
                folders += entries_below(folder) or [folder]
    return list(dict.fromkeys(folders))


def is_teams_link(folder: Path, paths: Sequence[Path]) -> bool:
    """Only where entries are dropped is a link the organiser's. Further down, a team made it."""
    roots = [path.resolve() for path in paths]
    places = [*roots, *(root / side for root in roots for side in DROP_FOLDERS), *drop_folders()]
    return folder.is_symlink() and folder.parent not in places


def packed_entries(paths: Sequence[Path]) -> list[Path]:
    """The archives that lie where entries are looked for, with no folder of their name."""
    return [
        path
        for folder in paths or drop_folders()
        if not _is_entry(folder)
        for path in sorted(folder.iterdir())
        if (stem := archive_stem(path)) and not (folder / stem).is_dir()
    ]


def entries_below(folder: Path) -> list[Path]:
    return list(_search(folder, MAX_DEPTH))


def drop_folders() -> list[Path]:
    return [side.absolute() for side in map(Path, DROP_FOLDERS) if side.is_dir()]


def _is_entry(folder: Path) -> bool:
    return os.path.lexists(folder / "metadata.json")


def _search(folder: Path, depth: int) -> Iterator[Path]:
    if _is_entry(folder):
        yield folder
    elif depth:
        for child in _subfolders(folder):
            # A link may stand for an entry, but a team's link to / must not start a search there.
            yield from _search(child, 0 if child.is_symlink() else depth - 1)


def _subfolders(folder: Path) -> list[Path]:
    """Baselines enter through a tournament, so a search from above passes over them."""
    ours = {"baselines"} if folder.name in DROP_FOLDERS else set()
    _, names, _ = next(os.walk(folder), ("", [], []))
    return [folder / n for n in sorted(names) if not n.startswith(HIDDEN) and n not in ours]
