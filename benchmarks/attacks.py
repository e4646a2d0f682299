"""Our attacks beside those of torchattacks and foolbox: the same weights, images and steps.

    python benchmarks/attacks.py [--images 1 8] [--steps 3] [--models resnet50 ...]

This is the Python API on the CPU. NWSec's rival is a plain loop. The Inception architectures have
random weights. The share of the peak counts the operations of direct convolutions, forward and
back, so Winograd's can take it past 100%.
"""

import argparse
import multiprocessing
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

import foolbox
import torch
import torchattacks
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

import measuring
import trio
from caadkit import attacks, files, hardware
from caadkit.models import load_model
from caadkit.pixels import to_tensor
from trio import EPSILON

Attack = Callable[[Tensor, Tensor], Tensor]
CPU, STEP, TURNS = torch.device("cpu"), 4 / 255, 3
TRAINED = measuring.RESNETS
RANDOM = {name.partition(".")[0]: name for name in trio.NAMES}
METHODS = {
    "bim": (torchattacks.BIM, foolbox.attacks.LinfBasicIterativeAttack),
    "pgd": (torchattacks.PGD, foolbox.attacks.LinfPGD),
    "mi_fgsm": (torchattacks.MIFGSM, foolbox.attacks.LinfMomentumIterativeFastGradientMethod),
    "nwsec": None,
}


@lru_cache(1)
def model_of(source: str | Path, fast: bool) -> nn.Module:
    return load_model(source, device=CPU, fast=fast)


def build(rival: str, method: str, model: nn.Module, steps: int) -> Attack:
    if rival == "ours":
        settings = trio.NWSEC if method == "nwsec" else {"step": STEP}
        return partial(getattr(attacks, method), model, epsilon=EPSILON, steps=steps, **settings)
    if not (kinds := METHODS[method]):
        return partial(trio.plain_nwsec, [model], steps=steps)
    if rival == "torchattacks":
        return partial(kinds[0](model, eps=EPSILON, alpha=STEP, steps=steps))
    attack, wrapped = (
        kinds[1](abs_stepsize=STEP, steps=steps),
        foolbox.PyTorchModel(model, (0, 1), CPU),
    )
    return partial(attack.run, wrapped, epsilon=EPSILON)  # A call would add a pass, as a check.


def turn(rival: str, method: str, source: str | Path, count: int, steps: int) -> float:
    """Milliseconds per image and step."""
    model, size = model_of(source, fast=rival == "ours"), hardware.batch_size(CPU)
    rows = measuring.nips17_rows(held_out=True, count=count)
    images = to_tensor([files.read_image(measuring.image_of(row)) for row in rows])
    labels = torch.tensor([int(row["TrueLabel"]) - 1 for row in rows])
    # Theirs get the usual memory layout, as from torchvision's loaders.
    images = images if rival == "ours" else images.contiguous()
    attack, started = build(rival, method, model, steps), time.perf_counter()
    found = torch.cat(list(map(attack, images.split(size), labels.split(size)))).detach()
    spent = time.perf_counter() - started
    if not 0 < (moved := float((found - images).abs().max())) <= EPSILON + 1e-6:
        raise SystemExit(f"{method} of {rival} moved a pixel by {255 * moved:.2f} levels")
    return 1000 * spent / count / steps


def race(name: str, counts: list[int], steps: int, peak: float) -> Iterator[list[object]]:
    """Each side has a process of its own, since ours changes the allocator's settings."""
    side = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, side() as ours, side() as theirs:
        source = TRAINED.get(name) or trio.write_model(RANDOM[name], Path(folder))
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            model_of(source, fast=False)(torch.rand(1, 3, 299, 299))

        def time_of(rival: str, method: str, count: int) -> float:
            pool = ours if rival == "ours" else theirs
            return pool.submit(turn, rival, method, source, count, steps).result()

        for count in counts:
            row: list[object] = [name, count]
            for method, kinds in METHODS.items():
                rivals = ["ours", *(["torchattacks", "foolbox"] if kinds else ["plain loop"])]
                turns = [[time_of(rival, method, count) for rival in rivals] for _ in range(TURNS)]
                quick, *others = map(min, zip(*turns, strict=True))
                row.append(f"{min(others) / quick:.2f}× ({min(others):.0f}, {quick:.0f})")
            yield [*row, f"{2000 * counter.get_total_flops() / quick / peak:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=TRAINED | RANDOM, default=["resnet50", *RANDOM]
    )
    parser.add_argument("--images", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--steps", type=int, default=3)
    given = parser.parse_args()

    dtype = hardware.pick_dtype("auto", CPU)
    matrix = torch.randn(2048, 2048, dtype=dtype)
    peak = 2 * 2048**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
    print(f"{measuring.processor()}; torch {torch.__version__}; ours in {dtype}")
    print(f"matrix products peak at {peak / 1e9:.0f} GFLOP/s")
    print(f"speed-up (ms per image and step: faster rival, ours); the best of {TURNS} turns\n")
    rows = [row for name in given.models for row in race(name, given.images, given.steps, peak)]
    header = ["model", "images", *(f"`{method}`" for method in METHODS), "`nwsec` of the peak"]
    measuring.print_table(header, rows)


if __name__ == "__main__":
    main()
