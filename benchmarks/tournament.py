"""A whole tournament, beside the original toolkit's method with torchattacks and plain timm.

    python benchmarks/tournament.py [--images 200] [any option of `caad run`]

The original runs one entry after another, each defense once on all images, and here needs no
containers. Both sides' scores are shown, since speed must not cost strength.
"""

import argparse
import csv
import shutil
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import measuring
import original
from caadkit.files import read_labels

EPSILON, STEPS = 16, 10
SMALL, LARGE = measuring.RESNETS.values()
# By our baseline's name: its track, its model, and its name in torchattacks.
ATTACKS = {
    "fgsm": ("attack", LARGE, "FGSM"),
    "bim": ("attack", SMALL, "BIM"),
    "mi_fgsm": ("targeted_attack", SMALL, "MIFGSM"),
}
DEFENSES = {"resnet18": SMALL, "resnet50": LARGE}
Rows = list[dict[str, str]]


def theirs(rows: Rows) -> dict[str, int]:
    """Each attack's score."""
    files = {f"{row['ImageId']}.png": row for row in rows}
    clean = {name: measuring.image_of(row) for name, row in files.items()}
    limits, every = original.bounds(clean, EPSILON), Path("every")
    for folder in ("attack", "targeted_attack", every):
        Path(folder).mkdir()
        for path in clean.values():
            shutil.copy(path, folder)
    with Path("targeted_attack/target_class.csv").open("w", newline="") as file:
        csv.writer(file).writerows((name, row["TargetClass"]) for name, row in files.items())
    for name, (track, model, method) in ATTACKS.items():
        Path(name).mkdir()
        given = f"hf-hub:{model}", method, STEPS, track, name, EPSILON
        measuring.python(measuring.PLAIN / "attack.py", *given)
        original.clip(Path(name), limits, every)
    scores = dict.fromkeys(ATTACKS, 0)
    for model in DEFENSES.values():
        measuring.python(measuring.PLAIN / "defense.py", f"hf-hub:{model}", every, "answers.csv")
        answers = read_labels(Path("answers.csv"), first_label=0)
        for name, (track, _, _) in ATTACKS.items():
            for image, row in files.items():
                said = str(answers[f"{name}_{image}"])
                scores[name] += (
                    said != row["TrueLabel"] if track == "attack" else said == row["TargetClass"]
                )
    return scores


def ours(rows: Rows, options: list[str]) -> dict[str, int]:
    rules = f"epsilon = {EPSILON}\n[defenses]\n"
    rules += "".join(
        f'{k} = {{ entry = "classifier", models = ["{v}"] }}\n' for k, v in DEFENSES.items()
    )
    tables: dict[str, dict[str, dict[str, object]]] = {"attack": {}, "targeted_attack": {}}
    for name, (track, model, _) in ATTACKS.items():
        steps = {} if name == "fgsm" else {"steps": STEPS, "step": 1.25 * EPSILON / STEPS}
        tables[track][name] = {"models": [model], **steps}
    board = measuring.play(rules, tables, rows, Path("out"), ["--device=cpu", *options])
    measuring.check_played(Path("out"))
    return {name: int(board[track][name]["score"]) for name, (track, _, _) in ATTACKS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=200)
    given, options = parser.parse_known_args()
    rows = (measuring.nips17_rows(True, 100) + measuring.nips17_rows(False, 100))[: given.images]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        began = time.perf_counter()
        our_scores, between = ours(rows, options), time.perf_counter()
        their_scores, end = theirs(rows), time.perf_counter()
    print(f"{measuring.processor()}; {len(rows)} images; {' '.join(options)}\n")
    measuring.print_table(
        ["", "time", *(f"score of `{name}`" for name in ATTACKS)],
        [
            ["original method", f"{end - between:.0f} s", *their_scores.values()],
            ["`caad run`", f"{between - began:.0f} s", *our_scores.values()],
        ],
    )
    print(f"speed-up {(end - between) / (between - began):.2f}×")


if __name__ == "__main__":
    main()
