"""The leaderboard as text: CSV, JSON and Markdown. A user's words stay words in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from typing import IO, Any

from caad.output.columns import by_track, grids, remarks
from caad.standing import Standing

Rows = Iterable[Sequence[object]]

# Programs may count on the places of these, so any other column follows them.
_FIRST_COLUMNS = (
    "track rank entry score rate ci_low ci_high worst_case status seconds answers clean_accuracy "
    "clipped replaced team isolated detail"
)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"(^|[;\t\n])(?=\s*\"?[=+@-])")


def printable(text: str) -> str:
    """Undecodable bytes, and controls of a terminal or of the text's direction, become U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def csv_text(value: str) -> str:
    """With an apostrophe before what a spreadsheet would take for a formula.

    Some start a new cell at a semicolon or a tab, whatever the file means by it.
    """
    return _FORMULA.sub(r"\1'", printable(value))


def write_csv(file: IO[str], rows: Rows) -> None:
    cells = ([csv_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    write_safe_rows(file, cells)


def write_safe_rows(file: IO[str], rows: Rows) -> None:
    """For rows whose text has been through `csv_text`."""
    csv.writer(file, lineterminator="\n").writerows(rows)


def column_names(kind: type[Any], first: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*first, *(column.name for column in fields(kind))]))


def leaderboard_rows(standings: Sequence[Standing]) -> Iterator[Sequence[object]]:
    """A run with several epsilons or budgets adds the rate at each."""
    kind = type(standings[0]) if standings else Standing
    names = [n for n in column_names(kind, _FIRST_COLUMNS.split()) if not n.startswith("by_")]
    levels = sorted({level for row in standings for level in row.curve})
    levels = levels if len(levels) > 1 else []
    yield [*names, *(f"rate_at_{level}" for level in levels)]
    for row in standings:
        rates = {level: figures.rate for level, figures in row.curve.items()}
        yield [*(getattr(row, name) for name in names), *map(rates.get, levels)]


def as_csv(standings: Sequence[Standing]) -> str:
    text = io.StringIO()
    write_csv(text, leaderboard_rows(standings))
    return text.getvalue()


def as_json(standings: Sequence[Standing]) -> str:
    return json.dumps([asdict(row) for row in standings], indent=2) + "\n"


def as_markdown(standings: Sequence[Standing]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]|^[#+-](?= )", r"\\\g<0>", one_line(text))

    lines = []
    for track, rows in by_track(standings).items():
        lines += [f"### {track.heading}", ""]
        for grid in grids(track, rows):
            rule = ["---:" if number else "---" for number in grid.numbers]
            table = grid.header, rule, *grid.body
            lines += [*(f"| {' | '.join(map(escaped, cells))} |" for cells in table), ""]
        if notes := [f"- {escaped(remark)}" for remark in remarks(rows)]:
            lines += [*notes, ""]
    return "\n".join(lines)
