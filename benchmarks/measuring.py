"""What the benchmarks share: the checkout's code, the images, and a fair stopwatch."""

import csv
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import nn

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CAAD_TEST_DATA", ROOT.parent / "shared/data"))
PLAIN = ROOT / "benchmarks/plain"
BARE_IMPORT = "import torch, timm"
RESNETS = {name: f"timm/{name}.a1_in1k" for name in ("resnet18", "resnet50")}

# So that the GPU benchmark runs in a checkout where nothing of ours is installed.
sys.path.insert(0, str(ROOT / "kit"))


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


def need(name: str) -> Path:
    if not (DATA / name).exists():
        sys.exit(f"There is no {DATA / name}. Set CAAD_TEST_DATA to the folder that holds it.")
    return DATA / name


def nips17_rows(held_out: bool, count: int) -> list[dict[str, str]]:
    """The first 100 images are for tuning, and the other 100 are held out for reporting."""
    if not 1 <= count <= 100:
        sys.exit(f"There are 100 images for each purpose, not {count}.")
    with (need("nips17-200") / "images.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))[100 * held_out :][:count]


def image_of(row: dict[str, str]) -> Path:
    return need("nips17-200") / "images" / f"{row['ImageId']}.png"


def play(
    rules: str, attacks: Mapping[str, Mapping[str, Mapping[str, object]]],
    rows: list[dict[str, str]], out: Path, options: list[str],
) -> dict[str, dict[str, dict[str, str]]]:  # fmt: skip
    """`caad run` on the images of `rows`. `attacks` and the leaderboard are by track and name."""
    for track, tables in attacks.items():
        for name, table in tables.items():
            rules += f'[{track}s."{name}"]\n'
            rules += "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "benchmark.toml").write_text(rules, encoding="utf-8")
        (data := Path(folder, "data")).mkdir()
        for row in rows:
            shutil.copy(image_of(row), data)
        with (data / "images.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        run = ["run", "benchmark.toml", "--dataset=data", f"--out={out.resolve()}", *options]
        subprocess.run([sys.executable, "-m", "caad", *run], check=True, cwd=folder, stdout=2)
    with (out / "leaderboard.csv").open(newline="", encoding="utf-8") as file:
        board = list(csv.DictReader(file))
    return {track: {r["entry"]: r for r in board if r["track"] == track} for track in attacks}


def matrix(path: Path) -> dict[str, dict[str, int]]:
    """One of a run's CSVs of attacks by defenses."""
    with path.open(newline="", encoding="utf-8") as file:
        return {row.pop(""): {k: int(n) for k, n in row.items()} for row in csv.DictReader(file)}


def print_table(header: list[str], rows: Sequence[Sequence[object]]) -> None:
    """In Markdown, as the docs have it."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in [header, *rows]]
    print(lines[0], "|" + "---|" * len(header), *lines[1:], "", sep="\n", flush=True)


def mnist(train: bool) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Images, (N, 28, 28, 1), and labels."""
    from caad.data.packed import Packed

    return Packed("mnist", need("MNIST") / "raw").read(train)


def caad(*arguments: object) -> float:
    """Run the command, with its output among ours for errors. Returns the seconds that it took."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "caad", *map(str, arguments)], check=True, stdout=2)
    return time.perf_counter() - started


def python(*arguments: object, **variables: str) -> str:
    """What a Python process prints, with the checkout's kit on its path."""
    path = os.pathsep.join([str(ROOT / "kit"), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | variables | {"PYTHONPATH": path}
    return subprocess.check_output(
        [sys.executable, *map(str, arguments)], env=environment, text=True
    )


def hub_folder(name: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))


def check_played(out: Path) -> None:
    """A job that failed would have been quick."""
    jobs = json.loads((out / "run.json").read_bytes())["jobs"]
    if failed := [job for job in jobs if job["status"] != "ok"]:
        sys.exit(f"A job of the benchmark failed: {failed[0]}")


def textbook_network() -> "nn.Module":
    """The small MNIST network, written as tutorials write it."""
    from torch import nn

    return nn.Sequential(
        nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2),
        nn.Dropout(0.25), nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(),
        nn.Dropout(0.5), nn.Linear(128, 10),
    )  # fmt: skip
