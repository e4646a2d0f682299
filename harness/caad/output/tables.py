"""The CSVs of sums and rates, which name no image. Six have the original toolkit's columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from caad.output import views
from caad.output.views import Rows
from caad.results import Results
from caad.standing import Level, Pair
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


def _listing(kind: type[Level | Pair], rows: Iterable[object], first: Sequence[str] = ()) -> Rows:
    names = views.column_names(kind, first)
    yield names
    yield from ([getattr(row, name) for name in names] for row in rows)


RANKINGS: dict[str, Callable[[Results], Rows]] = {
    "leaderboard.csv": lambda r: views.leaderboard_rows(r.leaderboard),
    "attack_ranking.csv": lambda r: _ranking(r, Track.ATTACK),
    "targeted_attack_ranking.csv": lambda r: _ranking(r, Track.TARGETED),
    "defense_ranking.csv": lambda r: _ranking(r, Track.DEFENSE),
}
TABLES: dict[str, Callable[[Results], Rows]] = RANKINGS | {
    "accuracy_on_attacks.csv": lambda r: _matrix(r, Track.ATTACK, "correct"),
    "accuracy_on_targeted_attacks.csv": lambda r: _matrix(r, Track.TARGETED, "correct"),
    "hit_target_class.csv": lambda r: _matrix(r, Track.TARGETED, "hits"),
    "by_epsilon.csv": lambda r: _listing(Level, r.by_epsilon, ["track", "entry", "epsilon"]),
    "pairs.csv": lambda r: _listing(Pair, r.pairs),
}


def write_tables(results: Results, folder: Path, names: Iterable[str] = TABLES) -> None:
    for name in names:
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            views.write_csv(file, TABLES[name](results))
