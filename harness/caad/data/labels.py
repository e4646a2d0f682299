"""A data set's CSV of labels."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from caad.errors import CaadError
from caad.images import SUFFIXES

HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class LabelSpace:
    classes: int = 1000
    first_label: int = 1

    @property
    def last_label(self) -> int:
        return self.first_label + self.classes - 1


@dataclass(frozen=True)
class Row:
    """`place` is the file and line, for messages."""

    id: str
    label: int
    target: int | None
    place: str

    @property
    def stem(self) -> str:
        return stem_of(self.id)


def stem_of(name: str) -> str:
    """An image's file name without its extension, whether or not it came with one."""
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def whole_number(text: str) -> int | None:
    """The value of `7`, or of `7.0` as pandas and spreadsheets write it."""
    match = re.fullmatch(r"([0-9]{1,9})(?:[.,]0{1,2})?", text.strip())
    return int(match[1]) if match else None


def read_rows(folder: Path, space: LabelSpace) -> list[Row]:
    """The rows of the one CSV in `folder` that has the columns ImageId and TrueLabel."""
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".csv"]
    tables = {path: rows for path in paths if (rows := list(_read(path, space)))}
    if not tables:
        raise CaadError(
            f"{folder} needs a CSV, saved as UTF-8, with the columns ImageId, TrueLabel and "
            "(optionally) TargetClass, and a row for each image."
            + "".join(f" {path.name} has no such rows." for path in paths)
        )
    if len(tables) > 1:
        names = " and ".join(path.name for path in tables)
        raise CaadError(f"{folder} has labels in {names}. Keep one of them there.")
    (rows,) = tables.values()
    first: dict[str, Row] = {}
    for row in rows:
        if first.setdefault(row.stem, row) is not row:
            raise CaadError(f"{row.place}: {row.id} is also listed at {first[row.stem].place}.")
    return rows


def _read(path: Path, space: LabelSpace) -> Iterator[Row]:
    # Columns that we never read, such as authors' names, may be in any encoding.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        try:
            if not (header := _find_header(reader, path)):
                continue
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    place = f"{path}, line {reader.line_num}"
                    yield _row(dict(zip(header, cells, strict=False)), place, space)
        except csv.Error as error:
            raise CaadError(f"{path}, line {reader.line_num}: {error}") from None
        return


def _find_header(reader: Iterator[list[str]], path: Path) -> list[str] | None:
    for _, cells in zip(range(HEADER_WITHIN_ROWS), reader, strict=False):
        header = [re.sub(r"[\s_]", "", cell).lower() for cell in cells]
        if {"imageid", "truelabel"} <= set(header):
            if any(header.count(name) > 1 for name in ("imageid", "truelabel", "targetclass")):
                raise CaadError(f"{path}: ImageId, TrueLabel and TargetClass may each stand once.")
            return header
    return None


def _row(cells: dict[str, str], place: str, space: LabelSpace) -> Row:
    def label(column: str) -> int:
        text = cells.get(column.lower(), "").strip()
        value = whole_number(text)
        if value is None:
            raise CaadError(f"{place}: {column} is {text!r}, not a class number.")
        if not space.first_label <= value <= space.last_label:
            hint = "If they count from 0, add --first-label 0."
            if value:
                hint = "Check --first-label, and `classes` in the tournament file."
            raise CaadError(
                f"{place}: {column} is {value}, but labels run from {space.first_label} to "
                f"{space.last_label}. {hint}"
            )
        return value

    target = label("TargetClass") if cells.get("targetclass", "").strip() else None
    return Row(cells.get("imageid", "").strip(), label("TrueLabel"), target, place)
