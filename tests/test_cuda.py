"""What only a GPU can show. These need no network and no data."""

import pytest
import torch

from caadkit import attacks
from caadkit.hardware import has_bf16
from caadkit.models import load_model
from support import caad, leaderboard, make_dataset, run_record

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
