"""The referee's cost beside the original toolkit's method, on the same files.

    python benchmarks/referee.py [--images 40 1000]

Four attacks play two constant defenses. The attacks only move files that were made beforehand:
the images with noise, which two of them take past epsilon. Our time is the whole `caad run`, from
start-up to the report. The original's is its decoding, clipping and saving alone.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

import dummies
import measuring
import original
from caad import images
from caadkit import files

EPSILON, NOISES, DEFENSES = 16, (8, 16, 20, 32), 2
MOVER = """
import os, sys
for name in os.listdir(sys.argv[1]):
    os.rename(f"{folder}/made{number}/{{name}}", f"{{sys.argv[2]}}/{{name}}")
"""
Writer = Callable[[Path, images.Pixels], None]
WRITERS: dict[str, Writer] = {
    "the kit's": files.write_image,
    "Pillow's default": lambda path, pixels: Image.fromarray(pixels).save(path),
}


def make_outputs(paths: list[Path], folders: list[Path], write: Writer) -> dict[str, Path]:
    """Returns the clean images by the names that entries see."""

    def make(path: Path) -> str:
        clean, random = images.decode(path), np.random.default_rng(int(path.stem))
        name = f"{images.mark_of(clean)}_0.png"
        for folder, size in zip(folders, NOISES, strict=True):
            noise = size * (2 * random.integers(0, 2, clean.shape, np.int16) - 1)
            write(folder / name, (clean + noise).clip(0, 255).astype(np.uint8))
        return name

    for folder in folders:
        folder.mkdir()
    with ThreadPoolExecutor() as pool:
        return dict(zip(pool.map(make, paths), paths, strict=True))


def compare(folder: Path, count: int, write: Writer) -> list[str]:
    dummies.write_entries(folder, len(NOISES), DEFENSES, MOVER)
    outputs = [folder / f"made{number + 1}" for number in range(len(NOISES))]
    clean = make_outputs(dummies.write_images(folder, count), outputs, write)
    os.sync()
    started, limits = time.perf_counter(), original.bounds(clean, EPSILON)
    for output in outputs:
        original.clip(output, limits, folder / "original")
    theirs = time.perf_counter() - started
    del limits
    os.sync()
    options = "--no-baselines --entries=entries --dataset=data --first-label=1 --runtime=process"
    ours, again = (measuring.caad("run", *options.split(), "--out=out") for _ in range(2))
    measuring.check_played(folder / "out")
    disk = [f"{dummies.megabytes(folder / name):,.0f} MB" for name in ("original", "out")]
    return [f"{theirs:.1f} s", f"{ours:.1f} s", f"{theirs / ours:.1f}×", f"{again:.1f} s", *disk]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[40, 1000])
    rows = []
    for count in parser.parse_args().images:
        for name, write in WRITERS.items():
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                rows.append([f"{count:,}", name, *compare(Path(folder), count, write)])
    print(f"{measuring.processor()}\n")
    header = ["images", "attacks' PNGs", "original", "`caad run`", "speed-up", "run again"]
    measuring.print_table([*header, "original's disk", "our disk"], rows)


if __name__ == "__main__":
    main()
