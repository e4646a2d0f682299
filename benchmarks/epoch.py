"""An epoch of PGD training on MNIST, beside a plain PyTorch loop that calls torchattacks' PGD.

    python benchmarks/epoch.py [--images 60000] [--repeats 3] [--batch 128]

Both have the same layers, images, batch size, steps and optimiser. Each turn gets a new process,
since ours changes the allocator's settings. It exits non-zero if the target is missed.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
import torchattacks
from torch.utils.data import DataLoader, TensorDataset

import measuring
from caadkit import training
from caadkit.hardware import pick_dtype

SPEED_UP = 2
EPSILON, STEPS = 0.3, 5


def plain(count: int, batch: int) -> float:
    pixels, labels = measuring.mnist(train=True)
    pixels, labels = pixels[:count], labels[:count]
    data = TensorDataset(torch.tensor(pixels[..., 0])[:, None] / 255, torch.tensor(labels))
    network = measuring.textbook_network()
    optimiser = torch.optim.AdamW(network.parameters())
    attack = torchattacks.PGD(network, eps=EPSILON, alpha=2.5 * EPSILON / STEPS, steps=STEPS)
    started = time.perf_counter()
    for images, classes in DataLoader(data, batch, shuffle=True):
        loss = torch.nn.functional.cross_entropy(network(attack(images, classes)), classes)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return time.perf_counter() - started


def ours(count: int, batch: int) -> float:
    pixels, labels = measuring.mnist(train=True)
    pixels, labels = pixels[:count], labels[:count]
    plan = training.Plan(recipe="pgd", epochs=1, epsilon=EPSILON, steps=STEPS, batch_size=batch)
    with tempfile.TemporaryDirectory() as folder:
        data, held_out = (pixels, labels), (pixels[:1], labels[:1])
        return training.train(plan, data, held_out, 10, Path(folder), device="cpu")[0].seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=60_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--batch", type=int, nargs="+", default=[128])
    given = parser.parse_args()

    rows, ratios = [], []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for batch in given.batch:
            turns = [
                [pool.apply(side, (given.images, batch)) for side in (plain, ours)]
                for _ in range(given.repeats)
            ]
            theirs, mine = map(statistics.median, zip(*turns, strict=True))
            ratios.append(theirs / mine)
            each = ", ".join(f"{a / b:.2f}" for a, b in turns)
            rows.append([batch, f"{theirs:.1f}", f"{mine:.1f}", f"{ratios[-1]:.2f}×", each])
    crafting = pick_dtype("auto", torch.device("cpu"))
    print(f"{measuring.processor()}; {given.images} images; ours crafts in {crafting}\n")
    measuring.print_table(["batch", "plain, s", "ours, s", "speed-up", "each turn"], rows)
    sys.exit(min(ratios) < SPEED_UP and f"The target is {SPEED_UP}×.")


if __name__ == "__main__":
    main()
