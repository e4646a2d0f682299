"""The leaderboard as text: CSV, JSON and Markdown. A user's words stay words in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import IO, Any

from caad.errors import CaadError
from caad.standing import Standing
from caad.track import Track

RUN_FORMAT = 1


def read_record(out: Path) -> dict[str, Any]:
    """The run.json in `out`, or in one of its `runs/`, with its leaderboard as `Standing`s."""
    path = out / "run.json"
    if not path.is_file():
        raise CaadError(
            f"{out} holds no finished run: there is no run.json. Start with `caad run`."
        )
    try:
        run = dict(json.loads(path.read_bytes()))
        if run["format"] > RUN_FORMAT:
            raise CaadError(f"{path} was written by a newer caad. Upgrade to read it.")
        standings = [Standing(**row) for row in run["leaderboard"]]
        return run | {"leaderboard": standings, "summary": str(run["summary"])}
    except (ValueError, KeyError, TypeError) as error:
        raise CaadError(f"{path} is damaged, or not caad's: {error!r}") from None


def read_run(out: Path) -> tuple[list[Standing], str]:
    """The leaderboard and the one-line summary."""
    run = read_record(out)
    return run["leaderboard"], run["summary"]


def printable(text: str) -> str:
    """Control characters, which a terminal would obey, and undecodable bytes become U+FFFD."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def csv_text(value: str) -> str:
    """Behind an apostrophe if a spreadsheet would take it for a formula."""
    value = printable(value)
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def write_csv(file: IO[str], rows: Iterable[Iterable[object]]) -> None:
    cells = ([csv_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(file, lineterminator="\n").writerows(cells)


def leaderboard_rows(standings: Sequence[Standing]) -> list[Sequence[object]]:
    return [[column.name for column in fields(Standing)], *map(astuple, standings)]


def as_csv(standings: Sequence[Standing]) -> str:
    text = io.StringIO()
    write_csv(text, leaderboard_rows(standings))
    return text.getvalue()


def as_json(standings: Sequence[Standing]) -> str:
    return json.dumps([asdict(row) for row in standings], indent=2) + "\n"


def as_markdown(standings: Sequence[Standing]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text).replace("\n", " "))

    lines = []
    for track, rows in by_track(standings).items():
        header, *body = table_cells(track, rows)
        lines += [f"### {track.heading}", ""]
        for cells in (header, ["---"] * len(header), *body):
            lines.append(f"| {' | '.join(map(escaped, cells))} |")
        lines.append("")
        if notes := [f"- {escaped(f'{row.entry}: {row.detail}')}" for row in rows if row.detail]:
            lines += [*notes, ""]
    return "\n".join(lines)


def by_track(standings: Sequence[Standing]) -> dict[Track, list[Standing]]:
    tracks = {track: [row for row in standings if row.track == track] for track in Track}
    return {track: rows for track, rows in tracks.items() if rows}


def table_cells(track: Track, rows: Sequence[Standing]) -> list[list[str]]:
    """A header and the rows, for people to read."""

    def show(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    def cells(row: Standing) -> dict[str, str]:
        interval = f"{show(row.ci_low, '.0%')}-{show(row.ci_high, '.0%')}"
        clean = {"clean": show(row.clean_accuracy, ".0%")} if track is Track.DEFENSE else {}
        return {
            "#": show(row.rank, "d"),
            "entry": row.entry,
            "score": show(row.score, "d"),
            "rate": show(row.rate, ".1%"),
            "95% CI": "" if row.rate is None else interval,
            "worst": show(row.worst_case, ".0%"),
            **clean,
            "time": "" if row.seconds is None else f"{row.seconds:.1f} s",
            "status": row.status,
        }

    return [list(cells(rows[0])), *(list(cells(row).values()) for row in rows)]
