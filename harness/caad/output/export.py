"""The files in `--out`: the original toolkit's seven CSVs, leaderboard.csv and run.json."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from caad import places
from caad.contents import file_digest
from caad.contest import Contest
from caad.errors import CaadError
from caad.output import views
from caad.scores import Counts
from caad.store import Store
from caad.track import Track

Rows = Iterable[Sequence[object]]


def _ranking(contest: Contest, track: Track) -> Rows:
    yield ["DefenseName" if track is Track.DEFENSE else "AttackName", "Score"]
    yield from ([r.entry, r.score] for r in contest.standings if r.track == track and r.rank)


def _matrix(contest: Contest, track: Track, counts: Counts) -> Rows:
    yield ["", *(defense.entry.name for defense in contest.defenses)]
    for attack, row in zip(contest.attacks, counts.tolist(), strict=True):
        if attack.entry.track is track:
            yield [attack.entry.name, *row]


def _classifications(contest: Contest) -> Iterator[Sequence[object]]:
    """The original has one epsilon. A run with several adds a column to tell them apart."""
    several = len(contest.epsilons) > 1
    names = ["AttackName", "IsTargeted", "DefenseName", "ImageId"]
    yield [*names, "PredictedLabel", "TrueLabel", "TargetClass", *["Epsilon"] * several]
    for attack, by_defense in zip(contest.attacks, contest.answers.adversarial, strict=True):
        for defense, by_epsilon in zip(contest.defenses, by_defense, strict=True):
            pair = attack.entry.name, attack.entry.track is Track.TARGETED, defense.entry.name
            for epsilon, answers in zip(contest.epsilons, by_epsilon.tolist(), strict=True):
                for image, answer in zip(contest.dataset.examples, answers, strict=True):
                    given = answer if answer >= 0 else None
                    yield [*pair, image.id, given, image.label, image.target, *[epsilon] * several]


TABLES: dict[str, Callable[[Contest], Rows]] = {
    "attack_ranking.csv": lambda c: _ranking(c, Track.ATTACK),
    "targeted_attack_ranking.csv": lambda c: _ranking(c, Track.TARGETED),
    "defense_ranking.csv": lambda c: _ranking(c, Track.DEFENSE),
    "accuracy_on_attacks.csv": lambda c: _matrix(c, Track.ATTACK, c.answers.correct),
    "accuracy_on_targeted_attacks.csv": lambda c: _matrix(c, Track.TARGETED, c.answers.correct),
    "hit_target_class.csv": lambda c: _matrix(c, Track.TARGETED, c.answers.hits),
    "all_classification.csv": _classifications,
    "leaderboard.csv": lambda c: views.leaderboard_rows(c.standings),
}
OUTPUTS = [*TABLES, "run.json"]


def foreign_files(out: Path) -> list[str]:
    """The files in `out` that are in a run's way, unless an earlier run wrote them."""
    if _last_run(out) is not None:
        return []
    return [name for name in OUTPUTS if (out / name).exists()] + ["runs"] * (out / "runs").is_file()


def export(
    contest: Contest, record: dict[str, Any], out: Path, store: Store, note: Callable[[str], None]
) -> None:
    """Write all in scratch first, so that a failure leaves the last run's files as they were."""
    with store.scratch() as fresh, store.scratch() as copy:
        for name, rows in TABLES.items():
            with (fresh / name).open("w", encoding="utf-8", newline="") as file:
                views.write_csv(file, rows(contest))
        record = record | {"files": {name: file_digest(fresh / name) for name in TABLES}}
        (fresh / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

        for name in set(OUTPUTS) - {"all_classification.csv"}:
            shutil.copyfile(fresh / name, copy / name)
        (out / "runs").mkdir(exist_ok=True)
        kept = places.dated_folder(out / "runs")
        copy.rename(kept)
        for name in _not_as_written(out, record["files"]):
            (kept / "found").mkdir(exist_ok=True)
            (out / name).rename(kept / "found" / name)
            note(f"{out / name} was not as caad wrote it. It is kept in {kept / 'found'}.")
        for name in OUTPUTS:
            (fresh / name).replace(out / name)


def _last_run(out: Path) -> dict[str, Any] | None:
    try:
        return views.read_record(out)
    except CaadError:
        return None


def _not_as_written(out: Path, coming: dict[str, str]) -> list[str]:
    """The outputs that somebody has edited, or put there."""
    last = _last_run(out)
    names = [name for name in OUTPUTS if os.path.lexists(out / name)]
    if last is not None and "files" not in last:  # caad 0.1 kept no digests.
        return []

    def ours(name: str) -> bool:
        if name not in TABLES:
            return last is not None
        known = coming[name], last and last["files"].get(name)
        return (out / name).is_file() and file_digest(out / name) in known

    return [name for name in names if not ours(name)]
