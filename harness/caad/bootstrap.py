"""How far a leaderboard would move on other images of the same kind.

Answers about one source image are not independent, so the image is what gets drawn, and every
entry is judged on the same draws. Points and weights are whole numbers, whose sums are exact:
equal entries get equal figures on any machine.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DRAWS = 2000
SEED = 0  # Not the tournament's, which is secret and would be open to a search through the figures.
Z_95 = 1.959964
UNSEEN = 3
WEIGHTS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """`points` is (entries, images), each out of that entry's `answers`, which is (entries,)."""

    points: Floats
    answers: Floats

    @property
    def images(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def rates(self) -> Floats:
        return np.asarray(self.points.sum(axis=1) / (self.answers * self.images))

    def intervals(self) -> Floats:
        """The 95% interval of each rate, (entries, 2).

        It is Wilson's, for as many independent trials as would give the bootstrap's variance.
        """
        rates, images = self.rates, self.images
        random = np.random.default_rng(SEED)
        draws = (random.integers(images, size=(count, images)) for count in self._chunks())
        totals = np.hstack([self.points @ _times_drawn(each, images).T for each in draws])
        variance = totals.var(axis=1) / (self.answers**2 * images * max(1, images - 1))
        trials = np.full_like(rates, images)
        np.divide(rates * (1 - rates), variance, out=trials, where=variance > 0)

        shrink = Z_95**2 / np.maximum(trials, images)
        middle = (rates + shrink / 2) / (1 + shrink)
        half = np.sqrt(shrink * rates * (1 - rates) + shrink**2 / 4) / (1 + shrink)
        # No resampling shows a kind of image that the sample lacks. By the rule of three, this
        # share of the images could be of such a kind, and all won or all lost.
        unseen = UNSEEN / (images + UNSEEN)
        low = np.minimum(middle - half, rates * (1 - unseen))
        high = np.maximum(middle + half, rates + (1 - rates) * unseen)
        return np.stack([low, high], axis=1).clip(0, 1)

    def rank_ranges(self) -> list[tuple[int, int]]:
        """The best and the worst rank that each entry can have, at 95%.

        Only a rival that is clearly ahead or behind narrows the range. A gap is clear if it passes
        the largest that chance gives among the rivals left, when the sign of each image's
        difference is drawn at random. Unlike resampling, that holds for a handful of images too.
        """
        random = np.random.default_rng(SEED)
        signs = (random.choice([-1.0, 1.0], (count, self.images)) for count in self._chunks())
        chance = np.hstack([self.points @ each.T for each in signs]) / self.answers[:, None]
        totals = self.points.sum(axis=1) / self.answers
        products = self.points @ self.points.T / np.outer(self.answers, self.answers)
        squares = products.diagonal()
        distances = np.sqrt((squares[:, None] + squares - 2 * products).clip(min=1e-12))

        leads = (totals[:, None] - totals) / distances
        rows = zip(abs(leads), chance, distances[:, :, None], strict=True)
        clear = np.array([_beyond_chance(gap, abs(own - chance) / far) for gap, own, far in rows])
        clear &= clear.T  # Or one entry could be surely first while another might be.
        ahead, behind = (clear & (leads < 0)).sum(axis=1), (clear & (leads > 0)).sum(axis=1)
        return list(zip((1 + ahead).tolist(), (len(totals) - behind).tolist(), strict=True))

    def _chunks(self) -> Iterator[int]:
        step = max(1, WEIGHTS_AT_ONCE // self.images)
        return (min(step, DRAWS - first) for first in range(0, DRAWS, step))


def _times_drawn(draws: NDArray[np.int64], images: int) -> Floats:
    cells = draws + images * np.arange(len(draws))[:, None]
    return np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


def _beyond_chance(gaps: Floats, chance: Floats) -> NDArray[np.bool_]:
    """Romano and Wolf's step-down test. `gaps` is (rivals,), and `chance` (rivals, draws)."""
    clear = np.zeros(len(gaps), bool)
    while True:
        bar = np.quantile(chance[~clear].max(axis=0, initial=0), 0.95, method="higher")
        found = gaps > bar + 1e-6
        if not (found & ~clear).any():
            return clear
        clear |= found
