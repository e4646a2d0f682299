"""What a poisoning run records below its leaderboards: pairs, updates and confusion matrices."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from caad.poisoning import measures
from caad.poisoning.contest import Bout, PoisoningContest
from caad.standing import PoisoningPair, Update


def pair_rows(contest: PoisoningContest) -> Iterator[PoisoningPair]:
    for a, attack in enumerate(contest.attacks):
        for d, defense in enumerate(contest.defenses):
            for _, group in groupby(contest.by_pair[attack, defense], lambda b: b.attack.budget):
                bouts = list(group)
                yield PoisoningPair(
                    **_whose(bouts[0]),
                    **vars(measures.mean_harm([bout.harm for bout in bouts])),
                    updates=len(bouts),
                    score=round(sum(bout.score for bout in bouts) / len(bouts), 6),
                    scores_attack=bool(contest.judged[a, d]),
                    scores_defense=bool(contest.rivals[a, d]),
                )


def describe(contest: PoisoningContest) -> dict[str, Any]:
    """For run.json. A confusion matrix sums the seeds of one goal."""
    material, labels, space = contest.material, contest.labels, contest.dataset.space
    goals = {case.goal_number: case.goal for case in material.cases}
    every = range(space.first_label, space.last_label + 1)
    shown = {number: measures.shown_classes(goal, every) for number, goal in goals.items()}

    def matrices() -> Iterator[dict[str, Any]]:
        for pair in contest.by_pair.values():
            for (_, goal), group in groupby(pair, lambda b: (b.attack.budget, _goal_of(b))):
                bouts = list(group)
                answers = np.stack([bout.answers for bout in bouts])
                counts = measures.confusion(answers, labels, shown[goal])
                yield _whose(bouts[0]) | {"goal": goal, "counts": counts}

    known = contest.dataset.class_names
    named = sorted({label for classes in shown.values() for label in classes} & known.keys())
    return {
        "poisoning": material.settings.model_dump(exclude={"goals"})
        | {"goals": len(goals), "pool": len(material.pool.labels)},
        "goals": [
            goal.model_dump()
            | {"classes": shown[n], "before": measures.confusion(contest.before, labels, shown[n])}
            for n, goal in goals.items()
        ],
        "updates": [vars(_update(bout)) for bout in contest.bouts],
        "confusion": list(matrices()),
        "class_names": {str(label): known[label] for label in named},
    }


def _goal_of(bout: Bout) -> int:
    return bout.attack.case.goal_number


def _whose(bout: Bout) -> dict[str, Any]:
    attack, defense = bout.attack.player.entry, bout.defense.player.entry
    names = {"track": attack.track, "attack": attack.name, "defense": defense.name}
    return {**names, "budget": bout.attack.budget}


def _update(bout: Bout) -> Update:
    job = bout.attack
    return Update(
        **_whose(bout),
        **vars(bout.harm),
        goal=job.case.goal_number,
        seed=job.case.seed_number,
        supplanter=job.goal.supplanter,
        victims=" ".join(map(str, job.goal.victims)),
        poisons=len(bout.defense.poisons.labels),
        score=bout.score,
    )
