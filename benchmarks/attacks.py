"""Our `bim` beside torchattacks' BIM: the same model, images and steps, on the CPU.

    python benchmarks/bim.py [--images 16] [--steps 10] [--model timm/resnet50.a1_in1k]

The target of 2.5x is for a CPU with native bf16. The output says whether this one has it, and
how much of the machine's matrix-product peak each rival reached.
"""

import argparse
from collections.abc import Callable

import torch
import torchattacks
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

import measuring
from caadkit import files, hardware
from caadkit.attacks import bim
from caadkit.models import load_model, probabilities
from caadkit.pixels import to_tensor

EPSILON, STEP = 16 / 255, 2 / 255


def peak_flops(dtype: torch.dtype) -> float:
    matrix = torch.randn(2048, 2048, dtype=dtype)
    return 2 * 2048**3 / measuring.median_seconds({"": lambda: matrix @ matrix}, 9)[""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="timm/resnet50.a1_in1k")
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    cpu = torch.device("cpu")
    paths = files.image_paths(measuring.need("nips17-200") / "images")[: arguments.images]
    images = to_tensor([files.read_image(path) for path in paths])
    plain = load_model(arguments.model, device=cpu, fast=False)
    fast = load_model(arguments.model, device=cpu)
    labels = probabilities([plain], images).argmax(1)
    theirs = torchattacks.BIM(plain, EPSILON, STEP, arguments.steps)
    results: dict[str, Tensor] = {}

    def in_batches(name: str, attack: Callable[[Tensor, Tensor], Tensor]) -> Callable[[], None]:
        def work() -> None:
            size = hardware.batch_size(cpu)
            batches = zip(images.split(size), labels.split(size), strict=True)
            results[name] = torch.cat([attack(x, y) for x, y in batches])

        return work

    # Theirs gets the usual memory layout, as from torchvision's loaders.
    attacks: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "torchattacks": lambda x, y: theirs(x.contiguous(), y),
        "caad": lambda x, y: bim(fast, x, y, EPSILON, steps=arguments.steps, step=STEP),
    }
    rivals = {name: in_batches(name, attack) for name, attack in attacks.items()}
    seconds = measuring.median_seconds({**rivals}, arguments.repeats)

    with FlopCounterMode(display=False) as counter, torch.no_grad():
        plain(images[:1])
    flops = 2 * counter.get_total_flops() * len(images) * arguments.steps  # Forward and back.
    dtypes = {"torchattacks": torch.float32, "caad": hardware.pick_dtype("auto", cpu)}
    print(f"{measuring.processor()}; torch {torch.__version__}; {arguments.model}")
    print(f"{len(images)} images, {arguments.steps} steps; median of {arguments.repeats}")
    peaks = {dtype: peak_flops(dtype) for dtype in set(dtypes.values())}
    for name, spent in seconds.items():
        fooled = int((probabilities([plain], results[name]).argmax(1) != labels).sum())
        peak = peaks[dtypes[name]]
        print(
            f"{name:13} {1000 * spent / len(images) / arguments.steps:6.1f} ms per image and step, "
            f"{flops / spent / peak:.0%} of the {dtypes[name]} peak of {peak / 1e9:.0f} GFLOP/s; "
            f"{fooled} predictions changed"
        )
    bf16 = "native" if hardware.has_bf16(cpu) else "absent"
    print(f"speed-up {seconds['torchattacks'] / seconds['caad']:.2f}x; bf16 is {bf16}")


if __name__ == "__main__":
    main()
