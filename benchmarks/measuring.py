"""What the benchmarks share: the checkout's code, the images, and a fair stopwatch."""

import json
import os
import platform
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NIPS17_200 = Path(os.environ.get("CAAD_TEST_DATA", ROOT.parent / "shared/data")) / "nips17-200"

# So that the GPU benchmark runs in a checkout where nothing of ours is installed.
sys.path.insert(0, str(ROOT / "kit"))


def baseline(name: str, **params: object) -> Callable[..., Any]:
    """The function of a baseline attack, with its default parameters."""
    folder = ROOT / "submissions/baselines" / name
    defaults = json.loads((folder / "metadata.json").read_bytes())["params"]
    own = {key: value for key, value in defaults.items() if key not in ("precision", "guesses")}
    return partial(runpy.run_path(str(folder / "main.py"))[name], **own | params)


def median_seconds(rivals: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The rivals take turns, so that a busy spell on the machine falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(repeats):
        for name, work in rivals.items():
            started = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(values) for name, values in times.items()}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"


def need_images() -> Path:
    if not NIPS17_200.is_dir():
        sys.exit(f"There is no {NIPS17_200}. Set CAAD_TEST_DATA to the folder that holds it.")
    return NIPS17_200
