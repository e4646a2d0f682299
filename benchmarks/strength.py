"""NWSec's default settings over both ResNets at epsilon 16, scored from the saved 8-bit files.

    python benchmarks/strength.py [--out results/strength] [any option of `caad run`]

A real tournament on nips17-200: about 20 minutes on two cores. It exits non-zero if a target is
missed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import measuring
from caadkit.files import image_paths, read_image

TARGETS = {"clean accuracy": 0.90, "errors": 0.95, "target hits": 0.90}
EPSILON = 16


def largest_change(folder: Path, originals: Path) -> int:
    """Stored names say nothing, so each image is matched with the nearest original."""
    clean = np.stack([read_image(path) for path in image_paths(originals)])
    thumbnails = clean[:, ::16, ::16].astype(int)
    largest = 0
    for pixels in (read_image(path).astype(int) for path in image_paths(folder)):
        nearest = np.abs(thumbnails - pixels[::16, ::16]).sum((1, 2, 3)).argmin()
        largest = max(largest, int(np.abs(pixels - clean[nearest]).max()))
    return largest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/strength"))
    arguments, options = parser.parse_known_args()
    out, data = arguments.out, measuring.need("nips17-200")
    options += ["--dataset", str(data), "--epsilon", str(EPSILON), "--out", str(out)]
    tournament = Path(__file__).with_suffix(".toml")
    subprocess.run([sys.executable, "-m", "caad", "run", tournament, *options], check=True)

    run = json.loads((out / "run.json").read_bytes())
    count = run["dataset"]["images"]
    standings = run["leaderboard"]
    right = measuring.matrix(out / "accuracy_on_attacks.csv")["nwsec"]
    hits = measuring.matrix(out / "hit_target_class.csv")["nwsec"]
    missed = False
    for row in (row for row in standings if row["track"] == "defense"):
        name = row["entry"]
        rates = row["clean_accuracy"], 1 - right[name] / count, hits[name] / count
        measured = dict(zip(TARGETS, rates, strict=True))
        print(f"{name:20}", ", ".join(f"{what} {rate:.1%}" for what, rate in measured.items()))
        if name in ("resnet18", "resnet50"):
            missed |= any(measured[what] < target for what, target in TARGETS.items())

    keys = [job["key"] for job in run["jobs"] if job["track"] != "defense"]
    change = max(largest_change(out / "store/jobs" / k / "images", data / "images") for k in keys)
    clipped = sum(row["clipped"] or 0 for row in standings)
    print(f"largest change {change} levels; the referee had to clip {clipped} images")
    if missed or clipped or change > EPSILON:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
