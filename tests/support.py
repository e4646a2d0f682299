"""Builders for the files of a contest, and a way to call the real command."""

import csv
import gzip
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
CONFORMANCE = ROOT / "tests" / "conformance"
RUNTIMES = ["process", "sandbox", "docker"]

isolating = pytest.mark.parametrize("runtime", ["sandbox", "docker"], indirect=True)
in_docker = pytest.mark.parametrize("runtime", ["docker"], indirect=True)

EACH = 'for f in "$1"/*.png; do name=${f##*/}; out="$2/$name"; %s; done'
COPY = 'cp "$1"/*.png "$2"'
ANSWER_ONE = 'for f in "$1"/*.png; do echo "${f##*/},1"; done > "$2"'
# The images of `make_dataset` are flat, and this reads the label back from their brightness.
BY_BRIGHTNESS = """
import sys
from pathlib import Path
from PIL import Image
with open(sys.argv[2], "w") as answers:
    for path in Path(sys.argv[1]).glob("*.png"):
        print(f"{path.name},{round(Image.open(path).getpixel((0, 0))[0] / 20)}", file=answers)
"""
BRIGHTEN = """
import sys
from pathlib import Path
from PIL import Image
for path in Path(sys.argv[1]).glob("*.png"):
    Image.open(path).point(lambda value: value + {by}).save(Path(sys.argv[2], path.name))
"""


def command(*arguments):
    return [sys.executable, "-m", "caad", *map(str, arguments)]


def caad(*arguments, code=0, env=None, cwd=None):
    """Run the command, check its exit code, and return all that it printed."""
    environment = os.environ | {"COLUMNS": "120"} | (env or {})
    done = subprocess.run(command(*arguments), capture_output=True, env=environment, cwd=cwd)
    output = (done.stdout + done.stderr).decode()
    assert done.returncode == code, output
    assert "Traceback" not in output or "Its log ends" in output, output
    return output


def make_entry(folder, kind, code, **metadata):
    """`code` is Python if it imports anything, and shell otherwise."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    code = textwrap.dedent(code)
    python = any(line.startswith(("import ", "from ")) for line in code.splitlines())
    script = "main.py" if python else "run.sh"
    (folder / script).write_text(code if python else f"#!/bin/sh\n{code}\n")
    metadata = {"type": kind, "entry_point": script} | metadata
    (folder / "metadata.json").write_text(json.dumps(metadata))
    return folder


def make_dataset(folder, count=4, size=8):
    """Image i has the label i + 1, 20 times that as its red value, and the next as its target."""
    folder = Path(folder)
    (folder / "images").mkdir(parents=True)
    rows = ["ImageId,TrueLabel,TargetClass"]
    for label in range(1, count + 1):
        pixels = np.full((size, size, 3), (20 * label, 100, 200), np.uint8)
        Image.fromarray(pixels).save(folder / "images" / f"photo{label}.png")
        rows.append(f"photo{label},{label},{label + 1}")
    (folder / "images.csv").write_text("\n".join(rows) + "\n")
    return folder


def load(dataset="data", **rules):
    from caad.data.dataset import load_dataset
    from caad.tournament import Rules, Tournament

    tournament = Tournament("test", Path.cwd(), Rules(dataset=dataset, **rules))
    return load_dataset(tournament, Path(tempfile.mkdtemp(dir=".")), print)


def labelled(dataset):
    return [(example.id, example.label, example.target) for example in dataset.examples]


def make_model(folder, architecture, **arguments):
    """A model folder with random weights."""
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(architecture, **arguments)
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    return Path(folder)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def leaderboard(out="out"):
    return {(row["track"], row["entry"]): row for row in read_csv(Path(out, "leaderboard.csv"))}


def run_record(out="out"):
    return json.loads(Path(out, "run.json").read_text())


def entries_run(out="out"):
    """The entry of each job that the last run did not find in the store."""
    return sorted(job["entry"] for job in run_record(out)["jobs"] if not job["reused"])


def run_arguments(*arguments, runtime="process"):
    """To play the team folders of the working directory on its `data`."""
    options = ["--no-baselines", "--dataset", "data", "--out", "out", "--device", "cpu"]
    return ["run", *options, "--runtime", runtime, *arguments]


def play(*arguments, runtime="process", **keywords):
    return caad(*run_arguments(*arguments, runtime=runtime), **keywords)


def scores(out="out"):
    rows = {
        key: row | {"seconds": None, "seconds_per_image": None}
        for key, row in leaderboard(out).items()
    }
    tables = sorted(set(Path(out).glob("*.csv")) - {Path(out, "leaderboard.csv")})
    return rows, [path.read_text() for path in tables]


def heed_signals():
    """Tests that were started in the background would hand on their deafness to these."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(*arguments, runtime="process", before=(), env=None):
    """A run in a process group of its own, as a shell starts it."""
    with subprocess.Popen(
        [*before, *command(*run_arguments(*arguments, runtime=runtime))],
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=heed_signals,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def logs(entry):
    jobs = [job for job in run_record()["jobs"] if job["entry"] == entry]
    return [Path("out/store/jobs", job["key"], "log.txt").read_text() for job in jobs]


def is_running(marker):
    return any(
        marker in " ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])
    )


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def lacking(reason):
    """What the machine lacks is skipped, but not in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def stripes(count, seed=0, side=12, classes=3):
    """Grey images whose class is the row of a bright stripe, and their labels."""
    generator = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    pixels = generator.integers(60, 100, (count, side, side, 1), np.uint8)
    for image, label in zip(pixels, labels, strict=True):
        image[2 + 3 * label : 4 + 3 * label] += 100
    return pixels, labels


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    data = header + array.astype(np.uint8).tobytes()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(gzip.compress(data) if str(path).endswith(".gz") else data)


def make_mnist(folder, suffix=".gz", train=300):
    """`stripes` in MNIST's files."""
    for part, count in {"train": train, "t10k": 30}.items():
        pixels, labels = stripes(count, seed=count)
        write_idx(Path(folder, f"{part}-images-idx3-ubyte{suffix}"), pixels[..., 0])
        write_idx(Path(folder, f"{part}-labels-idx1-ubyte{suffix}"), labels)
    return Path(folder)
