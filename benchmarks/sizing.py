"""What a batch costs on this machine, and from that, a contest of the size of the 2017 finals.

    python benchmarks/sizing.py [--images 1000] [--executor local]

Copies of four baselines play as teams would, one batch per launch, under the process runtime. The
models have the trio's architectures. Their weights and the images are random, so this needs no
network or data. With fewer images than a batch has, a second run on one image separates start-up
from the time per image.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from statistics import mean

import caad
import measuring
import trio
from caad.batch import BATCH_IMAGES
from caad.places import BASELINES

ATTACKS, DEFENSES, BATCHES = 156, 107, 5
CLASSES = {"light": ("fgsm", "classifier"), "heavy": ("nwsec", "ensemble_vote")}


def write_contest(folder: Path, count: int) -> dict[str, object]:
    models = [trio.write_model(name, folder) for name in trio.NAMES]
    trio.write_images(count, data := folder / "data")
    rows = "".join(f"{index},1,2\n" for index in range(count))
    (data / "images.csv").write_text(f"ImageId,TrueLabel,TargetClass\n{rows}")
    sides: dict[str, dict[str, object]] = {"attacks": {}, "defenses": {}}
    for weight, names in CLASSES.items():
        for side, name in zip(sides.values(), names, strict=True):
            copy = shutil.copytree(BASELINES[name], folder / name)
            side[name] = {"entry": copy, "models": models if weight == "heavy" else models[:1]}
    return {"dataset": data, "first_label": 1, "limits": {"cpu_seconds_per_image": 60}, **sides}


def job_seconds(count: int, executor: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name, chdir(name):
        rules = write_contest(Path(name), count)
        record = caad.run(rules, runtime="process", executor=executor, jobs=1).record
    times = defaultdict(list)
    for job in record["jobs"]:
        assert job["status"] == "ok", job
        times[job["entry"]].append(job["seconds"])
    whole, hardware = record["settings"]["seconds"], record["hardware"]
    print(f"{hardware['gpus'] or measuring.processor()}; {count} images; executor {executor}")
    print(f"the run took {whole:.0f} s, and its jobs {sum(map(sum, times.values())):.0f} s\n")
    return {entry: mean(seconds) for entry, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=BATCH_IMAGES, help="from 2 to 1000")
    parser.add_argument("--executor", default="local")
    given = parser.parse_args()
    times = job_seconds(given.images, given.executor)
    if given.images < BATCH_IMAGES:
        stretch = (BATCH_IMAGES - 1) / (given.images - 1)
        single = job_seconds(1, given.executor)
        times = {name: one + stretch * (times[name] - one) for name, one in single.items()}
    rows = []
    for weight, (attack, defense) in CLASSES.items():
        one, other = times[attack], times[defense]
        hours = BATCHES * (ATTACKS * one + (ATTACKS + 1) * DEFENSES * other) / 3600
        projected = [f"{hours / slots:,.1f} h" for slots in (1, 8, 64)]
        rows.append([weight, f"{attack} {one:.1f} s", f"{defense} {other:.1f} s", *projected])
    measuring.print_table(["Entries", "Attack", "Defense", "1 slot", "8 slots", "64 slots"], rows)


if __name__ == "__main__":
    main()
