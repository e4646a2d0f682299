"""All that the referee needs to know of evasion or of poisoning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caad.batch import Material
from caad.contest import Contest
from caad.entry import Entry
from caad.findings import Finding
from caad.job import Player
from caad.lineup import Lineup
from caad.options import Options
from caad.play import Arena
from caad.programme import Programme
from caad.standing import Pair, PoisoningPair, Standing
from caad.tournament import Rules, Tournament
from caad.venue import Gather, Note, Venue


@dataclass(frozen=True)
class Scored:
    """`record` has further keys for run.json, and `listing` writes a table that is not in it."""

    contest: Contest
    leaderboard: Sequence[Standing]
    pairs: Sequence[Pair | PoisoningPair]
    record: dict[str, Any]
    listing: Callable[[Path], None] | None = None


@dataclass(frozen=True, kw_only=True)
class Discipline[M: Material]:
    """A run lines up the `officials`, who are not ranked, then calls `gather` and `play`.

    `programme` has the jobs that `play` performs, so that they can be counted beforehand.

    For `caad check`, `shorten` cuts the rules down, `partners` picks those that some entries are
    tried against, given the whole line-up, and `try_out` plays and says what it finds.
    """

    officials: Callable[[Tournament], Lineup]
    gather: Gather[M]
    programme: Callable[[Venue[M]], Programme]
    play: Callable[[Venue[M], Arena, Options, Note], Scored]
    shorten: Callable[[Rules], Rules]
    partners: Callable[[list[Entry], Lineup, Tournament], Lineup]
    try_out: Callable[[list[Player], Venue[M], Arena, Rules], Iterator[tuple[Player, Finding]]]
