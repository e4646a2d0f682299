"""The loop and the baselines built on it, on models whose best attack is known."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from torch import nn

from caadkit import parts
from caadkit.pixels import to_pixels, to_tensor
from measuring import baseline

ATTACKS = {
    "fgsm": baseline("fgsm"),
    "bim": baseline("bim"),
    "nwsec": baseline("nwsec", sigma=0),
}


def linear(classes=2, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 6 * 6, classes))


def small_cnn():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8 * 4 * 4, 5))


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize("name", ATTACKS)
def test_on_a_linear_model_an_attack_reaches_the_optimum(name, targeted):
    model, images = linear(), torch.rand(4, 3, 6, 6)
    toward_one = (model[1].weight[1] - model[1].weight[0]).sign().view(3, 6, 6)
    labels = torch.full((4,), int(targeted))
    result = ATTACKS[name]([model], images, labels, 0.1, targeted=targeted)
    assert torch.allclose(result, (images + 0.1 * toward_one).clamp(0, 1), atol=1e-6)


def test_the_members_of_an_ensemble_weigh_the_same():
    models, images = [linear(5, seed) for seed in range(3)], torch.rand(2, 3, 6, 6)
    labels, probe = torch.tensor([1, 3]), images.clone().requires_grad_()
    sum(nn.functional.cross_entropy(model(probe), labels) for model in models).backward()
    result = ATTACKS["fgsm"](models, images, labels, 0.1, targeted=False)
    assert torch.allclose(result, (images + 0.1 * probe.grad.sign()).clamp(0, 1), atol=1e-6)


@given(st.sampled_from(list(ATTACKS)), st.integers(0, 255), st.booleans(), st.integers(0, 99))
def test_saved_pixels_are_never_past_epsilon(name, epsilon, targeted, seed):
    pixels = np.random.default_rng(seed).choice(np.uint8([0, 1, 77, 128, 254, 255]), (2, 6, 6, 3))
    arguments = [small_cnn()], to_tensor(pixels), torch.tensor([0, 4]), epsilon / 255
    result = baseline(name)(*arguments, targeted=targeted)
    assert 0 <= result.min() <= result.max() <= 1
    assert np.abs(to_pixels(result).astype(int) - pixels).max() <= epsilon


def test_the_callers_model_and_images_come_back_unchanged():
    model, images, labels = small_cnn(), torch.rand(3, 3, 6, 6), torch.tensor([0, 1, 2])
    before, original = copy.deepcopy(model), images.clone()
    with torch.no_grad():
        result = ATTACKS["bim"]([model], images, labels, 0.1, targeted=False)
    assert torch.equal(images, original) and not images.requires_grad
    assert all(module.training for module in model.modules())
    assert all(weight.grad is None for weight in model.parameters())
    torch.testing.assert_close(model.state_dict(), before.state_dict())
    assert torch.equal(result, ATTACKS["bim"]([before.eval()], images, labels, 0.1, targeted=False))


def test_bim_agrees_with_torchattacks():
    torchattacks = pytest.importorskip("torchattacks")
    model, images, labels = small_cnn().eval(), torch.rand(8, 3, 6, 6), torch.arange(8) % 5
    theirs = torchattacks.BIM(model, 16 / 255, 2 / 255, 10)(images, labels)
    ours = ATTACKS["bim"]([model], images, labels, 16 / 255, targeted=False)
    assert ((ours - theirs).abs() < 1e-5).float().mean() > 0.99


def test_the_blur_is_a_gaussian_within_each_channel():
    gradient = torch.randn(2, 3, 20, 17)
    expected = gaussian_filter(gradient.numpy(), 2, mode="constant", radius=6, axes=(2, 3))
    assert np.allclose(parts.gaussian_blur(2)(gradient), expected, atol=1e-5)


def test_nwsec_smooths_its_gradient():
    def roughness(**params):
        images = torch.full((1, 3, 6, 6), 0.5)
        arguments = [linear()], images, torch.tensor([0]), 16 / 255
        return baseline("nwsec", **params)(*arguments, targeted=False).diff().abs().mean()

    assert roughness() < 0.6 * roughness(sigma=0)


def test_noise_follows_every_step_but_the_last():
    update, zeros = parts.with_noise(parts.sign_step(1), 0.25), torch.zeros(4, 3, 32, 32)
    assert update(zeros, zeros, 1).std() == pytest.approx(0.25, rel=0.05)
    assert torch.equal(update(zeros, zeros, 0), zeros)


def test_log_odds_are_those_against_all_the_given_classes():
    logits = torch.tensor([[0.5, 0.3, 0.15, 0.05]]).log() + 7
    assert parts.log_odds(logits, torch.tensor([0])).exp() == pytest.approx(1)
    assert parts.log_odds(logits, torch.tensor([[0, 1]])).exp() == pytest.approx(0.25)


def test_an_epsilon_in_pixel_levels_is_refused():
    with pytest.raises(ValueError, match="epsilon from 0 to 1"):
        ATTACKS["fgsm"]([linear()], torch.rand(1, 3, 6, 6), torch.tensor([0]), 16, targeted=False)
