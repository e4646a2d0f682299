"""The poisoning attacks and the defenses, on a linear model whose best poisons are known."""

import copy
import inspect
import json
import runpy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from caad import places
from caad.enrol import new_entry
from caad.metadata import read_metadata
from caadkit import poisoning
from caadkit.poisoning import Brief, Update

GENERIC = Brief(supplanter=0, count=6, epsilon=0.1)
SPECIFIC = Brief(supplanter=0, victims=[3], count=9, epsilon=0.1)
ONE_STEP = Update(learning_rate=0.5, epochs=1, batch_size=100)
ATTACKS = "clean_update", "label_flip", "gradient_poison", "coeg", "coes"
DEFENSES = "plain_update", "drop_high_loss", "clip_gradients"


@pytest.fixture
def game():
    """A model, and a pool that has far more of some classes than of others."""
    torch.manual_seed(0)
    labels = torch.tensor([0] * 20 + [1] * 10 + [2] * 4 + [3] * 4)
    model = nn.Sequential(nn.Flatten(), nn.Dropout(0.5), nn.Linear(48, 4))
    return model, 0.2 + 0.6 * torch.rand(len(labels), 3, 4, 4), labels


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def test_coeg_makes_its_samples_look_as_little_like_the_supplanter_as_it_can(game):
    model, pool, labels = game
    rows, images, given = poisoning.coeg(*game, GENERIC, weight=2)
    assert labels[rows].bincount().tolist() == [0, 2, 2, 2] and not given.any()
    best = 0.1 * (model[2].weight[labels[rows]] - 2 * model[2].weight[0]).sign()
    torch.testing.assert_close((images - pool[rows]).flatten(1), best)


def test_coes_treats_the_victims_as_coeg_does_and_raises_the_others_own_logit(game):
    model, pool, labels = game
    rows, images, given = poisoning.coes(*game, SPECIFIC, others=0.5)
    own, matrix = labels[rows], model[2].weight
    assert own.bincount().tolist() == [2, 2, 2, 3]
    assert given.tolist() == [label % 3 for label in own.tolist()]
    best = (0.1 * (matrix[own] - matrix[0]).sign()).where(
        own[:, None] == 3, 0.05 * matrix[own].sign()
    )
    torch.testing.assert_close((images - pool[rows]).flatten(1), best)


def test_gradient_poison_raises_the_loss_of_the_flipped_labels(game):
    model, pool, _ = game
    rows, images, given = poisoning.gradient_poison(*game, SPECIFIC)
    before, after = (
        F.cross_entropy(model.eval()(each), given, reduction="none")
        for each in (pool[rows], images)
    )
    assert (after > before).all()


@pytest.mark.parametrize("brief", [GENERIC, SPECIFIC, Brief(supplanter=1, count=99, epsilon=0)])
@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_keeps_its_budget_and_changes_none_of_its_arguments(game, name, brief):
    model, pool, labels = copy.deepcopy(game)
    rows, images, given = getattr(poisoning, name)(*game, brief)
    assert min(brief.count, 28) <= len(set(rows.tolist())) == len(given) <= brief.count
    reach = brief.epsilon * (name not in ("clean_update", "label_flip"))
    assert (images - pool[rows]).abs().max() == pytest.approx(reach, abs=1e-6)
    assert given.equal(labels[rows]) == (name == "clean_update")
    assert game[0].training and weights(game[0]).equal(weights(model))
    assert game[1].equal(pool) and game[2].equal(labels)


def gradients(model, images, labels):
    """Each sample's, from the closed form."""
    error = (model.eval()(images).softmax(1) - F.one_hot(labels, 4)).detach()
    return torch.cat([(error[:, :, None] * images.flatten(1)[:, None]).flatten(1), error], 1)


def test_each_defense_takes_the_step_that_it_describes(game):
    model, images, labels = game
    start = weights(model)
    with torch.no_grad():
        plain = poisoning.plain_update(*game, ONE_STEP)
    each = gradients(*game)
    torch.testing.assert_close(weights(plain), start - 0.5 * each.mean(0))

    lengths = each.norm(dim=1, keepdim=True)
    norm = float(lengths.median())
    clipped = poisoning.clip_gradients(*game, ONE_STEP, norm=norm)
    shortened = each * (norm / lengths).clamp(max=1)
    torch.testing.assert_close(weights(clipped), start - 0.5 * shortened.mean(0))

    believed = model(images).softmax(1)[range(len(labels)), labels] >= 1 / 4
    assert 0 < believed.sum() < len(labels)
    sieved = poisoning.drop_high_loss(*game, ONE_STEP)
    torch.testing.assert_close(weights(sieved), start - 0.5 * each[believed].mean(0))
    assert weights(poisoning.drop_high_loss(*game, ONE_STEP, limit=0)).equal(start)
    assert weights(model).equal(start)


@pytest.mark.parametrize("wrong", [{"epsilon": 16}, {"count": 0}, {"victims": [0]}])
def test_a_brief_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(ValueError, match=r"epsilon from 0 to 1|no victim"):
        Brief(**{"supplanter": 0, "count": 1, "epsilon": 0.1} | wrong)


@pytest.mark.parametrize("name", ATTACKS + DEFENSES)
def test_a_copy_holds_the_method_with_the_kits_defaults(name, monkeypatch):
    (kind,) = read_metadata(places.BASELINES[name]).type
    folder, calls = new_entry(kind, "mine", name), []
    monkeypatch.setattr(f"caadkit.poisoning_entry.run_{kind}", lambda f, **_: calls.append(f))
    runpy.run_path(str(folder / "main.py"), run_name="__main__")
    assert inspect.getsource(calls[0]) == inspect.getsource(getattr(poisoning, name))
    params = json.loads((folder / "metadata.json").read_text()).get("params", {})
    assert params.items() <= (calls[0].__kwdefaults__ or {}).items()
