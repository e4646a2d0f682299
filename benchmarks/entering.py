"""What an organiser waits for between runs: `caad add`, and a run that has little left to do.

    python benchmarks/entering.py [--runtime auto]

`caad add` is timed against the standard library's unpacking, which checks nothing. Then `quick` is
played, played again, and played with one late entry from `caad new`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial

import measuring

# By name: how many files, and of how many bytes.
ARCHIVES = {"small": (3, 2000), "weights": (4, 250_000_000), "many_files": (20_000, 2000)}


def caad(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "caad", *arguments], check=True, capture_output=True)


def time_adding(name: str, count: int, size: int) -> None:
    with zipfile.ZipFile(f"{name}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("metadata.json", json.dumps({"type": "attack", "entry_point": "0/0"}))
        for number in range(count):
            archive.writestr(f"{number // 100}/{number}", os.urandom(size))
    unpack = f"import shutil; shutil.unpack_archive('{name}.zip', 'plain')"
    rivals: dict[str, Callable[[], object]] = {
        "plain": partial(subprocess.run, [sys.executable, "-c", unpack], check=True),
        "ours": partial(caad, "add", f"{name}.zip"),
    }
    plain, ours = measuring.median_seconds(rivals, 1).values()
    print(f"add {name:11} {ours:5.2f} s; unpacking alone {plain:5.2f} s; {ours / plain:.1f}x")
    shutil.rmtree("submissions")
    shutil.rmtree("plain")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="auto")
    runtime = f"--runtime={parser.parse_args().runtime}"
    print(measuring.processor())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, (count, size) in ARCHIVES.items():
            time_adding(name, count, size)
        steps = {
            "first run": partial(caad, "run", runtime),
            "second run": partial(caad, "run", runtime),
            "new": partial(caad, "new", "attack", "late"),
            "check": partial(caad, "check", "submissions/late", runtime),
            "run with it": partial(caad, "run", runtime),
        }
        seconds = measuring.median_seconds({**steps}, 1)
        for step, spent in seconds.items():
            print(f"{step:15} {spent:5.1f} s; {spent / seconds['first run']:.1%} of the first run")


if __name__ == "__main__":
    main()
