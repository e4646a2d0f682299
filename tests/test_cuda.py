"""What only a GPU can show. These need no network and no data."""

from pathlib import Path

import pytest
import torch

from caad.devices import visible_gpus
from caadkit import attacks, smoothing
from caadkit.hardware import has_bf16
from caadkit.models import load_model
from caadkit.training import Plan, train
from support import (
    ANSWER_ONE,
    caad,
    leaderboard,
    logs,
    make_dataset,
    make_entry,
    make_mnist,
    run_record,
    scores,
    stripes,
)

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
]


def test_a_model_goes_to_the_gpu_and_agrees_with_the_cpu(tiny_model):
    model, images = load_model(tiny_model), torch.rand(4, 3, 64, 64)
    weight = next(model.parameters())
    assert weight.is_cuda and (weight.dtype == torch.bfloat16) == has_bf16(weight.device)
    expected = load_model(tiny_model, device="cpu", fast=False)(images)
    assert (model(images.cuda()).cpu() - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize("name", attacks.__all__)
def test_an_attack_runs_on_the_gpu(tiny_model, name):
    images, labels = torch.rand(2, 3, 200, 200, device="cuda"), torch.tensor([1, 2])
    found = getattr(attacks, name)(load_model(tiny_model), images, labels, 0.1, targeted=True)
    assert 0 < (found - images).abs().max() <= 0.1 + 1e-6


def test_a_whole_tournament_runs_on_the_gpu(trio_options, own_cache):
    make_dataset("data", count=12, size=299)
    caad("run", "caad2018", "--dataset=data", "--runtime=process", "--out=out", *trio_options)
    assert run_record()["hardware"]["device"] == "cuda"
    assert [row["status"] for row in leaderboard().values()] == ["ok"] * 11


def test_ray_hands_a_job_the_card_and_gets_the_local_scores(tiny_model, own_cache):
    pytest.importorskip("ray")
    make_dataset("data", count=12, size=160)
    make_entry("defenses/teller", "defense", f"echo $CUDA_VISIBLE_DEVICES; {ANSWER_ONE}")
    Path("t.toml").write_text(f'models = ["{tiny_model}"]\n[attacks.fgsm]\n[defenses.classifier]')
    options = ["run", "t.toml", "--dataset=data", "--runtime=process"]
    caad(*options, "--out=local")
    caad(*options, "--out=out", "--executor=ray")
    assert run_record()["hardware"]["device"] == "cuda" and scores() == scores("local")
    cards = {gpu.uuid for gpu in visible_gpus(print)}
    assert logs("teller") and {log.strip() for log in logs("teller")} <= cards


@pytest.mark.parametrize("recipe", ["pgd", "denoise"])
def test_a_model_trains_on_the_gpu(recipe, tmp_path):
    plan = Plan(recipe=recipe, epochs=3, augment=True)
    epochs = train(plan, stripes(600), stripes(30, seed=1), 3, tmp_path, device="cuda")
    assert epochs[-1].clean > 0.6
    votes = smoothing.votes(load_model(tmp_path), torch.rand(2, 3, 12, 12, device="cuda"), 0.1, 9)
    assert votes.sum(1).tolist() == [9, 9]


def test_a_poisoning_tournament_runs_on_the_gpu(stripes_model, own_cache):
    options = ["--dataset", make_mnist("digits"), "--model", f"standard={stripes_model}"]
    caad("run", "poisoning", "--budget=6", "--runtime=process", "--out=out", *options)
    assert run_record()["hardware"]["device"] == "cuda"
    assert [row["status"] for row in leaderboard().values()] == ["ok"] * 13


def test_an_audit_runs_on_the_gpu(stripes_model, own_cache):
    options = ["--dataset", make_mnist("digits"), "--epsilon=60", "--runtime=process"]
    output = caad("audit", "bit_depth", "--models", stripes_model, "--device=cuda", *options)
    assert "Gradient masking" in output
