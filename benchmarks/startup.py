"""How long the light commands take, and how soon a baseline has its first image.

    python benchmarks/startup.py

An entry's times are counted from where a bare `import torch, timm` ends in the same process.
"""

import statistics
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import dummies
import measuring

REPEATS = 7
# Runs the entry's own main.py, and notes when its models are first called, and when that returns.
WATCHED = f"""
{measuring.BARE_IMPORT}
import os, runpy, sys, time
began = time.perf_counter()
from caadkit.models import Classifier

def forward(self, images, work=Classifier.forward):
    has = time.perf_counter()
    work(self, images)
    print(has - began, time.perf_counter() - began, flush=True)
    os._exit(0)

Classifier.forward, sys.argv = forward, sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
ENTRIES = {
    "defenses/baselines/classifier": ["answers.csv"],
    "submissions/baselines/nwsec": [".", "16"],
}


def commands() -> None:
    dummies.write_entries(Path.cwd(), attacks=8, defenses=8)
    options = "--no-baselines --entries=entries --dataset=data --first-label=1 --runtime=process"
    measuring.caad("run", *options.split(), "--out=out")
    rivals = {
        f"`caad {words}`": partial(measuring.python, "-m", "caad", *words.split())
        for words in ("--help", "leaderboard out")
    }
    seconds = measuring.median_seconds({**rivals}, REPEATS)
    measuring.print_table(["command", "time"], [[k, f"{s:.2f} s"] for k, s in seconds.items()])


def entries() -> None:
    rows = []
    for name, source in measuring.RESNETS.items():
        model = measuring.hub_folder(source)
        for entry, arguments in ENTRIES.items():
            words = "-c", WATCHED, measuring.ROOT / entry / "main.py", "data", *arguments
            runs = [measuring.python(*words, CAAD_MODELS=f'["{model}"]') for _ in range(REPEATS)]
            times = zip(*(map(float, run.split()) for run in runs), strict=True)
            rows.append(
                [f"`{Path(entry).name}`", name, *(f"{statistics.median(t):.2f} s" for t in times)]
            )
    measuring.print_table(["entry", "model", "has its first image", "has classified it"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        dummies.write_images(Path(folder), 1)
        print(f"{measuring.processor()}; median of {REPEATS}\n")
        commands()
        entries()


if __name__ == "__main__":
    main()
