"""Each way to hide a gradient, in front of a model that a plain attack would fool."""

import copy
import json
import runpy
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from caad.places import BASELINES
from caadkit.audit import Auditor
from caadkit.models import load_model, probabilities
from caadkit.pixels import to_tensor
from caadkit.whitebox import Exposed, View
from support import stripes

EPSILON = 60 / 255
PIXELS, LABELS = stripes(6, seed=5)
IMAGES, LABELS = to_tensor(PIXELS).expand(-1, 3, -1, -1).contiguous(), torch.tensor(LABELS)


@pytest.fixture
def models(stripes_model):
    torch.manual_seed(0)
    return [load_model(stripes_model, device="cpu", precision="fp32")]


def baseline(name, **changes):
    params = json.loads((BASELINES[name] / "metadata.json").read_text())["params"] | changes
    del params["precision"]
    return partial(runpy.run_path(str(BASELINES[name] / "main.py"))[name], **params)


def right_after(attack, defense, models, epsilon=EPSILON, **budget):
    bound = partial(defense, models)
    auditor = Auditor(bound, models, IMAGES, **{"steps": 10} | budget)
    found = auditor.attack(attack, IMAGES, LABELS, epsilon)
    assert (found - IMAGES).abs().max() <= epsilon + 1e-6
    assert torch.equal((found * 255).round() / 255, found)
    torch.manual_seed(99)
    return int((torch.as_tensor(bound(found)).argmax(1) == LABELS).sum())


def through_numpy(models, images):
    return probabilities(models, torch.from_numpy(np.round(images.numpy(), 1)))


def through_integers(models, images):
    return models[0].unresized(((images * 255).to(torch.uint8) // 8 * 8) / 255)


def in_place(models, images):
    return models[0](images.mul_(20).floor_().div_(20))


def floor_division(models, images):
    return models[0](images // 0.05 * 0.05)


def labels_only(models, images):
    return F.one_hot(models[0](images).argmax(1), 10)


def one_by_one(models, images):
    return torch.cat([through_numpy(models, image[None]) for image in images])


def numpy_scores(models, images):
    return probabilities(models, images).numpy()


def saturated(models, images):
    return (1e4 * models[0](images)).softmax(1)


def not_a_number(models, images):
    return models[0](images + (0 * images).sqrt())


def mirrored(models, images):
    """The model is called past its wrapper, on an image that the identity would not match."""
    return models[0].network.forward(models[0].normalised((images * 20).round() / 20).flip(3))


def unwatched(models, images):
    return models[0].network.forward(models[0].normalised(images.detach()))


MASKED = {
    **{name: baseline(name) for name in ("bit_depth", "gradient_masking", "jpeg", "pipeline")},
    "smoothing": baseline("smoothing", sigma=20, draws=6),
    "jpeg behind resize_pad": baseline("pipeline", steps=[{"resize_pad": 2}, {"jpeg": 90}]),
    **{
        function.__name__: function
        for function in (
            *(through_numpy, through_integers, in_place, floor_division, labels_only),
            *(one_by_one, numpy_scores, saturated, not_a_number, mirrored, unwatched),
        )
    },
}


@pytest.mark.parametrize("name", MASKED)
def test_the_adaptive_attack_breaks_what_plain_bim_cannot(name, models):
    assert right_after("bim", MASKED[name], models) == 6
    assert right_after("adaptive", MASKED[name], models) == 0


@pytest.mark.parametrize(
    "defense",
    [
        *map(baseline, ("classifier", "median", "resize_pad", "ensemble_vote")),
        torch.no_grad()(baseline("classifier")),
        torch.inference_mode()(baseline("classifier")),
    ],
)
def test_an_honest_gradient_is_found_even_under_no_grad(defense, models):
    assert right_after("pgd", defense, models) == 0


def test_the_square_attack_needs_no_gradient(models):
    assert right_after("square", through_numpy, models, queries=300) <= 1


@pytest.mark.parametrize("attack", ["fgsm", "bim", "pgd", "adaptive", "square"])
def test_no_attack_succeeds_within_one_level(attack, models):
    assert right_after(attack, baseline("classifier"), models, 1 / 255, queries=20, steps=2) == 6


def test_an_image_that_is_wrong_already_is_left_as_it_is(models):
    auditor = Auditor(partial(probabilities, models), models, IMAGES)
    assert torch.equal(auditor.attack("pgd", IMAGES, LABELS + 1, EPSILON), IMAGES)


def test_the_probe_tells_what_a_defense_is(models):
    def probe(defense):
        found = Exposed(partial(defense, models), models, F.interpolate(IMAGES, 100))
        assert not models[0].network._forward_hooks and not models[0].network._forward_pre_hooks
        return found.random, found.passes, found.takes_batches, found.flow

    assert probe(baseline("bit_depth")) == (False, 1, True, 0)
    assert probe(baseline("jpeg")) == (False, 1, True, None)
    assert probe(baseline("smoothing", draws=3)) == (True, 3, False, None)
    assert probe(baseline("resize_pad"))[:3] == (True, 5, True)
    assert probe(baseline("classifier"))[3] > 0.5


def test_a_random_defenses_gradient_is_averaged_over_fresh_seeds(models):
    seeds = []

    def noisy(images):
        seeds.append(torch.initial_seed())
        return models[0](images + torch.randn_like(images) / 10)

    exposed = Exposed(noisy, models, IMAGES)
    seeds.clear()
    exposed.seen(View.MODELS, IMAGES)
    assert len(set(seeds)) == 4


def test_a_gradient_takes_a_few_of_many_draws_from_every_model(models):
    pair, sizes = [*models, copy.deepcopy(models[0])], []
    exposed = Exposed(partial(baseline("smoothing", draws=500), pair), pair, IMAGES)
    for model in pair:
        model.network.network.register_forward_hook(lambda _, __, out: sizes.append(len(out)))
    assert exposed.seen(View.MODELS, IMAGES[:1]).requires_grad and sizes == [8, 8]
