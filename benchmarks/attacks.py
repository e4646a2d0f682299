"""Our attacks beside those of torchattacks and foolbox: the same weights, images and steps.

    python benchmarks/attacks.py [--images 1 8] [--steps 5] [--models resnet50 ...]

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
from caadkit.models import load_model, probabilities
from caadkit.pixels import to_tensor
from trio import EPSILON

Attack = Callable[[Tensor, Tensor], Tensor]
CPU, STEP = torch.device("cpu"), 4 / 255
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


def turn(rival: str, method: str, source: str | Path, count: int, steps: int) -> tuple[float, int]:
    """Milliseconds per image and step, and how many of the model's answers have changed."""
    model, size = model_of(source, fast=rival == "ours"), hardware.batch_size(CPU)
    paths = map(measuring.image_of, measuring.nips17_rows(held_out=True, count=count))
    images = to_tensor(list(map(files.read_image, paths)))
    # Theirs get the usual memory layout, as from torchvision's loaders.
    images = images if rival == "ours" else images.contiguous()
    attack, labels = build(rival, method, model, steps), probabilities([model], images).argmax(1)
    started = time.perf_counter()
    found = torch.cat(list(map(attack, images.split(size), labels.split(size)))).detach()
    spent = 1000 * (time.perf_counter() - started) / count / steps
    return spent, int((probabilities([model], found).argmax(1) != labels).sum())


def race(name: str, counts: list[int], steps: int, peak: float) -> Iterator[list[object]]:
    """Each side has a process of its own, since ours changes the allocator's settings."""
    side = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, side() as ours, side() as theirs:
        source = TRAINED.get(name) or trio.write_model(RANDOM[name], Path(folder))
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            model_of(source, fast=False)(torch.rand(1, 3, 299, 299))
        for count in counts:
            for pool, rival in ((ours, "ours"), (theirs, "torchattacks")):
                pool.submit(turn, rival, "bim", source, min(count, 8), 1).result()  # To warm up.
            for method, kinds in METHODS.items():
                rivals, work = (
                    ("torchattacks", "foolbox") if kinds else ("plain loop",),
                    (method, source, count, steps),
                )
                (slow, they_fool), rival = min(
                    (theirs.submit(turn, r, *work).result(), r) for r in rivals
                )
                quick, we_fool = ours.submit(turn, "ours", *work).result()
                share = 2000 * counter.get_total_flops() / quick / peak
                times = (
                    f"{rival} {slow:.0f}",
                    f"{quick:.0f}",
                    f"{slow / quick:.2f}×",
                    f"{share:.0%}",
                )
                yield [name, count, f"`{method}`", *times, f"{they_fool}, {we_fool}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=TRAINED | RANDOM, default=["resnet50", *RANDOM]
    )
    parser.add_argument("--images", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--steps", type=int, default=5)
    given = parser.parse_args()

    dtype = hardware.pick_dtype("auto", CPU)
    matrix = torch.randn(2048, 2048, dtype=dtype)
    peak = 2 * 2048**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
    print(f"{measuring.processor()}; torch {torch.__version__}; ours in {dtype}")
    print(f"matrix products peak at {peak / 1e9:.0f} GFLOP/s; ms per image and step\n")
    rows = [row for name in given.models for row in race(name, given.images, given.steps, peak)]
    header = ["model", "images", "attack", "faster rival", "ours", "speed-up", "of the peak"]
    measuring.print_table([*header, "fooled by each"], rows)


if __name__ == "__main__":
    main()
