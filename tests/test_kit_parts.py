"""The parts of the loop, one by one."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from caadkit import parts


def test_the_blur_is_a_gaussian_within_each_channel():
    gradient = torch.randn(2, 3, 20, 17)
    expected = gaussian_filter(gradient.numpy(), 2, mode="constant", radius=6, axes=(2, 3))
    assert np.allclose(parts.gaussian_blur(2)(gradient), expected, atol=1e-5)


def test_noise_follows_every_step_but_the_last():
    update, zeros = parts.with_noise(parts.sign_step(1), 0.25), torch.zeros(4, 3, 32, 32)
    assert update(zeros, zeros, 1).std() == pytest.approx(0.25, rel=0.05)
    assert torch.equal(update(zeros, zeros, 0), zeros)


def test_input_diversity_shrinks_and_pads_as_often_as_asked():
    torch.manual_seed(0)
    images, transform = torch.ones(1, 1, 40, 60), parts.input_diversity(0.7, smallest=0.5)
    views = torch.cat([transform(images) for _ in range(400)])
    covered = views.mean((1, 2, 3))
    assert views.shape[2:] == (40, 60) and 0.25 <= covered.min() < 0.3
    assert (covered < 0.999).float().mean() == pytest.approx(0.7, abs=0.08)
    assert views[:, 0, 0, 0].min() == views[:, 0, -1, -1].min() == 0


def test_a_chain_runs_from_left_to_right():
    assert parts.chain(lambda x: x + 1, lambda x: 3 * x)(torch.tensor(1)) == 6


def test_log_odds_are_those_against_all_the_given_classes():
    logits = torch.tensor([[0.5, 0.3, 0.15, 0.05]]).log() + 7
    assert parts.log_odds(logits, torch.tensor([0])).exp() == pytest.approx(1)
    assert parts.log_odds(logits, torch.tensor([[0, 1]])).exp() == pytest.approx(0.25)


def test_the_margin_is_the_best_other_logit_less_the_labels():
    logits = torch.tensor([[5.0, 3, -1]] * 2)
    assert parts.margin(logits, torch.tensor([0, 2])).tolist() == [-2, 6]
