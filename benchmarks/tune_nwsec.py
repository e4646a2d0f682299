"""Sweep NWSec's step and blur, and then its noise, against five defenses at each epsilon.

    python benchmarks/tune_nwsec.py [--images 24] [--steps 10] [any option of `caad run`]

These are real tournaments on the tuning images, with ResNet-18 as the attack's model. They take
about 20 minutes on two cores, and go on where they stopped.
"""

import argparse
from pathlib import Path

import measuring

DEFENSES = """
models = ["timm/resnet18.a1_in1k"]
[defenses]
resnet18 = { entry = "classifier" }
jpeg_resnet18 = { entry = "jpeg" }
resize_pad_resnet18 = { entry = "resize_pad", draws = 1 }
resnet50 = { entry = "classifier", models = ["timm/resnet50.a1_in1k"] }
jpeg_resnet50 = { entry = "jpeg", models = ["timm/resnet50.a1_in1k"] }
"""
STEP_SHARES = {"attack": (0.25, 0.5), "targeted_attack": (0.125, 0.25)}
SIGMAS = {"attack": (1.0, 2.0, 3.0), "targeted_attack": (0.0, 1.0, 2.0)}
NOISE_SHARE = 1 / 8

Grid = dict[str, list[float]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=24)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--epsilons", type=int, nargs="+", default=[4, 8, 16, 32])
    parser.add_argument("--out", type=Path, default=Path("results/tune_nwsec"))
    given, options = parser.parse_known_args()
    rows = measuring.nips17_rows(held_out=False, count=given.images)

    def sweep(epsilon: int, grids: dict[str, Grid]) -> dict[str, dict[str, float]]:
        """Each track's rates by variant, the best first."""
        tables = {
            track: {"nwsec": {"steps": given.steps} | {f"sweep.{k}": v for k, v in grid.items()}}
            for track, grid in grids.items()
        }
        board = measuring.play(f"epsilon = {epsilon}{DEFENSES}", tables, rows, given.out, options)
        return {t: {name: float(row["rate"]) for name, row in board[t].items()} for t in grids}

    def values_of(variant: str) -> Grid:
        pairs = (pair.split("=") for pair in variant.split(":")[1:])
        return {key: [float(value)] for key, value in pairs}

    table: list[list[object]] = []
    for epsilon in given.epsilons:
        grids = {
            track: {"step": [epsilon * share for share in shares], "sigma": list(SIGMAS[track])}
            for track, shares in STEP_SHARES.items()
        }
        first = sweep(epsilon, {track: grid | {"noise": [0.15]} for track, grid in grids.items()})
        best = {track: values_of(next(iter(rates))) for track, rates in first.items()}
        noisy = {"noise": [epsilon * NOISE_SHARE]}
        second = sweep(epsilon, {track: values | noisy for track, values in best.items()})
        for track in grids:
            rates = first[track] | second[track]
            for variant in sorted(rates, key=rates.__getitem__, reverse=True):
                values = [f"{value:g}" for (value,) in values_of(variant).values()]
                table.append([track, epsilon, *values, f"{rates[variant]:.1%}"])
    measuring.print_table(["track", "epsilon", "step", "sigma", "noise", "rate"], table)


if __name__ == "__main__":
    main()
