"""Every attack against every defense and the ViT at epsilon 16, with the ablation behind NWSec.

    python benchmarks/family.py [--images 100] [any option of `caad run`]

This is a real tournament on the held-out images. It takes about a minute per image on two cores,
and goes on where it stopped.
"""

import argparse
from pathlib import Path

import measuring
from caad import places
from caad.metadata import read_metadata

SMALL, LARGE = measuring.RESNETS.values()
RULES = f"""
epsilon = 16
models = ["{SMALL}"]
limits.cpu_seconds_per_image = 30
[defenses]
resnet18 = {{ entry = "classifier" }}
resize_pad_resnet18 = {{ entry = "resize_pad" }}
resnet50 = {{ entry = "classifier", models = ["{LARGE}"] }}
jpeg_resnet50 = {{ entry = "jpeg", models = ["{LARGE}"] }}
vit = {{ entry = "classifier", models = ["google/vit-base-patch16-224"] }}
"""
CHAMPION_SECONDS = {"attack": 0.5, "targeted_attack": 1.5}

# Each is `nwsec` with parts turned off, so that nothing else differs from row to row.
BOTH = {"entry": "nwsec", "steps": 10, "models": [SMALL, LARGE]}
ABLATION = {
    "BIM, one model": BOTH | {"sigma": 0, "noise": 0, "models": [SMALL]},
    "BIM, ensemble": BOTH | {"sigma": 0, "noise": 0},
    "with smoothing": BOTH | {"noise": 0},
    "with noise": BOTH | {"sigma": 0},
    "with both": BOTH,
}


def attacks(track: str) -> dict[str, dict[str, object]]:
    """Each baseline of the track with its defaults, and then the ablation."""
    tables: dict[str, dict[str, object]] = {
        name: {} for name, folder in places.BASELINES.items() if track in read_metadata(folder).type
    }
    tables["ensemble"] = {"models": [SMALL, LARGE]}
    tables["champion"] = {"seconds_per_image": CHAMPION_SECONDS[track]}
    return tables | ABLATION


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("results/family"))
    given, options = parser.parse_known_args()
    count, tables = given.images, {track: attacks(track) for track in CHAMPION_SECONDS}
    rows = measuring.nips17_rows(held_out=True, count=count)
    board = measuring.play(RULES, tables, rows, given.out, options)

    print(f"{measuring.processor()}; {count} images; seconds include each job's start-up\n")
    right = measuring.matrix(given.out / "accuracy_on_attacks.csv")
    errors = {name: {d: count - n for d, n in row.items()} for name, row in right.items()}
    hits = measuring.matrix(given.out / "hit_target_class.csv")
    defenses = ["resnet18", "resize_pad_resnet18", "resnet50", "jpeg_resnet50", "vit"]
    for track, title, points in (("attack", "errors", errors), ("targeted_attack", "hits", hits)):
        lines = [
            [
                name if name in ABLATION else f"`{name}`",
                *(f"{100 * points[name][defense] / count:.0f}" for defense in defenses),
                f"{float(board[track][name]['seconds']) / count:.2f}",
            ]
            for name in tables[track]
        ]
        measuring.print_table([f"{title}, %", *defenses, "s per image"], lines)


if __name__ == "__main__":
    main()
