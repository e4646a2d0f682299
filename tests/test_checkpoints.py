"""From a user's checkpoint to a model that plays."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file

from caadkit.checkpoint import make_model_folder
from caadkit.models import load_model
from support import caad, leaderboard, read_csv

MEAN, STD = [0.1, 0.5, 0.7], [0.2, 0.3, 0.4]
IMAGES = torch.rand(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def logits(network, images):
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (MEAN, STD))
    with torch.no_grad():
        return network.eval()((images - mean) / std)


def convert(checkpoint, architecture="test_resnet", **options):
    options = {"size": 32, "mean": MEAN, "std": STD} | options
    return make_model_folder(Path(checkpoint), Path("model"), architecture, **options)


def prefixed(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


@pytest.mark.parametrize(
    ("architecture", "name", "save"),
    [
        ("test_resnet", "w.pth", torch.save),
        ("test_resnet", "w.safetensors", save_file),
        (
            "test_resnet",
            "w.pt",
            lambda w, p: torch.save({"epoch": 3, "net": prefixed("module.", w)}, p),
        ),
        (
            "test_resnet",
            "w.ckpt",
            lambda w, p: torch.save({"state_dict": prefixed("model._orig_mod.", w)}, p),
        ),
        (
            "test_resnet",
            "w.ckpt",
            lambda w, p: torch.save(prefixed("m.", w) | {"loss.w": IMAGES}, p),
        ),
        ("test_vit", "w.pth", torch.save),
    ],
)
def test_a_checkpoint_gives_the_logits_that_it_gave_in_training(architecture, name, save):
    sized = {"img_size": 32} if "vit" in architecture else {}
    network = timm.create_model(architecture, num_classes=100, **sized)
    save(network.state_dict(), name)
    assert convert(name, architecture) == 100
    loaded = load_model("model", device="cpu", precision="fp32", classes=100)
    torch.testing.assert_close(loaded(IMAGES), logits(network, IMAGES), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("saved", "options", "message"),
    [
        (lambda n: prefixed("a.", n.state_dict()) | prefixed("b.", n.state_dict()), {}, "several"),
        (lambda n: {1: IMAGES}, {}, "--key"),
        (lambda n: n.state_dict(), {"key": "ema"}, "no part named ema"),
        (lambda n: n.state_dict(), {"arguments": {"act_layer": "foo"}}, "cannot be built"),
        (lambda n: n, {}, "holds more than weights"),
        (
            lambda n: {"args": argparse.Namespace(), "model": n.state_dict()},
            {},
            "more than weights",
        ),
        (lambda n: {"ema": n.state_dict(), "step": 3}, {}, "--key .* It has: ema, step"),
        (lambda n: n.state_dict(), {"architecture": "resnet18"}, "does not fit resnet18: it lacks"),
        (lambda n: n.state_dict(), {"architecture": "resnet19"}, "no architecture.*resnet"),
        (lambda n: n.state_dict(), {"classes": 10}, "head for 100 classes, not 10"),
        (lambda n: n.state_dict(), {"std": [58.4]}, "in units of 0 to 1"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_with_the_cause(saved, options, message):
    torch.save(saved(timm.create_model("test_resnet", num_classes=100)), "w.pth")
    with pytest.raises(ValueError, match=message):
        convert("w.pth", **options)
    assert not Path("model").exists()


@pytest.mark.slow
def test_a_100_class_torchvision_checkpoint_plays_on_class_folders():
    """Each image lies in the folder of the class that the network gives it."""
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=100)
    pixels = np.random.default_rng(0).integers(256, size=(6, 32, 32, 3), dtype=np.uint8)
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    network.fc.bias.data -= logits(network, images).mean(0)  # So that they differ in class.
    torch.save(network.state_dict(), "mine.pth")
    classes = logits(network, images).argmax(1).tolist()
    for number in range(100):
        Path(f"data/kind{number:02}").mkdir(parents=True)
    for number, (image, label) in enumerate(zip(pixels, classes, strict=True)):
        Image.fromarray(image).save(f"data/kind{label:02}/{number}.png")

    normalising = ["--mean=0.1,0.5,0.7", "--std=0.2,0.3,0.4"]
    made = caad("model", "mine.pth", "model", "--arch=resnet18", "--size=32", *normalising)
    assert "100 classes" in made
    Path("t.toml").write_text(
        'dataset = "data"\nmodels = ["./model"]\n[attacks.noop]\n[defenses.classifier]'
    )
    caad("run", "t.toml", "--out=out")
    assert leaderboard()["defense", "classifier"]["clean_accuracy"] == "1.0"
    answers = [int(row["PredictedLabel"]) for row in read_csv("out/all_classification.csv")]
    assert answers == sorted(classes) and len(set(classes)) > 2
    assert "has 100 classes, but the data set has 1000" in caad(
        "run", "t.toml", "--dataset=sample", code=1
    )
