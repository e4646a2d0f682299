"""What is particular to each sign-gradient method, and the mistakes that circulate with it."""

import pytest
import torch
from torch import nn

from caadkit import attacks, parts
from toys import Scripted, grey, linear, small_cnn, toward_one, zeros


def test_pgd_starts_at_random_within_the_ball():
    model = Scripted(0)
    attacks.pgd(model, grey(50), zeros(50), 0.1, steps=1)
    start = model.seen[0] - 0.5
    assert start.abs().max() <= 0.1 + 1e-6 and start.std() == pytest.approx(0.058, rel=0.05)


def test_pgd_restarts_only_the_images_that_resist_and_keeps_their_best():
    model, sizes = linear(), []
    model[1].bias.data = torch.tensor([0.0, -0.5 * toward_one(model).sum() - 0.02])
    model.register_forward_hook(lambda _, inputs, output: sizes.append(len(output)))

    def successes(restarts):
        found = attacks.pgd(model, grey(64), zeros(64), 0.1, steps=1, step=0, restarts=restarts)
        return int(model(found).argmax(1).sum())

    assert successes(1) < 40 and successes(40) == 64
    assert sizes[-2] < 8


def test_momentum_weighs_large_and_small_gradients_alike():
    model = Scripted(1000, -1, -1)
    result = attacks.mi_fgsm(model, grey(), zeros(), 0.5, steps=4, step=0.1)
    assert torch.allclose(result, grey() + 0.1 * (1 + 0 - 1 - 1))


def test_momentum_normalises_each_image_by_itself():
    first, second = torch.tensor([100.0, 1]), torch.tensor([-1.0, -100])
    model = Scripted(first.view(2, 1, 1, 1), second.view(2, 1, 1, 1))
    result = attacks.mi_fgsm(model, grey(2), zeros(2), 0.5, steps=2, step=0.1, decay=0.5)
    assert torch.allclose(result, grey(2))


@pytest.mark.parametrize("attack", [attacks.mi_fgsm, attacks.ni_fgsm])
def test_momentum_outlives_a_zero_gradient(attack):
    result = attack(Scripted(1, 0, 1), grey(), zeros(), 0.5, steps=3, step=0.1)
    assert torch.allclose(result, grey() + 0.3)


def test_nesterov_looks_ahead_but_its_steps_never_grow():
    model = Scripted(1)
    result = attacks.ni_fgsm(model, grey(), zeros(), 0.5, steps=3, step=0.01, decay=0.5)
    assert torch.allclose(result, grey() + 0.03)
    ahead = [float(seen.mean()) - 0.5 - 0.01 * step for step, seen in enumerate(model.seen)]
    assert ahead == pytest.approx([0, 0.005, 0.0075], abs=1e-6)


@pytest.mark.parametrize("weights", [None, [3, 1, 2]])
@pytest.mark.parametrize("fuse", ["loss", "logits"])
def test_an_ensemble_takes_one_gradient_of_the_weighted_mean(fuse, weights):
    models, images = [linear(5, seed) for seed in range(3)], torch.rand(2, 3, 6, 6)
    labels, probe = torch.tensor([1, 3]), images.clone().requires_grad_()
    shares = torch.tensor(weights or [2, 2, 2]) / 6
    logits = torch.stack([model(probe) for model in models])
    if fuse == "loss":
        loss = shares @ torch.stack([parts.cross_entropy(each, labels) for each in logits])
    else:
        loss = parts.cross_entropy(logits.permute(1, 2, 0) @ shares, labels)
    loss.sum().backward()
    result = attacks.ensemble(models, images, labels, 0.1, steps=1, fuse=fuse, weights=weights)
    assert torch.allclose(result, (images + 0.1 * probe.grad.sign()).clamp(0, 1), atol=1e-6)


@pytest.mark.parametrize("k", [0, 1, 5, 36, 1000])
def test_sparse_changes_all_channels_of_the_k_best_pixels(k):
    model = linear()
    changed = attacks.sparse(model, grey(), zeros(), 0.1, k=k)[0] != 0.5
    best = toward_one(model).abs().sum(0).flatten().topk(min(k, 36)).indices
    assert changed.sum() == 3 * len(best) and changed.flatten(1)[:, best].all()


def test_sparse_passes_over_a_saturated_pixel():
    images, slope = grey(), torch.zeros(3, 6, 6)
    images[..., 0, 0], slope[:, 0, 0], slope[:, 1, 1] = 1, 100, 1
    changed = attacks.sparse(Scripted(slope), images, zeros(), 0.1, k=1) != images
    assert changed[0].any(0).nonzero().tolist() == [[1, 1]]


@pytest.mark.parametrize("targeted", [False, True])
def test_feature_moves_the_layer_away_with_no_help_from_the_logits(targeted):
    model, images = small_cnn().eval(), torch.rand(4, 3, 6, 6)
    model[-1].weight.data.zero_()

    def distance(found):
        return (model[0](found) - model[0](images)).flatten(1).norm(dim=1)

    found = attacks.feature(model, images, zeros(4), 0.1, targeted=targeted, layer="0")
    assert (distance(found) > 1.8 * distance(parts.random_start(images, 0.1))).all()


def test_feature_leaves_no_hook_behind_when_the_model_fails():
    model = small_cnn()
    with pytest.raises(RuntimeError):
        attacks.feature(model, torch.rand(1, 3, 9, 9), zeros(), 0.1, layer="0")
    assert not model[0]._forward_hooks and model.training


def test_feature_finds_a_layer_under_wrappers_and_names_the_choices():
    model = nn.Sequential()
    model.add_module("wrapped", small_cnn())
    assert not torch.equal(attacks.feature(model, grey(), zeros(), 0.1, layer="2"), grey())
    with pytest.raises(ValueError, match=r"0 layers are named 'layer9'.*wrapped\.0"):
        attacks.feature(model, grey(), zeros(), 0.1, layer="layer9")


def roughness(attack, **params):
    torch.manual_seed(0)
    images = torch.full((1, 3, 32, 32), 0.5)
    found = attack(Scripted(torch.randn_like(images)), images, zeros(), 16 / 255, **params)
    return found.diff().abs().mean()


def test_toshi_k_blurs_less_with_a_larger_sig():
    wide, narrow, none = (roughness(attacks.toshi_k, sig=sig) for sig in (1, 4, 100))
    assert 1.3 * wide < narrow < none / 1.3


def test_toshi_ks_kernel_is_7_by_7():
    slope = torch.zeros(1, 1, 15, 15)
    slope[..., 7, 7] = 1
    found = attacks.toshi_k(Scripted(slope), torch.zeros_like(slope), zeros(), 0.1, sig=1)
    assert (found > 0).sum() == (found[..., 4:11, 4:11] > 0).sum() == 49


def test_sangxia_shows_noise_to_the_model_and_leaves_none_in_the_image():
    model = Scripted(0)
    assert torch.equal(attacks.sangxia(model, grey(20), zeros(20), 0.1, noise=0.02), grey(20))
    assert [float(seen.std()) for seen in model.seen] == pytest.approx([0.02] * 15, rel=0.1)


def test_sangxias_steps_shrink():
    model = Scripted(1)
    last = attacks.sangxia(model, grey(), zeros(), 0.5, steps=4, step=0.04, noise=0)
    sizes = torch.stack([*model.seen, last]).mean((1, 2, 3, 4)).diff()
    assert sizes.tolist() == pytest.approx([0.04, 0.03, 0.02, 0.01], abs=1e-6)


def test_nwsec_smooths_its_gradient():
    assert roughness(attacks.nwsec) < 0.6 * roughness(attacks.nwsec, sigma=0)


@pytest.mark.parametrize(("targeted", "way"), [(False, 1), (True, -1)])
def test_nwsec_moves_the_right_way_and_projects_at_every_step(targeted, way):
    model = Scripted(1)
    result = attacks.nwsec(model, grey(), zeros(), 0.1, targeted=targeted, step=0.3, noise=0.02)
    assert torch.allclose(result, grey() + way * 0.1)
    assert (torch.cat(model.seen) - 0.5).abs().max() <= 0.1 + 1e-6
