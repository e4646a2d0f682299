"""How the referee's cost grows: with the number of jobs, and with the number of images.

    python benchmarks/scale.py [jobs] [images] [--runtime process] [--executor local]

`jobs` plays 30 attacks against 30 defenses on 1,000 images of 32 pixels, and then starts the same
entries bare, as often and as many at once. Per job, it gives the processor time of the referee's
process, that of the helpers which start and watch an entry (unless Docker's daemon or Ray
starts it), and what the run takes longer on the clock.

`images` plays 2 attacks against 2 defenses on 1,000 and on 10,000 images of 299 pixels.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

import dummies
import measuring


@dataclass(frozen=True)
class Cost:
    """`own` is the part of `processor` that is not its children's.

    `peak` is the memory of the largest process, in MB.
    """

    clock: float
    processor: float
    own: float = 0
    peak: float = 0


def cost(command: Sequence[object], folder: Path) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([*map(str, command)], cwd=folder, stdout=log, stderr=log)
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        clock, own = time.perf_counter() - started, sum(psutil.Process(child.pid).cpu_times()[:2])
        _, status, used = os.wait4(child.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode()[-2000:])
    return Cost(clock, used.ru_utime + used.ru_stime, own, used.ru_maxrss / 1024)


def contest(folder: Path, options: list[str]) -> Cost:
    command = [sys.executable, "-m", "caad", "run", "--no-baselines", "--entries=entries"]
    command += ["--dataset=data", "--first-label=1", "--out=out", "--device=cpu", *options]
    os.sync()
    spent = cost(command, folder)
    measuring.check_played(folder / "out")
    return spent


def record(folder: Path) -> dict[str, list[dict[str, str]]]:
    return dict(json.loads((folder / "out/run.json").read_bytes()))


def bare(folder: Path, jobs: list[dict[str, str]], at_once: int) -> Cost:
    """Each job's entry on a folder of images that is there already."""
    images = next((folder / "out/store/jobs").glob("*/images"))

    def start(job: dict[str, str]) -> Cost:
        output = folder / "bare" / job["key"]
        (output if job["track"] == "attack" else output.parent).mkdir(parents=True, exist_ok=True)
        return cost([sys.executable, f"entries/{job['entry']}/main.py", images, output], folder)

    started = time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        costs = list(pool.map(start, jobs))
    return Cost(time.perf_counter() - started, sum(each.processor for each in costs))


def many_jobs(folder: Path, options: list[str]) -> None:
    dummies.write_entries(folder, attacks=30, defenses=30)
    dummies.write_images(folder, 1000, side=32)
    whole, jobs = contest(folder, options), record(folder)["jobs"]
    slots = json.loads((folder / "out/run.json").read_bytes())["settings"]["slots"]
    entries = bare(folder, jobs, slots)
    helpers = whole.processor - whole.own - entries.processor
    each = [
        f"{1000 * s / len(jobs):.0f} ms" for s in (whole.own, helpers, whole.clock - entries.clock)
    ]
    if "--runtime=docker" in options or "--executor=ray" in options:
        each[1] = "not seen"
    header = ["Jobs", "Whole run", "Entries alone", "Referee", "Helpers", "On the clock", "Memory"]
    row = [len(jobs), f"{whole.clock:.1f} s", f"{entries.clock:.1f} s", *each]
    measuring.print_table(header, [[*row, f"{whole.peak:.0f} MB"]])


def many_images(folder: Path, options: list[str]) -> None:
    dummies.write_entries(folder, attacks=2, defenses=2)
    rows, first = [], None
    for count in (1000, 10_000):
        dummies.write_images(folder, count)
        spent = contest(folder, options)
        first = first or spent
        growth, stored = spent.clock / first.clock, dummies.megabytes(folder / "out") / 1000
        row = [f"{count:,}", len(record(folder)["jobs"]), f"{spent.clock:.1f} s", f"{growth:.1f}×"]
        rows.append([*row, f"{spent.peak:.0f} MB", f"{stored:.1f} GB"])
        for name in ("data", "out"):
            shutil.rmtree(folder / name)
    measuring.print_table(["Images", "Jobs", "Whole run", "Growth", "Peak memory", "Store"], rows)


def main() -> None:
    parts = {"jobs": many_jobs, "images": many_images}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="jobs, images, or both")
    parser.add_argument("--runtime", default="process")
    parser.add_argument("--executor", default="local")
    given = parser.parse_args()
    print(f"{measuring.processor()}; runtime {given.runtime}, executor {given.executor}\n")
    for part in given.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](
                Path(folder), [f"--runtime={given.runtime}", f"--executor={given.executor}"]
            )


if __name__ == "__main__":
    main()
