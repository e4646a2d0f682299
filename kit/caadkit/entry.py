"""Turn a function on tensors into a contest entry."""

import atexit
import gc
import json
import math
import os
import sys
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from caadkit import files
from caadkit.deadline import Schedule
from caadkit.hardware import SMALL_SIDE, batch_size, keep_freed_memory, pick_device
from caadkit.models import Classifier, largest_side, load_model, probabilities
from caadkit.pixels import to_pixels, to_tensor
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
    for names, images in batches(source, models, device):
        if targets is None:
            labels = probabilities(models, images).topk(guesses).indices.squeeze(1)
        else:
            labels = torch.tensor([targets[name] for name in names], device=device)
        if timed:
            share = schedule.seconds_per_image()
            params["seconds_per_image"] = share if asked is None else min(share, asked)
        adversarial = attack(
            models, images, labels, epsilon / 255, targeted=targets is not None, **params
        )
        for name, pixels in zip(names, to_pixels(adversarial), strict=True):
            with schedule.writing(name):
                files.write_image(output / name, pixels)


def run_defense(defense: Callable[..., Tensor]) -> None:
    """Answer with the best class of `defense(models, images, **params)`, which is (N, classes).

    The parameter `precision` goes to the models. `torch.initial_seed()` is the entry's seed.
    Under `caad audit`, this attacks the defense instead, and saves the images.
    """
    settings = Settings.from_environment()
    # cuDNN would otherwise run fp32 convolutions in TF32, and verdicts would vary with the card.
    torch.backends.cudnn.allow_tf32 = False
    if AUDIT in settings.params:
        _run_audit(defense, settings)
        return
    source, output = files.defense_arguments()
    models, device, params = _prepare(settings, precision="fp32")

    def answers() -> Iterator[tuple[str, int]]:
        for names, images in batches(source, models, device):
            yield from zip(names, defense(models, images, **params).argmax(1).tolist(), strict=True)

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
    settle(models, settings)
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


def settle(models: list[Classifier], settings: Settings) -> None:
    """Seed and tune the process, once its models are loaded."""
    if largest_side(models, (0, 0)) <= SMALL_SIDE:
        keep_freed_memory()
    torch.manual_seed(settings.seed)
    gc.freeze()  # Or Python spends most of a second, at exit, collecting what the imports made.
    atexit.register(_mute_native_errors)


def _mute_native_errors() -> None:
    """Triton reports what was frozen as leaks, at a length that buries a traceback in the log."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def batches(
    folder: Path, models: list[Classifier], device: torch.device
) -> Iterator[tuple[list[str], Tensor]]:
    """The folder's images and their names, in batches of one shape."""
    paths = iter(files.image_paths(folder))
    while True:
        images, side = {}, 0
        for path in paths:
            images[path.name] = files.read_image(path)
            side = max(side, largest_side(models, images[path.name].shape[:2]))
            if len(images) >= batch_size(device, side):
                break
        if not images:
            return
        by_shape = sorted(images, key=lambda name: images[name].shape)
        for _, group in groupby(by_shape, key=lambda name: images[name].shape):
            names = list(group)
            yield names, to_tensor([images[name] for name in names], device)
