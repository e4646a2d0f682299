"""`champion`, and working to a clock."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import timm
import torch
from PIL import Image
from torch import nn

from caadkit import deadline
from caadkit.attacks import champion
from caadkit.surrogate import Surrogate
from support import ROOT, make_dataset
from toys import Scripted, grey, zeros

STALLS = """
import time
from caadkit.entry import run_attack

calls = []

def attack(models, images, labels, epsilon, *, targeted, seconds_per_image):
    time.sleep(600 if calls else 0)
    calls.append(print(seconds_per_image * 12, flush=True))
    return images + epsilon

run_attack(attack, timed=True)
"""


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


@pytest.mark.parametrize(
    ("end", "steps", "taken"),
    [(10.5, None, 10), (10.5, 4, 4), (3.5, 8, 3), (0.1, None, 1), (0, 5, 0), (float("inf"), 3, 3)],
)
def test_a_countdown_takes_the_steps_that_fit(clock, end, steps, taken):
    counted = []
    for left in deadline.countdown(end, steps):
        counted.append(left)
        clock.now += 1
    assert len(counted) == taken and counted[1:] == list(reversed(range(taken - 1)))


def test_champion_takes_the_steps_that_it_is_given():
    model = Scripted(1)
    champion(model, grey(), zeros(), 0.1, steps=7)
    assert len(model.seen) == 7


def test_champion_with_no_time_returns_the_images():
    assert torch.equal(champion(Scripted(1), grey(), zeros(), 0.1, seconds_per_image=0), grey())


@pytest.mark.parametrize("steps", [1, 20])
@pytest.mark.parametrize(("targeted", "way"), [(False, 1), (True, -1)])
def test_champion_uses_all_of_epsilon_on_a_photograph(targeted, way, steps):
    images = torch.full((1, 3, 150, 200), 0.5)
    found = champion(Scripted(1), images, zeros(), 0.1, targeted=targeted, steps=steps)
    change = way * (found - images)
    assert change.max() <= 0.1 + 1e-6 and change.median() == pytest.approx(0.1)


def test_champion_attacks_a_model_of_a_fixed_input_size():
    model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 128 * 128, 2))
    images = torch.rand(1, 3, 128, 128)
    assert (champion(model, images, zeros(), 0.1, steps=2) - images).abs().mean() > 0.03


def test_the_soft_backward_pass_changes_the_gradient_alone():
    torch.manual_seed(0)
    model = timm.create_model("test_resnet", zero_init_last=False).eval()
    images = torch.rand(1, 3, 64, 64, requires_grad=True)

    def through(sharpness, branch):
        torch.manual_seed(0)
        logits = Surrogate(model, images, [1], (1, 1), sharpness, branch)(images)
        return logits, torch.autograd.grad(logits[0, 0], images)[0]

    plain, gradient = through(1e6, 1)
    for logits, softened in (through(1, 1), through(1e6, 0.3)):
        assert torch.equal(logits, plain) and (softened - gradient).norm() > 0.1 * gradient.norm()


@pytest.mark.slow
def test_a_timed_entry_that_stalls_still_writes_every_image(tiny_model):
    images, end = make_dataset("data", count=12) / "images", time.time() + 25
    Path("out").mkdir()
    env = os.environ | {
        "CAAD_DEADLINE": str(end),
        "CAAD_MODELS": json.dumps([str(tiny_model)]),
        "CAAD_DEVICE": "cpu",
        "PYTHONPATH": str(ROOT / "kit"),
    }
    command = [sys.executable, "-c", STALLS, images, "out", "16"]
    offered, note = subprocess.check_output(command, env=env, text=True, timeout=25).splitlines()
    assert 5 < float(offered) < 25 and "4 images left unchanged" in note
    greens = sorted(Image.open(path).getpixel((0, 0))[1] for path in Path("out").iterdir())
    assert greens == [100] * 4 + [116] * 8
