import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn

import toys
from caad.recipe import Recipe
from caadkit import networks, recipes, training
from caadkit.layers import tapped
from caadkit.models import load_model
from caadkit.pixels import to_tensor
from caadkit.recipes import RECIPES, Threat
from caadkit.training import Plan, train
from caadkit.trunk import Trunk
from support import stripes

THREAT = Threat(epsilon=0.1, steps=3, sigma=0.5)


def run(folder="model", count=96, data=None, keywords=None, **plan):
    plan = Plan(**{"recipe": "pgd", "epochs": 2, "steps": 2} | plan)
    data, held_out = data or (stripes(count), stripes(12, seed=1))
    return train(plan, data, held_out, 3, Path(folder), device="cpu", **keywords or {})


def learnt_from(recipe):
    """The images that the weights' gradient comes from, and the modes of the other calls."""
    model, calls = toys.small_cnn(), []
    model.register_forward_pre_hook(lambda m, given: calls.append((m.training, given[0].detach())))
    RECIPES[recipe](model, toys.grey(4), toys.zeros(4), THREAT)
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    assert [mode for mode, _ in calls] == [False] * (len(calls) - 1) + [True]
    return [images - 0.5 for _, images in calls]


def test_the_command_and_the_kit_know_the_same_recipes():
    assert list(Recipe) == list(RECIPES)


@pytest.mark.parametrize(
    ("recipe", "gradients", "changed"),
    [
        ("standard", 0, [0, 0, 0, 0]),
        ("fgsm", 1, [0, 0, 1, 1]),
        ("bim", 3, [0, 0, 1, 1]),
        ("pgd", 3, [1, 1, 1, 1]),
        ("denoise", 3, [1, 1, 1, 1]),
        ("alp", 3, [0, 0, 0, 0, 1, 1, 1, 1]),
    ],
)
def test_a_recipe_crafts_in_eval_mode_and_mixes_as_its_paper_does(recipe, gradients, changed):
    *crafting, batch = learnt_from(recipe)
    assert len(crafting) == gradients
    assert batch.abs().amax((1, 2, 3)).tolist() == pytest.approx(0.1 * np.array(changed), abs=1e-6)


def test_fgsm_and_pgd_start_at_random_and_bim_does_not():
    assert [bool(learnt_from(r)[0].any()) for r in ("fgsm", "pgd", "bim")] == [True, True, False]


def test_the_noise_is_not_clamped():
    (batch,) = learnt_from("noise")
    assert batch.std() == pytest.approx(0.5, rel=0.15) and batch.abs().max() > 1


def test_alp_adds_the_squared_distance_of_the_logits_to_the_loss_of_pgd():
    model, images, labels = toys.linear(5), toys.grey(4), toys.zeros(4)
    torch.manual_seed(1)
    crafted = THREAT.craft(recipes.attacks.pgd, model, images, labels, steps=3)
    pairing = (model(crafted) - model(images)).square().mean()
    torch.manual_seed(1)
    extra = recipes.alp(model, images, labels, THREAT) - F.cross_entropy(model(crafted), labels)
    assert extra.item() == pytest.approx(recipes.PAIRING * pairing.item(), rel=1e-2)


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe_learns_and_its_folder_gives_the_same_answers(recipe):
    epochs = run(recipe=recipe, count=300, epochs=3)
    assert [epoch.number for epoch in epochs] == [1, 2, 3] and epochs[-1].clean == 1
    pixels, labels = stripes(12, seed=2)
    in_colour = to_tensor(pixels).expand(-1, 3, -1, -1)
    assert load_model("model", device="cpu")(in_colour).argmax(1).tolist() == labels.tolist()
    assert {path.name for path in Path("model").iterdir()} == {"config.json", "model.safetensors"}
    assert any("mix" in name for name in load_file("model/model.safetensors")) == (
        recipe == "denoise"
    )


def test_pgd_training_learns_the_feature_that_epsilon_cannot_remove():
    def data(count, seed):
        """A faint pattern tells the class always, and one bright patch nine times in ten."""
        generator = np.random.default_rng(seed)
        labels = generator.integers(2, size=count)
        pixels = (
            120 + 16 * labels[:, None, None, None] + generator.integers(-4, 5, (count, 12, 12, 1))
        )
        pixels[:, 4:6, 4:6] = 255 * (labels ^ (generator.random(count) < 0.1))[:, None, None, None]
        return pixels.astype(np.uint8), labels

    settings = {"data": (data(640, 0), data(100, 1)), "epochs": 4, "epsilon": 0.1}
    standard, robust = (
        run(recipe, recipe=recipe, **settings)[-1] for recipe in ("standard", "pgd")
    )
    assert standard.clean > 0.95 and standard.robust < 0.2
    assert robust.robust > 0.8


@pytest.mark.parametrize("stop", [2, 3, 5, 6])
def test_an_interrupted_run_ends_with_the_weights_of_a_whole_one(stop, monkeypatch):
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    whole, seen = run("whole", augment=True), []

    def interrupt(done, total, epochs):
        if done == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(augment=True, keywords={"progress": interrupt})
    with pytest.raises(ValueError, match="other settings"):
        run(augment=False)
    resumed = run(augment=True, keywords={"progress": lambda done, *_: seen.append(done)})
    assert seen == list(range(stop, 7))
    assert [replace(e, seconds=0) for e in resumed] == [replace(e, seconds=0) for e in whole]
    assert len({Path(each, "model.safetensors").read_bytes() for each in ("model", "whole")}) == 1


@pytest.mark.parametrize("network", ["test_resnet", "test_vit", "test_convnext"])
@pytest.mark.parametrize("recipe", ["fgsm", "denoise"])
def test_a_timm_network_trains_and_loads_again(network, recipe):
    data = stripes(16, side=32), stripes(2, side=32)
    run(network=network, recipe=recipe, data=data, epochs=1, batch_size=4)
    images = torch.rand(2, 3, 32, 32)
    plain = load_model("model", device="cpu", fast=False)
    assert torch.allclose(
        load_model("model", device="cpu", precision="fp32")(images), plain(images), atol=1e-4
    )
    if recipe == "denoise":
        blocks = [module for module in plain.modules() if isinstance(module, networks.Denoise)]
        assert blocks and all(block.mix.weight.any() for block in blocks)
    else:
        theirs = timm.create_model("local-dir:model", pretrained=True).eval()
        assert torch.equal(theirs(plain.normalised(images)), plain(images))


def test_a_model_folder_is_trained_on_from_its_own_weights(tiny_model):
    run(network=str(tiny_model), recipe="standard", epochs=1, learning_rate=1e-9, seed=5)
    before, after = (load_file(Path(each, "model.safetensors")) for each in (tiny_model, "model"))
    assert torch.allclose(before["conv1.0.weight"], after["conv1.0.weight"], atol=1e-6)
    assert json.loads(Path("model/config.json").read_text())["num_classes"] == 3


def test_crafting_in_bf16_leaves_the_weights_in_fp32():
    assert run(count=300, keywords={"precision": "bf16"})[-1].clean == 1
    assert {t.dtype for t in load_file("model/model.safetensors").values()} == {torch.float32}


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"recipe": "trades"}, "trades is no recipe"),
        ({"network": "inception_v3"}, "cannot be built for 12x12 images"),
        ({"network": "resnet_18"}, "resnet_18.*Similar ones: .*resnet"),
        ({"learning_rate": 1e30}, "Lower the learning rate"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(plan, message):
    with pytest.raises(ValueError, match=message):
        run(**plan)
    assert not Path("model/model.safetensors").exists()


def test_a_denoising_block_starts_as_the_identity_and_takes_non_local_means():
    block, features = networks.Denoise(4, channels_last=False), torch.randn(1, 4, 3, 2)
    assert torch.equal(block(features), features)
    nn.init.eye_(block.mix.weight)
    rows = features.flatten(2)[0].T
    means = (rows @ rows.T / 2).softmax(1) @ rows
    assert torch.allclose(block(features) - features, means.T.reshape(1, 4, 3, 2), atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 1, 28, 28), (1, 3, 10, 14), (2, 3, 9, 12)])
@pytest.mark.parametrize("bias", [0, -100])
def test_the_sparse_gradients_are_those_of_autograd(shape, bias):
    torch.manual_seed(0)
    trunk, images = Trunk(shape[1], 32, 64), torch.rand(shape, requires_grad=True)
    trunk.second.bias.data += bias  # With no active unit at all.
    usual = F.max_pool2d(trunk.second(trunk.first(images).relu()).relu(), 2)
    upstream = torch.randn_like(usual)
    leaves, ours = [images, *trunk.parameters()], trunk(images)
    assert ("Sparse" in ours.grad_fn.name()) == (shape[2] % 2 == 0)
    expected, found = (torch.autograd.grad(each, leaves, upstream) for each in (usual, ours))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    (frozen,) = torch.autograd.grad(trunk.requires_grad_(False)(images), images, upstream)
    assert torch.equal(frozen, found[0])


def test_a_hooked_layer_of_the_small_network_has_a_gradient(stripes_model):
    model = load_model(stripes_model, device="cpu", precision="fp32")
    with tapped([model], "second") as take:
        model(torch.rand(1, 3, 12, 12, requires_grad=True))
        assert take()[1].requires_grad


def test_a_small_model_folder_as_first_released_gives_the_same_logits():
    shapes = {
        "features.0.first": (32, 1, 3, 3),
        "features.0.second": (64, 32, 3, 3),
        "features.1.mix": (64, 64),
        "head.0": (128, 256),
        "head.3": (3, 128),
    }
    torch.manual_seed(0)
    layers = {
        name: (torch.randn(shape) / 9, torch.randn(shape[0])) for name, shape in shapes.items()
    }
    weights = {
        f"{n}.{k}": t for n in layers for k, t in zip(("weight", "bias"), layers[n], strict=True)
    }
    save_file(weights, "model.safetensors")
    Path("config.json").write_text(
        '{"architecture": "small", "num_classes": 3, "model_args": {},'
        '"denoise": "non-local means",'
        '"pretrained_cfg": {"mean": [0.5], "std": [0.5], "input_size": [1, 8, 8],'
        '"interpolation": "bilinear", "num_classes": 3}}'
    )
    first, second, mix, hidden, last = layers.values()
    images = torch.rand(2, 3, 8, 8)
    features = F.conv2d(F.conv2d(2 * images.mean(1, True) - 1, *first).relu(), *second).relu()
    rows = F.max_pool2d(features, 2).flatten(2).mT
    rows = rows + F.linear((rows @ rows.mT / 8).softmax(2) @ rows, *mix)
    expected = F.linear(F.linear(rows.flatten(1), *hidden).relu(), *last)
    assert torch.allclose(
        load_model(".", device="cpu", precision="fp32")(images), expected, atol=1e-3
    )
