"""The image files of a user's data set, and which of them each row of its CSV means."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from caad.data.labels import Row, csv_files, some
from caad.errors import CaadError
from caad.images import SUFFIXES
from caad.places import HIDDEN


def subfolders(folder: Path) -> list[Path]:
    found = (path for path in sorted(folder.iterdir()) if not path.name.startswith(HIDDEN))
    return [path for path in found if path.is_dir()]


def unwrapped(folder: Path) -> Path:
    """Past any folders that hold just one more, as unpacking a download leaves them."""
    while (
        not csv_files(folder) and not _images_in(folder) and len(below := subfolders(folder)) == 1
    ):
        (folder,) = below
    return folder


def files_below(folder: Path) -> Iterator[Path]:
    """All but the hidden ones."""
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        if not hidden and not path.is_dir():
            yield path


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith("._")


def match(
    rows: list[Row], folder: Path, note: Callable[[str], None]
) -> tuple[list[Row], dict[str, Path]]:
    """The rows with their ids as the files spell them, and the file of each id that has one."""
    root = next((path for path in subfolders(folder) if path.name.lower() == "images"), folder)
    images = _images_in(root)
    if not {_loose(row.stem) for row in rows} <= {_loose(path.stem) for path in images}:
        images = list(filter(is_image, files_below(root)))
    by_name: dict[str, list[Path]] = {}
    by_place: dict[tuple[str, str | None], list[Path]] = {}  # Each class may have its 1.jpg.
    for path in images:
        name, parent = _loose(path.stem), None if path.parent == root else _loose(path.parent.name)
        by_name.setdefault(name, []).append(path)
        by_place.setdefault((name, parent), []).append(path)

    matched: list[Row] = []
    paths: dict[str, Path] = {}
    claims: dict[Path, Row] = {}
    for row in rows:
        *folders, stem = re.split(r"[/\\]", row.stem)
        name, asked = _loose(stem), [_loose(each) for each in reversed(folders) if each != "."]
        found = by_name.get(name, [])
        if asked:
            found = by_place.get((name, asked[0]), []) + by_place.get((name, None), [])
        found = _in_folders(found, asked, root)
        found = [path for path in found if path.stem == stem] or found
        found = [path for path in found if row.id.endswith(path.suffix)] or found
        if len(found) > 1:
            both = " or ".join(map(str, found[:3]))
            raise CaadError(f"{row.place}: the id {row.id} could be {both}. Remove one.")
        if found:
            if (first := claims.setdefault(found[0], row)) is not row:
                raise CaadError(f"{row.place}: {found[0].name} is also listed at {first.place}.")
            row = replace(row, id="/".join([*folders, found[0].stem]))
            paths[row.id] = found[0]
        matched.append(row)
    if unlisted := [path.name for path in images if path not in claims]:
        note(f"{len(unlisted)} images have no row in the CSV and are left out: {some(unlisted)}")
    return matched, paths


def explain_missing(rows: list[Row]) -> str:
    message = (
        f"{rows[0].place}: there is no PNG or JPEG for {len(rows)} of the ids, in images/ or "
        f"beside the CSV: {some([row.id for row in rows])}"
    )
    if any(re.fullmatch(r"\d([.,]\d+)?E\+\d+", row.id) for row in rows):
        message += "\nA spreadsheet has turned ids into numbers. Import that column as text."
    return message


def _in_folders(paths: list[Path], asked: list[str], root: Path) -> list[Path]:
    """Those whose folders, innermost first, start as `asked`: cat/1 may be val/cat/1, not dog/1."""
    fits = {}
    for path in paths:
        actual = [_loose(name) for name in reversed(path.relative_to(root).parts[:-1])]
        if all(one == other for one, other in zip(asked, actual, strict=False)):
            fits[path] = min(len(asked), len(actual)), len(actual) <= len(asked)
    best = max(fits.values(), default=None)
    return [path for path in fits if fits[path] == best]


def _images_in(folder: Path) -> list[Path]:
    return list(filter(is_image, sorted(folder.iterdir())))


def _loose(stem: str) -> str:
    """Spreadsheets drop leading zeros, Windows ignores case, and macOS takes accents apart."""
    return stem.lstrip("0") if stem.isdigit() else normalize("NFC", stem).casefold()
