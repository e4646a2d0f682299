"""What holds for every attack, and the loop that they share."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from caadkit import attacks, parts
from caadkit.attack import sign_gradient
from caadkit.pixels import to_pixels, to_tensor
from toys import grey, linear, small_cnn, toward_one, zeros

ATTACKS = {name: getattr(attacks, name) for name in attacks.__all__} | {
    "champion": partial(attacks.champion, steps=4),
    "cw_l0": partial(attacks.cw, norm="l0"),
    "cw_linf": partial(attacks.cw, norm="linf"),
    "pgd_restarts": partial(attacks.pgd, restarts=3),
    "di_ti_fgsm": partial(attacks.mi_fgsm, diversity=0.7, sigma=1),
}
every_attack = pytest.mark.parametrize("name", ATTACKS)
both_games = pytest.mark.parametrize("targeted", [False, True])

# With whatever blurs, thins or distracts turned off. `champion` sees only shifted views.
EXACT = {
    **{name: {} for name in ("fgsm", "bim", "pgd", "mi_fgsm", "ni_fgsm", "ensemble", "sangxia")},
    "nwsec": {"sigma": 0},
    "toshi_k": {"sig": 100},
    "sparse": {"k": 36},
    "feature": {"weight": 0},
}


@both_games
@pytest.mark.parametrize("name", EXACT)
def test_on_a_linear_model_an_attack_reaches_the_optimum(name, targeted):
    model, images = linear(), torch.rand(4, 3, 6, 6)
    result = ATTACKS[name](
        model, images, zeros(4) + targeted, 0.1, targeted=targeted, **EXACT[name]
    )
    assert torch.allclose(result, (images + 0.1 * toward_one(model).sign()).clamp(0, 1), atol=1e-6)


@every_attack
@settings(max_examples=15)
@given(epsilon=st.integers(0, 255), targeted=st.booleans(), seed=st.integers(0, 99))
def test_saved_pixels_are_never_past_epsilon(name, epsilon, targeted, seed):
    pixels = np.random.default_rng(seed).choice(np.uint8([0, 1, 77, 128, 254, 255]), (2, 6, 6, 3))
    arguments = [small_cnn()], to_tensor(pixels), torch.tensor([0, 4]), epsilon / 255
    result = ATTACKS[name](*arguments, targeted=targeted)
    assert 0 <= result.min() <= result.max() <= 1
    assert np.abs(to_pixels(result).astype(int) - pixels).max() <= epsilon


@every_attack
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_the_callers_model_and_tensors_come_back_unchanged(name, mode):
    model, images, labels = small_cnn(), torch.rand(3, 3, 6, 6), torch.tensor([0, 1, 2])
    before, original = copy.deepcopy(model), images.clone()
    torch.manual_seed(1)
    with mode():
        result = ATTACKS[name](model, images, labels, 0.1)
    assert torch.equal(images, original) and labels.tolist() == [0, 1, 2]
    assert not images.requires_grad and not result.requires_grad
    assert all(module.training and not module._forward_hooks for module in model.modules())
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    torch.testing.assert_close(model.state_dict(), before.state_dict())
    torch.manual_seed(1)
    assert torch.equal(result, ATTACKS[name](before.eval(), images, labels, 0.1))
    assert not torch.equal(result, images)


@every_attack
def test_a_model_with_no_gradient_gives_no_nan(name):
    model = linear()
    model[1].weight.data.zero_()
    assert ATTACKS[name](model, grey(2), zeros(2), 0.1).isfinite().all()


@every_attack
def test_an_empty_batch_comes_back_empty(name):
    assert ATTACKS[name](linear(), grey(0), zeros(0), 0.1).shape == (0, 3, 6, 6)


@both_games
@pytest.mark.parametrize(
    ("name", "theirs"),
    [("fgsm", "FGSM"), ("bim", "BIM"), ("mi_fgsm", "MIFGSM"), ("ni_fgsm", "NIFGSM")],
)
def test_an_attack_agrees_with_torchattacks(name, theirs, targeted):
    torchattacks = pytest.importorskip("torchattacks")
    model, images, labels = small_cnn().eval(), torch.rand(64, 3, 6, 6), torch.arange(64) % 5
    size = {} if name == "fgsm" else {"step": 2 / 255}
    rival = getattr(torchattacks, theirs)(model, 16 / 255, *size.values())
    if targeted:
        rival.set_mode_targeted_by_label(quiet=True)
    ours = ATTACKS[name](model, images, labels, 16 / 255, targeted=targeted, **size)
    levels = np.abs(to_pixels(ours).astype(int) - to_pixels(rival(images, labels)))
    assert (levels.max(3) <= 1).mean() >= 0.99


@both_games
def test_the_margin_loss_drives_the_loop(targeted):
    model = linear()
    result = sign_gradient(
        model, grey(), zeros() + targeted, 0.1, targeted=targeted,
        steps=1, loss=parts.margin, update=parts.sign_step(0.1),
    )  # fmt: skip
    assert torch.allclose(result, 0.5 + 0.1 * toward_one(model).sign())


@every_attack
@pytest.mark.parametrize(
    ("images", "labels", "epsilon", "message"),
    [
        (grey(), zeros(), 16, "epsilon from 0 to 1"),
        (grey() - 1, zeros(), 0.1, "normalising inside the model"),
        (grey().byte(), zeros(), 0.1, "must be floats"),
        (grey(), zeros(2), 0.1, "each of the 1 images"),
    ],
)
def test_an_argument_in_other_units_is_refused(name, images, labels, epsilon, message):
    with pytest.raises(ValueError, match=message):
        ATTACKS[name](linear(), images, labels, epsilon)
