"""Carlini and Wagner's attacks, on linear models whose smallest change is known."""

import pytest
import torch

from caadkit import attacks, parts
from caadkit.carlini_wagner import cw_l0, cw_l2, cw_linf
from caadkit.pixels import to_pixels, to_tensor
from toys import Scripted, linear, small_cnn, toward_one, zeros

every_norm = pytest.mark.parametrize("attack", [cw_l2, cw_l0, cw_linf])
both_games = pytest.mark.parametrize("targeted", [False, True])


def saved(images):
    return to_tensor(to_pixels(images))


def behind_by(*gaps):
    """A linear model, images whose class 1 trails by about `gaps`, and by how much exactly."""
    model = linear()
    slope = toward_one(model)
    model[1].bias.data = torch.tensor([0.0, -0.5 * slope.sum()])
    images = saved(0.5 - torch.tensor(gaps).view(-1, 1, 1, 1) * slope / slope.square().sum())
    return model, images, -model(images).diff().detach()[:, 0]


@both_games
def test_l2_finds_each_images_distance_to_the_boundary(targeted):
    model, images, gaps = behind_by(0.3, 0.6, 0.9)
    found, success = cw_l2(model, images, zeros(3) + targeted, targeted=targeted, steps=200)
    ratios = (found - images).flatten(1).norm(dim=1) / (gaps / toward_one(model).norm())
    assert success.all() and ratios.min() >= 1 and ratios.max() < 1.03


def test_l2_finds_the_nearest_class_where_another_has_the_best_logit():
    model, images = linear(3), saved(torch.full((1, 3, 6, 6), 0.5))
    weight = model[1].weight.data
    weight[0], weight[2] = 0, 10 * weight[2]
    model[1].bias.data = torch.tensor([0, -0.3, -1.5]) - weight @ images.flatten()
    straight, roundabout = (cw_l2(model, images, zeros(), thorough=t)[0] for t in (False, True))
    assert (roundabout - images).norm() < 1.03 * 1.5 / weight[2].norm()
    assert (roundabout - images).norm() < 0.8 * (straight - images).norm()


@both_games
def test_linf_comes_within_a_level_of_the_smallest_bound(targeted):
    model, images, gaps = behind_by(0.3, 0.6, 0.9)
    found, success = cw_linf(model, images, zeros(3) + targeted, targeted=targeted, steps=100)
    least = (255 * gaps / toward_one(model).abs().sum()).ceil()
    excess = (255 * (found - images)).round().flatten(1).abs().amax(1) - least
    assert success.all() and excess.min() >= 0 and excess.max() <= 1


@both_games
def test_l0_comes_within_a_pixel_of_the_fewest(targeted):
    model, images, gaps = behind_by(0.3, 0.6, 0.9)
    slope = toward_one(model)
    found, success = cw_l0(model, images, zeros(3) + targeted, targeted=targeted, steps=100)
    gains = (slope * ((slope > 0).float() - images)).sum(1).flatten(1)
    fewest = (gains.sort(descending=True).values.cumsum(1) < gaps[:, None]).sum(1) + 1
    excess = (found != images).any(1).sum((1, 2)) - fewest
    assert success.all() and excess.min() >= 0 and excess.max() <= 1


@every_norm
def test_the_search_starts_from_the_image_not_from_grey(attack):
    model, images = Scripted(1), saved(torch.rand(2, 3, 6, 6).mul(2).sub(0.5))
    attack(model, images, zeros(2), steps=1, searches=1)
    assert torch.equal(model.seen[0], images)


@both_games
@every_norm
def test_a_success_is_on_whole_levels_and_has_the_confidence_asked_for(attack, targeted):
    model, images = small_cnn().eval(), saved(torch.rand(4, 3, 6, 6))
    labels = model(images).argmin(1) if targeted else model(images).argmax(1)
    found, success = attack(model, images, labels, targeted=targeted, confidence=0.1, steps=50)
    margins = parts.margin(model(saved(found)), labels)
    assert success.all() and torch.equal(found, saved(found))
    assert ((-margins if targeted else margins) > 0.1).all()


@every_norm
def test_the_mask_tells_which_images_are_out_of_reach(attack):
    model, images, _ = behind_by(0.05, 0.9)
    found, success = attack(model, images, zeros(2), 8 / 255, steps=50)
    assert success.tolist() == [True, False] == model(found).argmax(1).bool().tolist()


@every_norm
def test_a_finished_image_leaves_the_batch_and_changes_no_other(attack):
    (model, images, _), sizes = behind_by(-0.5, 0.5), []
    alone = attack(model, images[1:], zeros(), steps=50).images
    model.register_forward_hook(lambda _, inputs, output: sizes.append(len(output)))
    found = attack(model, images, zeros(2), steps=50).images
    assert torch.equal(found[0], images[0]) and torch.allclose(found[1], alone[0], atol=2 / 255)
    assert sizes[0] == 2 and sizes.count(2) <= 2 < sizes.count(1)


def test_a_success_fools_every_model_of_an_ensemble():
    models, images = [linear(5, seed) for seed in range(3)], saved(torch.rand(3, 3, 6, 6))
    found, success = cw_l2(models, images, zeros(3), targeted=True, steps=50)
    assert success.all() and all((model(found).argmax(1) == 0).all() for model in models)


@both_games
def test_the_entrys_attack_scores_within_epsilon(targeted):
    model, images, _ = behind_by(0.1, 0.3)
    found = attacks.cw(model, images, zeros(2) + targeted, 16 / 255, targeted=targeted)
    assert model(saved(found)).argmax(1).all() and (found - images).abs().max() < 16.01 / 255
