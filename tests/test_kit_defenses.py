import runpy

import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from torch import nn

import toys
from caad.places import BASELINES
from caadkit import smoothing, transforms
from caadkit.models import load_model


def baseline(name):
    return runpy.run_path(str(BASELINES[name] / "main.py"))[name]


def photos(count=4, side=6):
    generator = torch.Generator().manual_seed(count)
    return torch.randint(256, (count, 3, side, side), generator=generator) / 255


def test_bit_depth_rounds_to_the_nearest_of_its_levels():
    ramp = torch.arange(256.0).view(1, 1, 16, 16) / 255
    squeezed = transforms.bit_depth(ramp, 2)
    assert squeezed.unique().tolist() == pytest.approx([0, 1 / 3, 2 / 3, 1])
    assert (squeezed - ramp).abs().max() <= 1 / 6
    assert torch.equal(transforms.bit_depth(ramp, 8), ramp)


@pytest.mark.parametrize("size", [1, 3, 5])
def test_the_median_is_that_of_scipy(size):
    images = photos(side=9)[..., :7]
    expected = ndimage.median_filter(images.numpy(), (1, 1, size, size), mode="mirror")
    assert np.array_equal(transforms.median(images, size), expected)


def test_transforms_compose_in_their_order():
    images = photos(side=40)
    steps = [{"bit_depth": 3}, {"resize_pad": 2}, {"median": 3}, {"jpeg": 50}]
    draws = transforms.resize_pad(transforms.bit_depth(images, 3), 2, seed=7)
    expected = [transforms.jpeg(transforms.median(draw, 3), 50) for draw in draws]
    assert torch.equal(torch.cat(list(transforms.compose(images, steps, 7))), torch.cat(expected))


@pytest.mark.parametrize(
    "step",
    [
        "jpeg",
        {"blur": 3},
        {"jpeg": 75, "median": 3},
        {"jpeg": "75"},
        {"median": 2},
        {"bit_depth": 9},
    ],
)
def test_a_bad_step_is_named(step):
    with pytest.raises(ValueError, match=r"is no step|it must be"):
        list(transforms.compose(photos(), [step], 0))


def gradient_mask(images, seed):
    images = images.clone().requires_grad_()
    return torch.autograd.grad(transforms.drop_gradient(images, 0.5, seed).sum(), images)[0]


@pytest.mark.parametrize(
    "draw",
    [
        gradient_mask,
        lambda images, seed: smoothing.votes(toys.linear(5), images, 1, 100, seed),
        lambda x, seed: torch.cat(list(transforms.compose(x, [{"resize_pad": 9}], seed)), 1),
    ],
)
def test_an_images_draws_depend_on_the_seed_and_not_on_its_neighbours(draw):
    images = photos()
    together = draw(images, 1)
    assert torch.equal(draw(images.flip(0), 1).flip(0), together)
    assert torch.equal(draw(images[2:3], 1), together[2:3])
    assert not torch.equal(draw(images, 2), together)


def test_gradient_masking_changes_no_score_and_drops_its_share_of_the_gradient():
    model, images = toys.linear(5), photos(50).requires_grad_()
    scores = baseline("gradient_masking")([model], images, share=0.9)
    assert torch.equal(scores, baseline("classifier")([model], images))
    (gradient,) = torch.autograd.grad(scores[:, 0].sum(), images)
    assert (gradient == 0).float().mean() == pytest.approx(0.9, abs=0.02)


def test_a_vote_outweighs_confidence_which_only_breaks_ties():
    def answer(*logits):
        models = [lambda images, row=row: torch.tensor([row]) for row in logits]
        return baseline("ensemble_vote")(models, photos(1)).argmax().item()

    assert answer([0.1, 0, 0], [0.1, 0, 0], [0, 99.0, 0]) == 0
    assert answer([0.1, 0, 0], [0, 99.0, 0]) == 1


def on_a_line(distances):
    """A linear classifier, and images at these signed distances from its plane."""
    model = toys.linear()
    normal = toys.toward_one(model)
    normal, length = normal / normal.norm(), normal.norm()
    images = photos(len(distances))
    now = model(images).diff()[:, 0].detach() / length
    return model, images + (torch.tensor(distances) - now).view(-1, 1, 1, 1) * normal


def test_certified_radii_match_the_distance_to_a_linear_classifiers_plane():
    distances = [-0.5, -0.2, 0.05, 0.3]
    classes, radii = smoothing.certify(*on_a_line(distances), sigma=0.25, draws=40_000)
    assert classes.tolist() == [0, 0, 1, 1]
    assert all(0 < abs(d) - r < 0.02 for d, r in zip(distances, radii, strict=True))


def test_radii_exceed_the_truth_about_as_often_as_alpha_and_no_more():
    count, alpha = 1000, 0.1
    model, images = on_a_line([0.25] * count)
    _, radii = smoothing.certify(model, images, 0.25, selection=20, draws=256, alpha=alpha)
    assert count * alpha / 2 < (radii > 0.25).sum() <= stats.binom.ppf(0.99, count, alpha)


def test_the_sample_that_selects_a_class_does_not_vouch_for_it():
    """On the plane each certificate is false. Reusing the sample would double their number."""
    model, images = on_a_line([0.0] * 1000)
    classes, _ = smoothing.certify(model, images, 0.25, selection=64, draws=64, alpha=0.2)
    assert 100 < (classes != smoothing.ABSTAIN).sum() <= stats.binom.ppf(0.99, 1000, 0.2)


def test_a_unanimous_vote_gives_the_largest_radius_that_its_size_allows():
    _, radii = smoothing.certify(*on_a_line([9.0]), sigma=0.5, draws=100, alpha=0.01)
    assert radii.item() == pytest.approx(0.5 * stats.norm.ppf(0.01 ** (1 / 100)), rel=1e-5)


def test_on_the_plane_the_api_abstains_and_the_entry_answers():
    model, images = on_a_line([0.0, 1.0, -1.0])
    assert smoothing.predict(model, images, 0.25).tolist() == [smoothing.ABSTAIN, 1, 0]
    classes, radii = smoothing.certify(model, images, 0.25, draws=500)
    assert (classes[0], radii[0]) == (smoothing.ABSTAIN, 0)
    shares = baseline("smoothing")([model], images, sigma=64, draws=30)
    assert shares.sum(1).tolist() == pytest.approx([1, 1, 1]) and 0 < shares[0, 0] < 1


def test_a_grey_model_gets_the_noise_that_it_was_trained_under(stripes_model):
    model, seen = load_model(stripes_model, device="cpu", fast=False), []
    model.network.register_forward_pre_hook(lambda _, given: seen.append(given[0] * model.std))
    smoothing.votes(model, torch.full((1, 3, 12, 12), 0.5), 0.4, 64)
    assert torch.cat(seen).std() == pytest.approx(0.4, rel=0.05)


def test_smoothing_votes_in_eval_mode_and_leaves_the_mode_as_it_was():
    model = nn.Sequential(nn.Dropout(0.9), toys.linear(5))
    assert smoothing.votes(model, photos(), 0, 50).amax(1).tolist() == [50] * 4
    assert model[0].training
