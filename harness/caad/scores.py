"""Scoring: pure functions over arrays of predictions. Only here do the true labels come in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = NDArray[np.int32]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

Z_95 = 1.959964


@dataclass(frozen=True, eq=False)
class Answers:
    """All that the defenses said. A missing answer is negative, and so equals no label.

    `adversarial` is (attacks, defenses, epsilons, images), `clean` is (defenses, images), and
    `labels` and `targets` are (images,).
    """

    adversarial: Labels
    clean: Labels
    labels: Labels
    targets: Labels

    @property
    def per_pair(self) -> int:
        return math.prod(self.adversarial.shape[2:])

    @cached_property
    def correct(self) -> Counts:
        """Right answers, (attacks, defenses)."""
        return np.asarray((self.adversarial == self.labels).sum(axis=(2, 3)))

    @cached_property
    def hits(self) -> Counts:
        """Answers that equal the target, (attacks, defenses)."""
        return np.asarray((self.adversarial == self.targets).sum(axis=(2, 3)))

    @cached_property
    def missing(self) -> Counts:
        """Missing or invalid answers, those on clean images included, (defenses,)."""
        return np.asarray((self.adversarial < 0).sum(axis=(0, 2, 3)) + (self.clean < 0).sum(axis=1))


@dataclass(frozen=True)
class Score:
    """`points` out of `answers`. `worst_case` is the rate against the hardest opponent."""

    points: int
    answers: int
    interval: tuple[float, float]
    worst_case: float

    @property
    def rate(self) -> Fraction:
        return Fraction(self.points, self.answers)


def attack_scores(answers: Answers, targeted: Flags, counted: Flags) -> list[Score | None]:
    """`counted` is (attacks, defenses). An attack with no opponent that counts has no score."""
    points = np.where(targeted[:, None], answers.hits, answers.per_pair - answers.correct)
    return [_score(row[mask], answers) for row, mask in zip(points, counted, strict=True)]


def defense_scores(answers: Answers, counted: Flags) -> list[Score | None]:
    columns = zip(answers.correct.T, counted.T, strict=True)
    return [_score(column[mask], answers) for column, mask in columns]


def ranks(scores: list[Score]) -> list[int]:
    """By rate. Ties share a rank, and the next rank is left out: 1, 1, 3."""
    rates = [score.rate for score in scores]
    return [1 + sum(other > rate for other in rates) for rate in rates]


def wilson_interval(rate: float, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    shrink = Z_95**2 / trials
    middle = (rate + shrink / 2) / (1 + shrink)
    half = math.sqrt(shrink * rate * (1 - rate) + shrink**2 / 4) / (1 + shrink)
    return max(0.0, middle - half), min(1.0, middle + half)


def label_shift(predictions: ArrayLike, labels: ArrayLike) -> int | None:
    """What must be added to the labels for a sound classifier to fit them: 0, +1 or -1.

    None if it fits none of them, or fits a shift no better than chance or a constant answer would.
    """
    said, true = np.asarray(predictions), np.asarray(labels)
    offsets, counts = np.unique((said - true)[said >= 0], return_counts=True)
    if not len(counts) or counts.max() < len(true) / 4:
        return None
    shift = int(offsets[counts.argmax()])
    clear = counts.max() > 3 * np.delete(counts, counts.argmax()).max(initial=0)
    varied = len(set(true[said - true == shift])) > 1
    return shift if shift == 0 or (abs(shift) == 1 and clear and varied) else None


def changed_answers(answers: ArrayLike, labels: ArrayLike) -> Labels:
    """Without the right ones, which say nothing about where an attack has aimed."""
    return np.where(np.asarray(answers) == labels, -1, answers)


def agreed_shift(shifts: Iterable[int | None]) -> int | None:
    """What several classifiers suggest. One that fits the labels as they are settles it."""
    return min((shift for shift in shifts if shift is not None), key=abs, default=None)


def _score(points: Counts, answers: Answers) -> Score | None:
    if not len(points):
        return None
    total, asked = int(points.sum()), len(points) * answers.per_pair
    # Answers about one source image are not independent, so each image counts as one trial.
    interval = wilson_interval(total / asked, len(answers.labels))
    return Score(total, asked, interval, int(points.min()) / answers.per_pair)
