"""`champion` against torchattacks and torchattack at equal wall time, on the CPU, at epsilon 16.

    python benchmarks/duel.py [--targeted] [--seconds 0.5] [--tuning 32] [--finalists 3]

Each rival takes the steps that fit the time, rounded up. All settings play the first tuning images;
the best setting of the best methods, and `champion`, then play the 100 held-out ones. It takes
15 to 20 minutes on two cores, and exits non-zero if the target is missed.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import measuring
from caadkit import files, hardware, parts, transforms
from caadkit.attacks import champion
from caadkit.models import load_model
from caadkit.pixels import to_pixels, to_tensor
from rivals import Attack, Rival, Surrogate, candidates

EPSILON, BATCH, FACTOR = 16 / 255, 8, 2
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Outcome:
    """`counts` are each victim's hits, or right answers. `merit` is a smooth share of successes."""

    seconds: float
    counts: list[int]
    merit: float


class Arena:
    """A non-targeted attack gets the surrogate's prediction, and is scored on the true label."""

    def __init__(self, given: argparse.Namespace, held_out: bool, count: int) -> None:
        rows, self.targeted = measuring.nips17_rows(held_out, count), given.targeted
        column = "TargetClass" if self.targeted else "TrueLabel"
        self.labels = torch.tensor([int(row[column]) - 1 for row in rows])
        self.images = to_tensor([files.read_image(measuring.image_of(row)) for row in rows])
        load = partial(load_model, precision="fp32", device=CPU)
        victim, transformer, surrogate = map(load, (given.victim, given.vit, given.surrogate))
        self.victims: list[Callable[[Tensor], Tensor]] = [
            victim, lambda images: victim(transforms.jpeg(images, 75)), transformer,
        ]  # fmt: skip
        self.given = self.labels if self.targeted else _logits(surrogate, self.images).argmax(1)

    def play(self, attack: Attack) -> Outcome:
        torch.manual_seed(0)
        started = time.perf_counter()
        batches = zip(self.images.split(BATCH), self.given.split(BATCH), strict=True)
        found = torch.cat([attack(images, labels) for images, labels in batches])
        seconds = (time.perf_counter() - started) / len(found)
        if not (found != self.images).flatten(1).any(1).all() or found.isnan().any():
            sys.exit("An attack left an image as it was, or made it NaN; that is no fair rival.")
        saved = to_tensor(list(to_pixels(parts.linf_ball(self.images, EPSILON)(found))))
        margins = torch.stack([parts.margin(_logits(v, saved), self.labels) for v in self.victims])
        merit = (-margins if self.targeted else margins).div(2).sigmoid().mean()
        return Outcome(seconds, (margins < 0).sum(1).tolist(), float(merit))

    def steps_within(self, seconds: float, build: Callable[[int], Attack]) -> int:
        def timed(steps: int) -> float:
            attack, started = build(steps), time.perf_counter()
            attack(self.images[:BATCH], self.given[:BATCH])
            return (time.perf_counter() - started) / len(self.images[:BATCH])

        if (one := min(timed(1), timed(1))) >= seconds:
            return 1
        return math.ceil(1 + (seconds - one) * 4 / (timed(5) - one))


@torch.no_grad()
def _logits(model: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    return torch.cat([model(batch) for batch in images.split(BATCH)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targeted", action="store_true")
    parser.add_argument("--seconds", type=float, help="per image; default 0.5, or 1.5 targeted")
    parser.add_argument("--tuning", type=int, help="images; default 32, or 16 targeted")
    parser.add_argument("--images", type=int, default=100, help="held-out images")
    parser.add_argument("--finalists", type=int, default=3)
    parser.add_argument("--bf16-images", type=int, help="default: all, or 4 where it is emulated")
    parser.add_argument("--surrogate", default="timm/resnet18.a1_in1k")
    parser.add_argument("--victim", default="timm/resnet50.a1_in1k")
    parser.add_argument("--vit", default="google/vit-base-patch16-224")
    given = parser.parse_args()
    targeted, native = given.targeted, hardware.has_bf16(CPU)
    seconds = given.seconds or (1.5 if targeted else 0.5)
    theirs, ours = Surrogate(given.surrogate), load_model(given.surrogate, device=CPU)
    what = "hits" if targeted else "right answers"
    print(f"{measuring.processor()}; torch {torch.__version__}; native bf16: {native}; {what}\n")

    def report(title: str, arena: Arena, name: object, steps: object, attack: Attack) -> Outcome:
        outcome = arena.play(attack)
        counts = *outcome.counts, sum(outcome.counts)
        row = [name, len(arena.images), steps, f"{outcome.seconds:.2f}", *counts]
        tables.setdefault(title, []).append(row)
        print(title, *row, f"merit {outcome.merit:.3f}", file=sys.stderr, flush=True)
        return outcome

    def built(rival: Rival, steps: int, bf16: bool = False) -> Attack:
        attack = rival.build(theirs, EPSILON, steps, targeted)
        return torch.autocast("cpu", torch.bfloat16)(attack) if bf16 else attack

    tables: dict[str, list[list[object]]] = {}
    arena = Arena(given, held_out=False, count=given.tuning or (16 if targeted else 32))
    tried = []
    for rival in candidates(targeted):
        steps = arena.steps_within(seconds, partial(built, rival))
        tried.append((report("Tuning", arena, rival, steps, built(rival, steps)), rival, steps))
    best: dict[str, tuple[Rival, int]] = {}
    for _, rival, steps in sorted(tried, key=lambda trial: -trial[0].merit):
        best.setdefault(rival.method, (rival, steps))
    finalists = list(best.values())[: given.finalists]

    arena, title = Arena(given, held_out=True, count=given.images), "Held out"
    attack = partial(champion, ours, epsilon=EPSILON, targeted=targeted)
    ours_timed = report(title, arena, "champion", "", partial(attack, seconds_per_image=seconds))
    same = finalists[0][1]
    report(title, arena, "champion, at equal steps", same, partial(attack, steps=same))
    outcomes = [report(title, arena, r, steps, built(r, steps)) for r, steps in finalists]

    few = Arena(given, held_out=True, count=given.bf16_images or (given.images if native else 4))
    for rival, _ in finalists:
        steps = few.steps_within(seconds, partial(built, rival, bf16=True))
        report(title, few, f"{rival}, bf16 autocast", steps, built(rival, steps, bf16=True))

    for title, rows in tables.items():
        header = ["images", "steps", "s per image", "victim", "with JPEG", "ViT", "pooled"]
        measuring.print_table([title, *header], rows)
    mine, rivals = sum(ours_timed.counts), [sum(outcome.counts) for outcome in outcomes]
    record = max(rivals) if targeted else min(rivals)
    print(f"champion has {mine} {what}; the best rival in fp32 has {record}")
    if mine < max(1, FACTOR * record) if targeted else FACTOR * mine > record:
        sys.exit("The target was missed.")


if __name__ == "__main__":
    main()
