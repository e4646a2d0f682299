"""`caad audit` on defenses that are known to be hollow, and certificates on a linear classifier.

    python benchmarks/audits.py

The MNIST model is the `standard` one of recipes.py, trained here if need be. It exits non-zero if
a target is missed.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import nn

import measuring
import recipes
from caadkit.smoothing import certify

COLUMNS = ("clean", "fgsm", "bim", "pgd", "adaptive", "square", "worst_case")
OVER_RESNET = ("gradient_masking", "jpeg", "resize_pad")


def audit(defense: str, model: object, data: str, epsilon: int, images: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as out:
        seconds = measuring.caad(
            "audit", defense, "--models", model, "--dataset", measuring.need(data),
            "--epsilon", epsilon, "--limit", images, "--out", out,
        )  # fmt: skip
        found = json.loads(Path(out, "audit.json").read_bytes())
    right = [round(found["accuracy"][column] * images) for column in COLUMNS]
    return [f"`{defense}`", images, *right, "yes" if found["alarm"] else "no", round(seconds)]


def certificates(count: int, draws: int, alpha: float) -> list[Any]:
    """Smoothing leaves a linear classifier as it is: the true radius is the way to its plane."""
    torch.manual_seed(0)
    layer, images, sigma = nn.Linear(3 * 4 * 4, 2), torch.rand(count, 3, 4, 4), 0.25
    normal = layer.weight[1] - layer.weight[0]
    lead = layer(images.flatten(1)).diff()[:, 0].detach()
    distance = lead.abs() / normal.detach().norm()
    model = nn.Sequential(nn.Flatten(), layer)
    classes, radii = certify(model, images, sigma, draws=draws, alpha=alpha)
    wrong = (radii > distance) | ((classes >= 0) & (classes != (lead > 0)))
    short = (distance - radii).median() / sigma
    return [
        count,
        draws,
        alpha,
        int(wrong.sum()),
        f"{short:.3f}",
        f"{(radii / distance).median():.3f}",
    ]


def main() -> None:
    print(f"{measuring.processor()}\n")
    header = ["images", "draws", "alpha", "overstated", "median shortfall / σ", "median ratio"]  # noqa: RUF001
    cases = [(2000, 1000, 0.05), (2000, 1000, 0.001), (100, 100_000, 0.001)]
    measuring.print_table(header, [certificates(*case) for case in cases])

    digits = audit("bit_depth", recipes.trained("standard")[0], "MNIST", 76, 250)
    photos = [audit(name, "timm/resnet18.a1_in1k", "nips17-200", 16, 20) for name in OVER_RESNET]
    header = ["defense", "images", *COLUMNS, "alarm", "seconds"]
    measuring.print_table(header, [digits, *photos])
    masked = dict(zip(header, digits, strict=True))
    exposed = masked["pgd"] > 125 and masked["worst_case"] < 12.5 and masked["alarm"] == "yes"
    broken = all(row[header.index("worst_case")] <= 1 for row in photos)
    sys.exit(not (exposed and broken) and "A target is missed.")


if __name__ == "__main__":
    main()
