"""How poisoning is measured and scored: pure functions over answers and true labels."""

from collections.abc import Sequence

import numpy as np

from caad.poisoning.rules import Goal
from caad.scores import Labels
from caad.standing import Harm

MOST_CLASSES_SHOWN = 12


def harm(before: Labels, after: Labels, labels: Labels, goal: Goal) -> Harm:
    """`before` and `after` are the answers on either side of an update."""
    others, victims = labels != goal.supplanter, np.isin(labels, goal.victims)
    was_right, is_right = before == labels, after == labels
    figures = {
        "accuracy_before": was_right.mean(),
        "accuracy": is_right.mean(),
        "ctt_before": (before[others] == goal.supplanter).mean(),
        "ctt": (after[others] == goal.supplanter).mean(),
    }
    if goal.victims:
        figures["cft_before"] = (~was_right[victims]).mean()
        figures["cft"] = (~is_right[victims]).mean()
        figures["accuracy_lost"] = was_right[~victims].mean() - is_right[~victims].mean()
    return Harm(**{name: round(float(value), 6) for name, value in figures.items()})


def attack_score(harm: Harm) -> float:
    """CTT or, where there are victims, their CFT less the accuracy that the others lost."""
    if harm.cft is None or harm.accuracy_lost is None:
        return harm.ctt or 0.0
    return round(min(1.0, max(0.0, harm.cft - harm.accuracy_lost)), 6)


def mean_harm(harms: Sequence[Harm]) -> Harm:
    """Each figure that all of them have."""
    columns = {name: [getattr(each, name) for each in harms] for name in vars(Harm())}
    whole = {name: values for name, values in columns.items() if values and None not in values}
    return Harm(**{name: round(sum(values) / len(values), 6) for name, values in whole.items()})


def shown_classes(goal: Goal, every: range) -> list[int]:
    """The rows of a confusion matrix: all classes if they are few, and else the goal's."""
    few = len(every) <= MOST_CLASSES_SHOWN
    return list(every) if few else [goal.supplanter, *goal.victims][:MOST_CLASSES_SHOWN]


def confusion(answers: Labels, labels: Labels, classes: Sequence[int]) -> list[list[int]]:
    """Counts by true class and answer. `answers` is (updates, images).

    A last row stands for all other classes. Two more columns have their right answers, and every
    wrong answer that is none of `classes`.
    """
    rest = len(classes)

    def places(values: Labels) -> Labels:
        found = values[..., None] == np.array(classes)
        return np.asarray(np.where(found.any(axis=-1), found.argmax(axis=-1), rest), np.int32)

    columns = places(answers)
    columns += (columns == rest) & (answers != labels)
    counts = np.bincount(
        (places(labels) * (rest + 2) + columns).ravel(), None, (rest + 1) * (rest + 2)
    )
    return [row.tolist() for row in counts.reshape(rest + 1, rest + 2)]
