"""Scoring: pure functions over arrays of predictions. Only here do the true labels come in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = NDArray[np.int32]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Answers:
    """All that the defenses said. A missing answer is negative, and so equals no label.

    `adversarial` is (attacks, defenses, epsilons, images), `clean` is (defenses, images), and
    `labels` and `targets` are (images,). `levels` picks among the epsilons.
    """

    adversarial: Labels
    clean: Labels
    labels: Labels
    targets: Labels

    @cached_property
    def missing(self) -> Counts:
        """Missing or invalid answers, those on clean images included, (defenses,)."""
        by_attack = ((said < 0).sum(axis=(1, 2)) for said in self.adversarial)
        return np.asarray(sum(by_attack, (self.clean < 0).sum(axis=1)))

    @cached_property
    def right_when_clean(self) -> Flags:
        """(defenses, images)."""
        return np.asarray(self.clean == self.labels)

    def right(self, attack: int, levels: slice = ALL) -> Flags:
        """(defenses, epsilons, images)."""
        return np.asarray(self.adversarial[attack, :, levels] == self.labels)

    def won(self, attack: int, targeted: bool, levels: slice = ALL) -> Flags:
        """The answers that give the attack a point, (defenses, epsilons, images)."""
        if targeted:
            return np.asarray(self.adversarial[attack, :, levels] == self.targets)
        return ~self.right(attack, levels)

    def held(self, defense: int, levels: slice) -> Flags:
        """The answers that give the defense a point, (attacks, epsilons, images)."""
        return np.asarray(self.adversarial[:, defense, levels] == self.labels)


@dataclass(frozen=True, eq=False)
class Tally:
    """One entry's points: `by_opponent` is (opponents,), and `by_image` (images,).

    `per_image` answers count on each image, and `per_opponent` against each opponent.
    """

    by_opponent: Counts
    by_image: Counts
    per_image: int
    per_opponent: int

    @classmethod
    def of(cls, points: Flags | Counts, most: int = 1) -> "Tally":
        """`points` is (opponents, epsilons, images), each out of `most`.

        In poisoning, budgets and cases stand for epsilons and images.
        """
        opponents, epsilons, images = points.shape
        sums = points.sum(axis=(1, 2)), points.sum(axis=(0, 1))
        return cls(*sums, most * opponents * epsilons, most * epsilons * images)

    @property
    def points(self) -> int:
        return int(self.by_opponent.sum())

    @property
    def answers(self) -> int:
        return self.per_image * len(self.by_image)

    @property
    def rate(self) -> Fraction:
        return Fraction(self.points, self.answers)

    def rate_against(self, chosen: Flags) -> float | None:
        return share(self.by_opponent[chosen].sum(), chosen.sum() * self.per_opponent)

    @property
    def unbeaten(self) -> float | None:
        """The share of the images on which every answer gave a point."""
        return share((self.by_image == self.per_image).sum(), len(self.by_image))


def share(part: ArrayLike, whole: ArrayLike) -> float | None:
    """As the tables have it. None if there is nothing to take a share of."""
    return round(float(np.asarray(part) / np.asarray(whole)), 6) if whole else None


def success_where(points: Flags, fair: Flags) -> float | None:
    """The rate of `points`, (opponents, epsilons, images), on `fair`, (opponents, images)."""
    won = np.count_nonzero(points & fair[:, None])
    return share(won, np.count_nonzero(fair) * points.shape[1])


def ranks(rates: Sequence[Fraction]) -> list[int]:
    """Ties share a rank, and the next rank is left out: 1, 1, 3."""
    return [1 + sum(other > rate for other in rates) for rate in rates]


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
    varied = np.ptp(true[said - true == shift]) > 0
    return shift if shift == 0 or (abs(shift) == 1 and clear and varied) else None


def changed_answers(answers: ArrayLike, labels: ArrayLike) -> Labels:
    """Without the right ones, which say nothing about where an attack has aimed."""
    return np.where(np.asarray(answers) == labels, -1, answers)


def agreed_shift(shifts: Iterable[int | None]) -> int | None:
    """What several classifiers suggest. One that fits the labels as they are settles it."""
    return min((shift for shift in shifts if shift is not None), key=abs, default=None)
