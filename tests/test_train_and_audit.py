"""`caad train`, `caad audit` and tournaments that train their models, through the command."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from caad.masking import ATTACKS, Audit, Probe
from support import (
    ANSWER_ONE,
    ROOT,
    caad,
    command,
    eventually,
    is_running,
    leaderboard,
    make_entry,
    make_mnist,
    stripes,
)

pytestmark = pytest.mark.usefixtures("own_cache")

TRAIN = ["--dataset=digits", "--batch-size=32", "--device=cpu"]
LEAGUE = """
dataset = "digits"
epsilon = 60
models = ["plain"]
trained.plain = { recipe = "standard", batch_size = 32 }
trained.unused = { recipe = "pgd" }
attacks.noop = {}
attacks.on_theirs = { entry = "bim", models = ["defenses/digits_noise"] }
defenses.plain = { entry = "classifier" }
"""


def audit(defense, *options, runtime="process", **keywords):
    budget = ["--steps=6", "--queries=10", "--limit=6", "--epsilon=60", "--device=cpu"]
    setting = ["--dataset=digits", "--runtime", runtime, "--out=out"]
    return caad("audit", defense, *budget, *setting, *options, **keywords)


@pytest.mark.slow
def test_a_trained_defense_enters_as_it_is_and_a_league_keeps_its_models():
    make_mnist("digits")
    output = caad("train", "noise", *TRAIN, "--sigma=40", "--epochs=2")
    assert "epoch 2: loss" in output and "100.0% clean" in output
    assert "caad audit defenses/digits_noise --dataset digits --epsilon 76" in output
    metadata = json.loads(Path("defenses/digits_noise/metadata.json").read_text())
    assert metadata["params"]["sigma"] == 40
    assert "exists already" in caad("train", "noise", *TRAIN, code=1)

    Path("league.toml").write_text(LEAGUE)
    run = ["run", "league.toml", "--runtime=process", "--device=cpu", "--out=out"]
    output = caad(*run)
    assert "Training plain on 300 images" in output and "unused" not in output
    board = leaderboard()
    assert {row["status"] for row in board.values()} == {"ok"}
    assert [board["defense", n]["clean_accuracy"] for n in ("plain", "digits_noise")] == ["1.0"] * 2
    assert float(board["attack", "on_theirs"]["rate"]) >= 0.5
    output = caad(*run)
    assert "Training" not in output and "0 jobs ran" in output


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_training_goes_on_after_an_interruption(how, own_cache):
    make_mnist("digits")
    arguments = ["train", "pgd", *TRAIN, "--epochs=25"]
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as first:
        assert eventually(lambda: any(own_cache.rglob("checkpoint.pt")), 60)
        first.send_signal(how)
    assert eventually(lambda: not is_running(str(own_cache))) and not Path("defenses").exists()
    assert "going on from" in caad(*arguments)
    assert "going on from" not in caad(*arguments, "--out=whole")
    weights = [Path(each, "model.safetensors") for each in ("defenses/digits_pgd", "whole")]
    assert weights[0].read_bytes() == weights[1].read_bytes()
    assert not [path for path in (own_cache / "training").iterdir() if path.is_dir()]


@pytest.mark.slow
def test_a_timm_network_trains_on_class_folders_of_mixed_sizes_and_passes_the_check():
    for index, (pixels, label) in enumerate(zip(*stripes(120), strict=True)):
        Path(f"photos/kind {label}").mkdir(parents=True, exist_ok=True)
        photo = Image.fromarray(pixels[..., 0]).resize((400 + index, 320))
        photo.save(f"photos/kind {label}/{index}.jpg")
    options = ["--dataset=photos", "--device=cpu"]
    output = caad("train", "fgsm", *options, "--network=test_resnet", "--size=32")
    assert "32x32" in output and "--dataset OTHER_IMAGES" in output
    caad("train", "standard", *options, "--out=defenses/photos_fgsm", "--replace")
    assert len(list(Path("defenses/.replaced").rglob("model.safetensors"))) == 1
    output = caad("check", "defenses/photos_fgsm", *options, "--runtime=process")
    assert "8 of 8 clean images right" in output
    assert "no images for that apart" in caad("run", "mnist", *options, code=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "pgd", "--epsilon=0.3"], "levels of 0-255, where 0.3 is 76.5"),
        (["train", "pgd", "--dataset=sample"], "sample has no training images"),
        (["train", "pgd", "--out=defenses/pgd"], "taken by caad or its presets"),
        (["train", "pgd", "--out=notes", "--replace"], "no entry to replace"),
        (["audit", "jpeg", "--epsilon=0.3"], "so 0.3 is 76"),
        (["audit", "nothing"], "neither a folder, an archive, a baseline nor a defense"),
        (["audit", "bim"], "not defense"),
        (["audit", "jpeg", "--param=qualty=3"], "unknown parameter 'qualty'"),
        (["audit", "shell"], "not built on the kit"),
        (["audit", "shell", "--out=shell/out"], "lies inside the entry"),
    ],
)
def test_a_mistake_is_named_before_any_work(arguments, message):
    Path("notes").mkdir()
    make_entry("shell", "defense", ANSWER_ONE)
    assert message in caad(*arguments, code=1)


@pytest.mark.slow
def test_an_audit_exposes_a_teams_defense_in_each_runtime(runtime, stripes_model):
    make_mnist("digits")
    code = """
        import torch
        from caadkit.entry import run_defense
        def rounded(models, images, levels):
            return models[0](torch.from_numpy((images.numpy() * levels).round() / levels))
        run_defense(rounded)
    """
    make_entry("team", "defense", code, models=["model"], params={"levels": 10})
    shutil.copytree(stripes_model, "team/model")
    Path("team/run.sh").write_text('#!/bin/sh\npython3 main.py "$1" "$2"\n')
    metadata = Path("team/metadata.json")
    metadata.write_text(metadata.read_text().replace("main.py", "run.sh"))
    output = audit("team", runtime=runtime.name)
    assert "Gradient masking" in output and "No gradient reaches its input" in output
    found = json.loads(Path("out/audit.json").read_text())
    assert found["alarm"] and len(found["images"]) == 6
    assert [found["accuracy"][key] for key in ("clean", "bim", "worst_case")] == [1, 1, 0]
    curve = {point["epsilon"]: point["accuracy"] for point in found["curve"]}
    assert list(curve) == [0, 15, 30, 60, 120, 255] and curve[15] == 1 and curve[120] == 0


@pytest.mark.slow
def test_an_audit_raises_no_alarm_for_an_honest_defense(stripes_model):
    make_mnist("digits")
    make_entry("defenses/bystander", "defense", "exit 1")
    output = audit("classifier", "--models", stripes_model, "--epsilon=2,8")
    assert "No alarm" in output and "Sign:" not in output
    found = json.loads(Path("out/audit.json").read_text())
    assert [(point["epsilon"], point["accuracy"]) for point in found["curve"]] == [
        (0, 1), (2, 1), (8, 1), (16, 1), (255, 0)
    ]  # fmt: skip


def test_an_attack_that_fails_is_never_taken_for_robustness(stripes_model):
    make_mnist("digits")
    code = """
        from caadkit import files
        source, output = files.defense_arguments()
        files.write_answers(output, [(path.name, 1) for path in files.image_paths(source)], 0)
    """
    make_entry("team", "defense", code)
    output = audit("team", code=1)
    assert "on team failed" in output and "run_defense" in output
    assert not Path("out/audit.json").exists()


def result(plain, others, unbounded=0, flow=1.0):
    """Of 100 images, the first so many stay right."""
    first = {name: np.arange(100) < count for name, count in (plain | others).items()}
    worst = np.all([first[name] for name in ATTACKS], axis=0)
    probe = Probe(random=False, flow=flow, steps=1, restarts=1, queries=1)
    curve = {8: worst, 255: np.arange(100) < unbounded}
    return Audit("d", "data", "", 8, probe, list(map(str, range(100))), first, curve)


def test_the_alarm_is_a_gap_of_over_ten_points():
    plain = {"fgsm": 90, "bim": 85, "pgd": 80}
    assert not result(plain, {"adaptive": 70, "square": 90}).alarm
    assert result(plain, {"adaptive": 80, "square": 69}).alarm
    assert "80.0% right" in result(plain, {"adaptive": 69, "square": 90}).verdict()


@pytest.mark.parametrize(
    ("changes", "sign"),
    [
        ({}, None),
        ({"plain": {"fgsm": 70, "bim": 80, "pgd": 80}}, "One step does more harm"),
        ({"others": {"adaptive": 80, "square": 70}}, "uses no gradient does better"),
        ({"others": {"adaptive": 70, "square": 80}}, "adaptive attack does better"),
        ({"unbounded": 10}, "replace them outright"),
        ({"flow": 0.001}, "99.90% of the entries"),
    ],
)
def test_each_sign_of_masking_is_told_alone(changes, sign):
    sound = {"plain": {"fgsm": 90, "bim": 80, "pgd": 80}, "others": {"adaptive": 78, "square": 85}}
    assert [sign in each for each in result(**sound | changes).signs()] == [True] * bool(sign)


@pytest.mark.slow
@pytest.mark.strength
def test_a_short_mnist_league_ranks_adversarial_training_above_the_plain_model(mnist):
    preset = (ROOT / "tournaments/mnist.toml").read_text()
    short = re.sub(r"epochs = 1(.*?)(, limit = \d+)? }", r"epochs = 1\1, limit = 4000 }", preset)
    Path("short.toml").write_text(short)
    options = ["--limit=60", "--runtime=process", "--out=out"]
    caad("run", "short.toml", "--dataset", mnist, *options)
    board = leaderboard()
    assert {row["status"] for row in board.values()} == {"ok"}
    rates = {name: float(row["rate"]) for (track, name), row in board.items() if track == "defense"}
    assert min(rates[name] for name in ("pgd", "alp", "denoise")) > rates["standard"] + 0.2
    assert rates["gradient_masking"] == rates["standard"]
