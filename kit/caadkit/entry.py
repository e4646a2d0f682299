"""Turn a function on tensors into a contest entry."""

import atexit
import gc
import json
import math
import os
import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from caadkit import files
from caadkit.batches import batches, worked
from caadkit.deadline import Schedule
from caadkit.hardware import forbid_tf32, keep_freed_memory, pick_device
from caadkit.models import Classifier, load_model, probabilities
from caadkit.pixels import to_pixels
from caadkit.settings import Settings

AUDIT = "caad_audit"


def run_attack(
    attack: Callable[..., Tensor], *, in_levels: Collection[str] = (), timed: bool = False
) -> None:
    """Save `attack(models, images, labels, epsilon, targeted=..., **params)` for each batch.

    `epsilon` is in [0, 1] units. `labels` are the targets or, in the non-targeted game, the
    models' own prediction for the clean images. Two parameters are used here and not passed on:
    `precision`, and `guesses`, which makes the prediction the likeliest few classes, (N, guesses).

    The parameters named `in_levels` are given in 0-255 units, and passed on in [0, 1] units. A
    `timed` attack gets `seconds_per_image`: its share of the time left, or the parameter of that
    name if that is less. Its images are all written before the deadline.
    """
    source, output, epsilon = files.attack_arguments()
    settings = Settings.from_environment()
    deadline = settings.deadline if timed else math.inf
    schedule = Schedule(deadline, files.image_paths(source), output)
    models, device, params = _prepare(settings, precision="auto")
    params = in_units(params, in_levels)
    asked = params.get("seconds_per_image")
    targets = files.read_targets(source, settings.first_label)
    guesses = min(params.pop("guesses", 1), settings.classes // 2)

    def craft(names: list[str], images: Tensor) -> Tensor:
        if targets is None:
            labels = probabilities(models, images).topk(guesses).indices.squeeze(1)
        else:
            labels = torch.tensor([targets[name] for name in names], device=device)
        if timed:
            share = schedule.seconds_per_image()
            params["seconds_per_image"] = share if asked is None else min(share, asked)
        return attack(models, images, labels, epsilon / 255, targeted=targets is not None, **params)

    def save(names: list[str], images: files.Pixels) -> None:
        for name, pixels in zip(names, images, strict=True):
            with schedule.writing(name):
                files.write_image(output / name, pixels)

    with ThreadPoolExecutor(1) as writer:
        saving = writer.submit(lambda: None)
        for names, adversarial in worked(craft, batches(source, models, device)):
            saving.result()
            saving = writer.submit(save, names, to_pixels(adversarial))
            if timed:  # The schedule counts what is not written yet as still to do.
                saving.result()
        saving.result()


def run_defense(defense: Callable[..., Tensor]) -> None:
    """Answer with the best class of `defense(models, images, **params)`, which is (N, classes).

    The parameter `precision` goes to the models. `torch.initial_seed()` is the entry's seed.
    Under `caad audit`, this attacks the defense instead, and saves the images.
    """
    settings = Settings.from_environment()
    forbid_tf32()
    if AUDIT in settings.params:
        _run_audit(defense, settings)
        return
    source, output = files.defense_arguments()
    models, device, params = _prepare(settings, precision="fp32")

    def classify(names: list[str], images: Tensor) -> Tensor:
        return defense(models, images, **params).argmax(1)

    def answers() -> Iterator[tuple[str, int]]:
        for names, classes in worked(classify, batches(source, models, device)):
            yield from zip(names, classes.tolist(), strict=True)

    files.write_answers(output, answers(), settings.first_label)


def _run_audit(defense: Callable[..., Tensor], settings: Settings) -> None:
    """The true labels lie where a targeted attack has its targets."""
    from caadkit.audit import Auditor

    source, output = map(Path, sys.argv[1:3])  # A defense's script may pass on no third argument.
    models, device, params = _prepare(settings, precision="fp32")
    asked, auditor = params.pop(AUDIT), None
    labels = files.read_targets(source, settings.first_label) or {}
    for names, images in batches(source, models, device):
        if auditor is None:
            auditor = Auditor(partial(defense, models, **params), models, images, **asked["budget"])
            print(f"\n{AUDIT} {json.dumps(auditor.facts)}")
        truth = torch.tensor([labels[name] for name in names], device=device)
        found = auditor.attack(asked["attack"], images, truth, asked["epsilon"] / 255)
        for name, pixels in zip(names, to_pixels(found), strict=True):
            files.write_image(output / name, pixels)


def _prepare(
    settings: Settings, precision: str
) -> tuple[list[Classifier], torch.device, dict[str, Any]]:
    params = dict(settings.params)
    precision = params.pop("precision", precision)
    device = pick_device(settings.device)
    models = [
        load_model(name, precision=precision, device=device, classes=settings.classes)
        for name in need_models(settings)
    ]
    settle(settings)
    return models, device, params


def need_models(settings: Settings) -> list[str]:
    if not settings.models:
        sys.exit(
            'no models: list "models" or set "needs_models": true in metadata.json. '
            "To run an entry by hand, set CAAD_MODELS='[\"timm/resnet18.a1_in1k\"]'."
        )
    return settings.models


def in_units(params: dict[str, Any], in_levels: Collection[str]) -> dict[str, Any]:
    return params | {name: params[name] / 255 for name in in_levels if params.get(name) is not None}


def settle(settings: Settings) -> None:
    """Seed and tune the process, once its models are loaded."""
    keep_freed_memory()
    torch.manual_seed(settings.seed)
    gc.freeze()  # Or Python spends most of a second, at exit, collecting what the imports made.
    atexit.register(_mute_native_errors)


def _mute_native_errors() -> None:
    """Triton reports what was frozen as leaks, at a length that buries a traceback in the log."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
