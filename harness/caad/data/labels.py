"""A data set's CSV of labels."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from caad.errors import CaadError
from caad.images import SUFFIXES

NO_ANSWER = -1
HEADER_WITHIN_ROWS = 20
# Other names for the contests' columns, in lower case and without spaces or underscores.
COLUMNS = {
    "ImageId": ("filename", "file", "image", "imagename", "path", "id"),
    "TrueLabel": ("label", "trueclass", "class"),
    "TargetClass": ("targetlabel", "target"),
}


@dataclass(frozen=True)
class LabelSpace:
    classes: int = 1000
    first_label: int = 1

    @property
    def last_label(self) -> int:
        return self.first_label + self.classes - 1

    @property
    def row_rule(self) -> str:
        span = f"from {self.first_label} to {self.last_label}"
        return f"each image needs one row name.png,label with a label {span}"

    def overridden(self, classes: int | None, first_label: int | None) -> "LabelSpace":
        """With whichever of the two the organiser has given."""
        first = self.first_label if first_label is None else first_label
        return LabelSpace(classes or self.classes, first)

    def explain_shift(self, shift: int, aimed: bool) -> str:
        """`shift` is the answers less the labels or, if an attack `aimed`, less its targets."""
        what, first = "its answers", self.first_label
        if aimed:  # To aim one class too high is to read the labels as counting from one less.
            what, shift = "the classes that it aims at", -shift
        return f"{what} look off by one, as if labels counted from {first + shift}, not {first}"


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
    """The value of `7`, of `7.0` as spreadsheets write it, or of `7.00e+00` as NumPy does."""
    text = text.strip()
    if len(text) < 10 and text.isascii() and text.isdigit():
        return int(text)
    if match := re.fullmatch(r"[0-9]\.([0-9]{1,20})[eE]\+0([0-8])", text):
        rounded = len(match[1]) < int(match[2])
        return None if rounded or not float(text).is_integer() else int(float(text))
    match = re.fullmatch(r"([0-9]{1,9})(?:[.,]0{1,2}|\.0{4,})?", text)
    return int(match[1]) if match else None


def label_rows(labels: Mapping[str, int]) -> str:
    """As an entry is given labels: `name.png,label`, by name and with no header."""
    return "".join(f"{name},{label}\n" for name, label in sorted(labels.items()))


def some(names: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")


def csv_files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".csv")
    return [path for path in paths if not path.name.startswith((".", "~$"))]


def read_rows(folder: Path, space: LabelSpace) -> list[Row]:
    """The rows of the one CSV in `folder` that has the columns ImageId and TrueLabel."""
    paths = csv_files(folder)
    for loosely in (False, True):
        if tables := {path: rows for path in paths if (rows := list(_read(path, space, loosely)))}:
            break
    else:
        raise CaadError(
            f"{folder} needs a CSV, saved as UTF-8, with the columns ImageId, TrueLabel and "
            "(optionally) TargetClass, and a row for each image; or no CSV, and a folder of images "
            "for each class." + "".join(f" {path.name} has no such rows." for path in paths)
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


def _read(path: Path, space: LabelSpace, loosely: bool) -> Iterator[Row]:
    # Columns that we never read, such as authors' names, may be in any encoding.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        try:
            if not (header := _find_header(reader, path, loosely)):
                continue
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    place = f"{path}, line {reader.line_num}"
                    named = {name: cells[i] for name, i in header.items() if i < len(cells)}
                    yield _row(named, place, space)
        except csv.Error as error:
            raise CaadError(f"{path}, line {reader.line_num}: {error}") from None
        return


def _find_header(reader: Iterator[list[str]], path: Path, loosely: bool) -> dict[str, int] | None:
    """The place of each column. Unless `loosely`, ImageId and TrueLabel go by those names."""
    for _, cells in zip(range(HEADER_WITHIN_ROWS), reader, strict=False):
        header = [re.sub(r"[\s_]", "", cell).lower() for cell in cells]
        found = {}
        for column, others in COLUMNS.items():
            names = [column.lower(), *(others if loosely or column == "TargetClass" else ())]
            if name := next((name for name in names if name in header), None):
                found[column] = header.index(name)
        if {"ImageId", "TrueLabel"} <= found.keys():
            if any(header.count(header[index]) > 1 for index in found.values()):
                raise CaadError(f"{path}: ImageId, TrueLabel and TargetClass may each stand once.")
            return found
    return None


def _row(cells: dict[str, str], place: str, space: LabelSpace) -> Row:
    def label(column: str) -> int:
        text = cells.get(column, "").strip()
        value = whole_number(text)
        if value is None:
            raise CaadError(f"{place}: {column} is {text!r}, not a class number.")
        if not space.first_label <= value <= space.last_label:
            hint = "If they count from 0, add --first-label 0."
            if value:
                hint = "Check --first-label and --classes."
            raise CaadError(
                f"{place}: {column} is {value}, but labels run from {space.first_label} to "
                f"{space.last_label}. {hint}"
            )
        return value

    target = label("TargetClass") if cells.get("TargetClass", "").strip() else None
    if not (image := cells.get("ImageId", "").strip()):
        raise CaadError(f"{place}: ImageId is empty.")
    return Row(image, label("TrueLabel"), target, place)
