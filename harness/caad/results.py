"""A finished run, as its run.json has it. Every table and page is made from this."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from caad import places
from caad.errors import CaadError
from caad.output.views import as_markdown
from caad.standing import (
    BudgetLevel,
    Level,
    PoisoningStanding,
    Standing,
    Update,
    read_pair,
    read_standing,
)
from caad.track import Track

RECORD = "run.json"
RUN_FORMAT = 1


@dataclass(frozen=True)
class Results:
    """`record` is the rest of run.json. A notebook shows the leaderboards.

    Each of `pairs` is a `Pair` or, after a poisoning tournament, a `PoisoningPair`.
    """

    folder: Path
    summary: str
    leaderboard: list[Standing] = field(repr=False)
    pairs: list[Any] = field(repr=False)
    record: dict[str, Any] = field(repr=False)

    @property
    def by_epsilon(self) -> list[Level]:
        return [level for row in self.leaderboard for level in row.by_epsilon]

    @property
    def by_budget(self) -> list[BudgetLevel]:
        rows = (row for row in self.leaderboard if isinstance(row, PoisoningStanding))
        return [level for row in rows for level in row.by_budget]

    @property
    def updates(self) -> list[Update]:
        return [Update(**row) for row in self.record.get("updates", [])]

    @property
    def poisoning(self) -> bool:
        return "poisoning" in self.record

    @property
    def defenses(self) -> list[str]:
        """Those that played, in the order of the matrices' columns and the examples' answers."""
        return [e["name"] for e in self.record["entries"] if Track(e["track"]).defends]

    def standing(self, track: str, entry: str) -> Standing:
        rows = {(row.track, row.entry): row for row in self.leaderboard}
        if (track, entry) not in rows:
            known = ", ".join(f"{name} ({kind})" for kind, name in rows)
            raise CaadError(f"There is no {track} named {entry}. The run has: {known}.")
        return rows[track, entry]

    def write_report(self, public: bool = False) -> Path:
        """As `caad report` does. Returns the page's path."""
        from caad.report.writing import write_private, write_public

        with _damage_named(self.folder / RECORD):
            return write_public(self) if public else write_private(self)

    def _repr_markdown_(self) -> str:
        return as_markdown(self.leaderboard)


def load(out: str | PathLike[str]) -> Results:
    """The results in a run's `out` folder, or in one of its `runs/`."""
    path = places.expanded(out) / RECORD
    if not path.is_file():
        raise CaadError(
            f"{out} holds no finished run: there is no run.json. Start with `caad run`."
        )
    with _damage_named(path):
        record = dict(json.loads(path.read_bytes()))
        if record["format"] > RUN_FORMAT:
            raise CaadError(f"{path} was written by a newer caad. Upgrade to read it.")
        leaderboard = list(map(read_standing, record.pop("leaderboard")))
        pairs = list(map(read_pair, record.pop("pairs", [])))
        return Results(path.parent, str(record.pop("summary")), leaderboard, pairs, record)


def past_runs(out: Path) -> list[Path]:
    """The folders in its `runs/`, the oldest first."""
    return sorted(path.parent for path in out.glob(f"runs/*/{RECORD}"))


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        raise CaadError(f"{path} is damaged, or not caad's: {error!r}") from None
