"""The one training loop. An interrupted run goes on to the weights that it would have reached."""

import math
import os
import random
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from caadkit import attacks, networks
from caadkit.files import Pixels
from caadkit.hardware import keep_freed_memory, pick_device, pick_dtype
from caadkit.models import Classifier, save_model
from caadkit.pixels import to_tensor
from caadkit.recipes import RECIPES, Threat

Labelled = tuple[Pixels, NDArray[np.int64]]
"""Images, (N, H, W, 1 or 3), and their classes counted from 0."""

SAVE_SECONDS = 15
WARM_UP = 0.1  # The share of the run in which the learning rate rises,
RAMP = 0.3  # and epsilon: at its full size from the start, a network settles for one answer.
HELD_OUT_STEPS = 20
HELD_OUT_ATTACKED = 500


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`epsilon` and `sigma` are in [0, 1] units. `steps` are those of the attack in training."""

    recipe: str
    network: str = networks.SMALL
    epochs: int = 10
    epsilon: float = 8 / 255
    steps: int = 5
    sigma: float = 64 / 255
    batch_size: int = 32
    learning_rate: float | None = None
    augment: bool = False
    seed: int = 0

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or (0.005 if self.network == networks.SMALL else 0.001)


@dataclass(frozen=True)
class Epoch:
    """Accuracies on the held-out images, clean and under PGD. `seconds` leave that test out."""

    number: int
    loss: float
    clean: float
    robust: float
    seconds: float


def train(
    plan: Plan, data: Labelled, held_out: Labelled, classes: int, folder: Path, *,
    device: str | torch.device = "auto", precision: str = "auto",
    progress: Callable[[int, int, list[Epoch]], None] = lambda done, total, epochs: None,
) -> list[Epoch]:  # fmt: skip
    """Write a model folder. Until it is done, `folder` holds a checkpoint to go on from.

    `progress` gets the batches done, their total and the finished epochs: first, and after each.
    """
    if plan.recipe not in RECIPES:
        raise ValueError(f"{plan.recipe} is no recipe. The recipes: {', '.join(RECIPES)}")
    keep_freed_memory()
    device = pick_device(device)
    if (
        device.type != "cpu"
        and (device.index or 0) >= torch.get_device_module(device).device_count()
    ):
        raise ValueError(f"PyTorch finds no device {device} here.")
    count, height, width, channels = data[0].shape
    torch.manual_seed(plan.seed)
    network, config = networks.start(
        plan.network, [channels, height, width], classes, denoise=plan.recipe == "denoise"
    )
    model = Classifier(network, config["pretrained_cfg"])
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    state = _State(folder / "checkpoint.pt", plan, model, optimiser)
    dtype = pick_dtype(precision, device)

    batches = max(1, count // plan.batch_size)  # The rest is shared out among them.
    total = plan.epochs * batches
    progress(state.done, total, state.epochs)
    while state.done < total:
        number, first = divmod(state.done, batches)
        order = np.random.default_rng([plan.seed, number]).permutation(count)
        model.train()
        for rows in np.array_split(order, batches)[first:]:
            torch.manual_seed(random.Random(f"{plan.seed} {state.done}").getrandbits(32))
            share = (state.done + 0.5) / total
            rate = plan.peak_rate * min(share / WARM_UP, (1 - share) / (1 - WARM_UP))
            optimiser.param_groups[0]["lr"] = rate
            threat = Threat(plan.epsilon * min(1, share / RAMP), plan.steps, plan.sigma, dtype)
            images, labels = _batch(data, rows, model)
            images = _shift_and_flip(images) if plan.augment else images
            loss = RECIPES[plan.recipe](model, images, labels, threat)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            state.count_batch(loss.item())
            if state.done % batches:
                state.save(every=SAVE_SECONDS)
                progress(state.done, total, state.epochs)
        state.end_epoch(batches, *_held_out(model.eval(), held_out, plan))
        progress(state.done, total, state.epochs)
    save_model(network, config, folder)
    state.path.unlink()
    return state.epochs


class _State:
    """How far the run is. It is read from `path`, if an earlier run has left that."""

    def __init__(
        self, path: Path, plan: Plan, model: nn.Module, optimiser: torch.optim.Optimizer
    ) -> None:
        self.path, self.plan, self.model, self.optimiser = path, plan, model, optimiser
        self.done, self.loss, self.seconds = 0, 0.0, 0.0
        self.epochs: list[Epoch] = []
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            saved = torch.load(path, map_location="cpu", weights_only=True)
            if saved["plan"] != asdict(plan):
                raise ValueError(f"{path} is from a run with other settings. Remove it.")
            model.load_state_dict(saved["model"])
            optimiser.load_state_dict(saved["optimiser"])
            self.done, self.loss, self.seconds = saved["progress"]
            self.epochs = [Epoch(**epoch) for epoch in saved["epochs"]]
        self._saved = self._clock = time.monotonic()

    def count_batch(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise ValueError(f"The loss has become {loss}. Lower the learning rate.")
        before, self._clock = self._clock, time.monotonic()
        self.done += 1
        self.loss += loss
        self.seconds += self._clock - before

    def end_epoch(self, batches: int, clean: float, robust: float) -> None:
        number = len(self.epochs) + 1
        self.epochs.append(Epoch(number, self.loss / batches, clean, robust, self.seconds))
        self.loss = self.seconds = 0.0
        self.save()
        self._clock = time.monotonic()

    def save(self, every: float = 0) -> None:
        if time.monotonic() - self._saved < every:
            return
        saved = {
            "plan": asdict(self.plan),
            "model": self.model.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "progress": (self.done, self.loss, self.seconds),
            "epochs": [asdict(epoch) for epoch in self.epochs],
        }
        with self.path.with_suffix(".part").open("wb") as file:
            torch.save(saved, file)
            file.flush()
            os.fsync(file.fileno())
        self.path.with_suffix(".part").replace(self.path)
        self._saved = time.monotonic()


def _batch(data: Labelled, rows: NDArray[np.intp], model: Classifier) -> tuple[Tensor, Tensor]:
    """Grey images get the channels of the model, since an attack may change each on its own."""
    images = to_tensor(data[0][rows], model.mean.device).expand(-1, model.channels, -1, -1)
    labels = torch.from_numpy(data[1][rows]).to(images.device)
    return images.contiguous(memory_format=torch.channels_last), labels


def _shift_and_flip(images: Tensor) -> Tensor:
    """Each image moves by up to an eighth of its side, and half of them are mirrored."""
    height, width = images.shape[2:]
    reach = min(height, width) // 8
    padded = F.pad(images, [reach] * 4, mode="reflect")
    corners = torch.randint(2 * reach + 1, (len(images), 2)).tolist()
    moved = torch.stack(
        [x[:, i : i + height, j : j + width] for x, (i, j) in zip(padded, corners, strict=True)]
    )
    mirrored = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return moved.flip(3).where(mirrored, moved).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def _held_out(model: Classifier, data: Labelled, plan: Plan) -> tuple[float, float]:
    threat = Threat(plan.epsilon, HELD_OUT_STEPS, plan.sigma)

    def accuracy(rows: NDArray[np.intp], attacked: bool) -> float:
        right = 0
        for first in range(0, len(rows), plan.batch_size):
            images, labels = _batch(data, rows[first : first + plan.batch_size], model)
            if attacked:
                images = threat.craft(attacks.pgd, model, images, labels, steps=threat.steps)
            right += int((model(images).argmax(1) == labels).sum())
        return right / len(rows)

    rows = np.random.default_rng(0).permutation(len(data[1]))
    return accuracy(rows, attacked=False), accuracy(rows[:HELD_OUT_ATTACKED], attacked=True)
