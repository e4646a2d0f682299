"""How often the intervals and the ranges of ranks hold the truth, in simulated contests."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from caad.bootstrap import Floats, Sample
from measuring import print_table

RATES = np.linspace(0.1, 0.9, 9)

Hardness = Callable[[Generator, float, tuple[int, int]], Floats]
"""Draws each image's own chance of a point. Their mean is the true rate."""


def alike(random: Generator, rate: float, shape: tuple[int, int]) -> Floats:
    return np.full(shape, rate)


def varied(random: Generator, rate: float, shape: tuple[int, int], evenness: float) -> Floats:
    return random.beta(evenness * rate, evenness * (1 - rate), shape)


def rare(random: Generator, rate: float, shape: tuple[int, int]) -> Floats:
    """Four fifths of the less common outcome come from a few images on which it always happens."""
    less = min(rate, 1 - rate)
    chances = np.where(random.random(shape) < 0.8 * less, 1, 0.2 * less / (1 - 0.8 * less))
    return chances if rate <= 0.5 else 1 - chances


CONTESTS: dict[str, tuple[int, Hardness]] = {
    "1 opponent": (1, alike),
    "4 opponents, images all alike": (4, alike),
    "12 opponents, images all alike": (12, alike),
    "8 opponents, easy and hard images": (8, partial(varied, evenness=2)),
    "8 opponents who nearly always agree": (8, partial(varied, evenness=0.3)),
    "10 opponents, a rare kind of image": (10, rare),
    "107 opponents, easy and hard images": (107, partial(varied, evenness=2)),
    "107 opponents, images all alike": (107, alike),
}


def coverage(contest: str, images: int, repeats: int) -> list[float]:
    """For each of `RATES`, the share of the intervals that hold it."""
    (opponents, hardness), random = CONTESTS[contest], np.random.default_rng(1)
    shares = []
    for rate in RATES:
        points = random.binomial(opponents, hardness(random, rate, (repeats, images)))
        low, high = Sample(points.astype(float), np.full(repeats, float(opponents))).intervals().T
        shares.append(float(np.mean((low <= rate) & (rate <= high))))
    return shares


def rank_coverage(rates: Floats, images: int, repeats: int) -> Floats:
    """For each entry, the share of contests whose range holds its true rank, or all tied ones."""
    random, opponents = np.random.default_rng(1), 4
    best, worst = 1 + (rates > rates[:, None]).sum(axis=1), (rates >= rates[:, None]).sum(axis=1)
    held = np.zeros(len(rates))
    for _ in range(repeats):
        luck = random.uniform(-0.2, 0.2, images)  # An image is easy or hard for all entries.
        points = random.binomial(opponents, rates[:, None] + luck).astype(float)
        ranges = Sample(points, np.full(len(rates), float(opponents))).rank_ranges()
        low, high = np.array(ranges).T
        held += (low <= best) & (worst <= high)
    return held / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10_000)
    repeats, sizes = parser.parse_args().repeats, (200, 20)

    def span(shares: list[float] | Floats) -> str:
        return f"{100 * min(shares):.1f} to {max(shares):.1%}"

    rows = [[name, *(span(coverage(name, n, repeats)) for n in sizes)] for name in CONTESTS]
    fields = {
        "ranks of 2 equal entries": np.full(2, 0.5),
        "ranks of 8 equal entries": np.full(8, 0.5),
        "ranks of 8 entries, 2 points apart": np.linspace(0.4, 0.54, 8),
    }
    for name, rates in fields.items():
        rows.append([name, *(span(rank_coverage(rates, n, repeats // 5)) for n in sizes)])
    print_table(["contest", *(f"{n} images" for n in sizes)], rows)


if __name__ == "__main__":
    main()
