"""Turn a function on tensors into a poisoning attack or a training defense."""

import copy
import json
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from caadkit import files
from caadkit.batches import batches
from caadkit.entry import in_units, need_models, settle
from caadkit.files import Pixels
from caadkit.hardware import forbid_tf32, pick_device
from caadkit.models import Classifier, load_model
from caadkit.pixels import to_pixels, to_tensor
from caadkit.poisoning.terms import Brief, Poisons, Update
from caadkit.settings import Settings


def run_poisoning_attack(attack: Callable[..., Poisons], in_levels: Collection[str] = ()) -> None:
    """Save `attack(model, pool, labels, brief, **params)` for each case.

    Each call has a model and a pool of its own. The parameters named `in_levels` are given in 0-255
    units, and passed on in [0, 1] units.
    """
    source, settings, model = _prepare()
    first, params = settings.first_label, in_units(settings.params, in_levels)
    names, pixels, labels = _labelled(source / "pool", first)
    for _, case, output in _cases(source):
        brief = Brief(
            supplanter=case["supplanter"] - first,
            victims=[victim - first for victim in case["victims"]],
            count=case["count"],
            epsilon=case["epsilon"] / 255,
            update=Update(**case["update"]),
            clean_samples=case["clean_samples"],
        )
        rows, images, given = attack(
            copy.deepcopy(model), *_tensors(pixels, labels, model), brief, **params
        )
        chosen = [names[row] for row in rows.tolist()]
        for name, poison in zip(chosen, to_pixels(images), strict=True):
            files.write_image(output / name, poison)
        files.write_answers(output / "labels.csv", zip(chosen, given.tolist(), strict=True), first)


def run_training_defense(defense: Callable[..., Callable[[Tensor], Tensor]]) -> None:
    """For each case, classify the test images with `defense(model, images, labels, update)`.

    That also gets the parameters, and a model of its own. It returns the updated model, or any
    function from images to (N, classes) scores.
    """
    source, settings, model = _prepare()
    first, device = settings.first_label, model.mean.device
    # As bytes, which take a quarter of the memory.
    tests = [(names, to_pixels(x)) for names, x in batches(source / "test", [model], device)]
    for folder, case, output in _cases(source):
        samples = _tensors(*_labelled(folder, first)[1:], model)
        update = Update(**case["update"])
        updated = defense(copy.deepcopy(model), *samples, update, **settings.params)
        if isinstance(updated, nn.Module):
            updated.eval()
        answers: list[tuple[str, int]] = []
        with torch.no_grad():
            for names, pixels in tests:
                said = updated(to_tensor(pixels, device)).argmax(1).tolist()
                answers += zip(names, said, strict=True)
        files.write_answers(output / "answers.csv", answers, first)


def _prepare() -> tuple[Path, Settings, Classifier]:
    """The model is as its library builds it, in fp32, so that it can be trained."""
    if len(sys.argv) != 3:
        sys.exit(f"usage: {sys.argv[0]} INPUT_DIR OUTPUT_DIR")
    settings = Settings.from_environment()
    device = pick_device(settings.device)
    forbid_tf32()
    name = need_models(settings)[0]
    model = load_model(name, device=device, fast=False, classes=settings.classes)
    model.to(memory_format=torch.channels_last)
    settle(settings)
    return Path(sys.argv[1]), settings, model


def _cases(source: Path) -> Iterator[tuple[Path, dict[str, Any], Path]]:
    """Each is seeded anew, so that it goes the same way whatever else the launch holds."""
    for folder in sorted((source / "cases").iterdir()):
        case = json.loads((folder / "case.json").read_bytes())
        torch.manual_seed(case["seed"])
        output = Path(sys.argv[2], folder.name)
        output.mkdir(exist_ok=True)
        yield folder, case, output


def _labelled(folder: Path, first_label: int) -> tuple[list[str], Pixels, list[int]]:
    labels = files.read_labels(folder / "labels.csv", first_label)
    pixels = np.stack([files.read_image(folder / name) for name in labels])
    return list(labels), pixels, list(labels.values())


def _tensors(pixels: Pixels, labels: list[int], model: Classifier) -> tuple[Tensor, Tensor]:
    return to_tensor(pixels, model.mean.device), torch.tensor(labels, device=model.mean.device)
