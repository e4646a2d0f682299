"""The CSVs of sums and rates, which name no image. Six have the original toolkit's columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from caad.output import views
from caad.output.views import Rows
from caad.results import Results
from caad.standing import BudgetLevel, Level, Pair, PoisoningPair, Update
from caad.track import Track


def _ranking(results: Results, track: Track) -> Rows:
    yield ["DefenseName" if track is Track.DEFENSE else "AttackName", "Score"]
    yield from ([r.entry, r.score] for r in results.leaderboard if r.track == track and r.rank)


def _matrix(results: Results, track: Track, count: str) -> Rows:
    defenses = results.defenses
    sums: dict[str, Counter[str]] = {}
    for pair in results.pairs:
        if pair.track == track:
            sums.setdefault(pair.attack, Counter())[pair.defense] += getattr(pair, count)
    yield ["", *defenses]
    yield from ([attack, *(row[name] for name in defenses)] for attack, row in sums.items())


def _listing(
    kind: type[Any], rows: Iterable[object], first: Sequence[str] = (), without: Sequence[str] = ()
) -> Rows:
    names = [name for name in views.column_names(kind, first) if name not in without]
    yield names
    yield from ([getattr(row, name) for name in names] for row in rows)


Tables = dict[str, Callable[[Results], Rows]]

_LEADERBOARD: Tables = {"leaderboard.csv": lambda r: views.leaderboard_rows(r.leaderboard)}
_RANKINGS: Tables = _LEADERBOARD | {
    "attack_ranking.csv": lambda r: _ranking(r, Track.ATTACK),
    "targeted_attack_ranking.csv": lambda r: _ranking(r, Track.TARGETED),
    "defense_ranking.csv": lambda r: _ranking(r, Track.DEFENSE),
}
_EVASION: Tables = _RANKINGS | {
    "accuracy_on_attacks.csv": lambda r: _matrix(r, Track.ATTACK, "correct"),
    "accuracy_on_targeted_attacks.csv": lambda r: _matrix(r, Track.TARGETED, "correct"),
    "hit_target_class.csv": lambda r: _matrix(r, Track.TARGETED, "hits"),
    "by_epsilon.csv": lambda r: _listing(Level, r.by_epsilon, ["track", "entry", "epsilon"]),
    "pairs.csv": lambda r: _listing(Pair, r.pairs),
}
_OF_EVASION = ("white_box_rate", "transfer_rate", "success_on_correct", "survival")
_POISONING: Tables = _LEADERBOARD | {
    "by_budget.csv": lambda r: _listing(
        BudgetLevel, r.by_budget, ["track", "entry", "budget"], without=_OF_EVASION
    ),
    "pairs.csv": lambda r: _listing(PoisoningPair, r.pairs),
}
_UPDATE_KEYS = "track attack defense budget goal seed supplanter victims poisons"
_UPDATES: Tables = {"updates.csv": lambda r: _listing(Update, r.updates, _UPDATE_KEYS.split())}

NAMES = list(_EVASION | _POISONING | _UPDATES)
CLASSIFICATIONS = "all_classification.csv"


def write_tables(results: Results, folder: Path) -> list[str]:
    """All that `results` have the figures for. Returns their names."""
    if results.poisoning:
        tables = _POISONING | (_UPDATES if "updates" in results.record else {})
    else:  # Before 0.5, run.json kept only the leaderboards.
        tables = _EVASION if results.by_epsilon or "examples" in results.record else _RANKINGS
    for name, rows in tables.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            views.write_csv(file, rows(results))
    return list(tables)
