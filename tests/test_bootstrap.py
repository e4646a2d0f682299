import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import binomtest

from caad.bootstrap import Sample
from intervals import CONTESTS, coverage, rank_coverage

# Nothing but luck sets their images apart, so the allowance for unseen ones makes these wider.
OVERLY_SURE = "107 opponents, images all alike"


def sample(points, answers=1):
    points = np.array(points, float)
    return Sample(points, np.broadcast_to(np.array(answers, float), len(points)))


@pytest.mark.parametrize("contest", CONTESTS)
def test_intervals_hold_the_true_rate(contest):
    large, small = coverage(contest, 200, 4000), coverage(contest, 20, 2000)
    assert min(large) >= 0.93 and max(large) <= (0.985 if contest == OVERLY_SURE else 0.97)
    assert min(small) >= 0.9


@pytest.mark.parametrize("rates", [np.full(4, 0.5), np.linspace(0.4, 0.55, 4)])
@pytest.mark.parametrize("images", [20, 100])
def test_ranges_hold_the_true_rank(rates, images):
    assert rank_coverage(rates, images, 150).min() >= 0.93


@given(arrays(int, st.tuples(st.integers(1, 5), st.integers(1, 30)), elements=st.integers(0, 3)))
def test_an_interval_has_width_and_holds_its_rate_and_a_range_its_rank(points):
    drawn = sample(points, 3)
    low, high = drawn.intervals().T
    assert np.all((low >= 0) & (low <= drawn.rates) & (drawn.rates <= high) & (high <= 1))
    assert np.all(high - low > 0.05)
    totals = points.sum(axis=1)
    for total, (best, worst) in zip(totals, drawn.rank_ranges(), strict=True):
        assert best <= 1 + (totals > total).sum() <= (totals >= total).sum() <= worst


@pytest.mark.parametrize("won", [0, 1, 60, 199, 200])
def test_with_one_answer_an_image_the_interval_is_close_to_wilsons(won):
    (interval,) = sample([np.arange(200) < won]).intervals()
    assert interval == pytest.approx(binomtest(won, 200).proportion_ci(method="wilson"), abs=0.003)


def test_copies_of_an_opponent_make_no_interval_narrower():
    won = np.arange(200) % 3 == 0
    one, fifty = sample([won, 50 * won], [1, 50]).intervals()
    assert fifty == pytest.approx(one)


def test_identical_entries_get_identical_figures_whoever_else_plays():
    points = np.random.default_rng(0).binomial(7, [[0.5], [0.9], [0.1]], (3, 300))
    drawn = sample([points[0], points[1], points[0], points[2]], 7)
    assert drawn.rank_ranges() == [(2, 3), (1, 1), (2, 3), (4, 4)]
    alone = sample(points[:1], 7).intervals()[0]
    assert drawn.intervals()[0].tolist() == drawn.intervals()[2].tolist() == alone.tolist()


def test_pairing_tells_apart_entries_whose_intervals_overlap():
    drawn = sample([np.arange(200) < 108, np.arange(200) < 100])
    (low, _), (_, high) = drawn.intervals()
    assert low < high and drawn.rank_ranges() == [(1, 1), (2, 2)]


def test_four_images_decide_nothing():
    assert sample([[1] * 4, [0] * 4]).rank_ranges() == [(1, 2), (1, 2)]
