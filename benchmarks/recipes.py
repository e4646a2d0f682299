"""Every recipe on MNIST, as `caad train` has it by default: time, accuracy, and an audit.

    python benchmarks/recipes.py [RECIPE ...] [--audited 250]

PGD-40 takes steps of 0.01 from a random start, at epsilon 0.3, on the first 1,000 test images.
Models and audits are kept under results/recipes. It exits non-zero if a target is missed.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

import foolbox
import torch
import torchattacks
from torch import Tensor

import measuring
from caadkit import attacks
from caadkit.models import load_model
from caadkit.pixels import to_tensor
from caadkit.recipes import RECIPES

KEPT = measuring.ROOT / "results/recipes"
EPSILON, STEPS, STEP, IMAGES = 0.3, 40, 0.01, 1000
MINUTES, CLEAN, ROBUST, STANDARD, AGREEMENT = 30, 98, 88, 2, 2


def trained(recipe: str) -> tuple[Path, float]:
    """The defense's folder, and the seconds that the whole command took."""
    folder, clock = KEPT / recipe, KEPT / f"{recipe}.seconds"
    if not folder.exists():
        data = measuring.need("MNIST")
        clock.parent.mkdir(parents=True, exist_ok=True)
        clock.write_text(str(measuring.caad("train", recipe, "--dataset", data, "--out", folder)))
    return folder, float(clock.read_text())


def accuracies(folder: Path, outside: bool) -> dict[str, float]:
    """In percent. The outside libraries get the network without our fast paths."""
    pixels, classes = (array[:IMAGES] for array in measuring.mnist(train=False))
    images, labels = to_tensor(pixels).contiguous(), torch.tensor(classes)  # type: ignore[arg-type]
    fast = load_model(folder, device="cpu", precision="fp32")
    model = load_model(folder, device="cpu", fast=False)
    for module in model.modules():  # With a hook, the small network takes autograd's own backward.
        module.register_forward_hook(lambda *_: None)
    wrapped = foolbox.PyTorchModel(model, (0, 1), device="cpu")
    theirs = foolbox.attacks.LinfPGD(abs_stepsize=STEP, steps=STEPS)
    methods: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "clean": lambda x, y: x,
        "ours": lambda x, y: attacks.pgd(fast, x, y, EPSILON, steps=STEPS, step=STEP),
    }
    if outside:
        methods["torchattacks"] = torchattacks.PGD(model, EPSILON, STEP, STEPS)
        methods["foolbox"] = lambda x, y: theirs(wrapped, x, y, epsilons=EPSILON)[1]
    torch.manual_seed(0)
    batches = list(zip(images.split(50), labels.split(50), strict=True))
    return {
        name: sum(int((model(method(x, y)).argmax(1) == y).sum()) for x, y in batches)
        / IMAGES
        * 100
        for name, method in methods.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=list(RECIPES))
    parser.add_argument("--audited", type=int, default=250, help="images for each audit")
    given = parser.parse_args()

    rows, missed, notes = [], [], []
    for recipe in given.recipes:
        folder, seconds = trained(recipe)
        found = accuracies(folder, outside=recipe == "pgd")
        out = KEPT / f"audit-{recipe}"
        data = "--dataset", measuring.need("MNIST")
        measuring.caad(
            "audit", folder, *data, "--epsilon=0,76", "--limit", given.audited, "--out", out
        )
        audit = json.loads((out / "audit.json").read_bytes())
        audited = [f"{100 * audit['accuracy'][key]:.1f}" for key in ("clean", "pgd", "worst_case")]
        figures = f"{seconds / 60:.1f}", f"{found['clean']:.1f}", f"{found['ours']:.1f}"
        rows.append([f"`{recipe}`", *figures, *audited, "yes" if audit["alarm"] else "no"])
        print(rows[-1], found, file=sys.stderr)
        if recipe == "pgd":
            notes.append(f"pgd under PGD-40: {', '.join(f'{k} {v:.1f}' for k, v in found.items())}")
            confirmed = min(found["torchattacks"], found["foolbox"]) >= found["ours"] - AGREEMENT
            strong = found["clean"] >= CLEAN and found["ours"] >= ROBUST
            missed += [recipe] * (seconds > 60 * MINUTES or not strong or not confirmed)
            missed += ["the audit of pgd"] * audit["alarm"]
        missed += [recipe] * (recipe == "standard" and found["ours"] >= STANDARD)
    print(f"{measuring.processor()}; accuracy in %\n")
    header = ["recipe", "minutes", "clean", "PGD-40", "audit: clean", "its PGD", "worst case"]
    measuring.print_table([*header, "alarm"], rows)
    print(*notes, sep="\n")
    sys.exit(bool(missed) and f"Targets missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
