"""The referee's cost beside the original toolkit's method, with entries that do next to nothing.

    python benchmarks/referee.py [--images 1000] [--runtime process]

Four attacks with distinct outputs play two constant defenses. The original's method is to decode,
clip and save with Pillow's defaults, one image after another. Ours is the whole `caad run`, from
start-up to the CSVs, the entries' time included.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import measuring

EPSILON, ATTACKS, DEFENSES = 16, 4, 2

# Each image is answered with another's file, so every attack leaves different pixels to clip.
ATTACK = """
import os, shutil, sys
names = sorted(os.listdir(sys.argv[1]))
for name, other in zip(names, names[{shift}:] + names[:{shift}]):
    shutil.copyfile(f"{{sys.argv[1]}}/{{other}}", f"{{sys.argv[2]}}/{{name}}")
"""
DEFENSE = """
import os, sys
with open(sys.argv[2], "w") as file:
    file.writelines(f"{{name}},{shift}\\n" for name in os.listdir(sys.argv[1]))
"""


def write_entries(folder: Path, attacks: int, defenses: int) -> None:
    for kind, code, number in (("attack", ATTACK, attacks), ("defense", DEFENSE, defenses)):
        for shift in range(1, number + 1):
            entry = folder / "entries" / f"{kind}{shift}"
            entry.mkdir(parents=True)
            (entry / "main.py").write_text(code.format(shift=shift))
            metadata = {"type": kind, "entry_point": "main.py"}
            (entry / "metadata.json").write_text(json.dumps(metadata))


def write_images(folder: Path, count: int, side: int = 299) -> list[Path]:
    """Distinct ones, made by rolling the 200 photographs."""
    (folder / "data").mkdir()
    files = sorted(measuring.need("nips17-200").glob("images/*.png"))
    photographs = [np.asarray(Image.open(file).resize((side, side))) for file in files]
    paths = [folder / "data" / f"{index}.png" for index in range(count)]

    def write(index: int) -> None:
        turns, number = divmod(index, len(photographs))
        Image.fromarray(np.roll(photographs[number], turns, axis=1)).save(paths[index])

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(count)))
    rows = "".join(f"{path.stem},1,2\n" for path in paths)
    (folder / "data/images.csv").write_text(f"ImageId,TrueLabel,TargetClass\n{rows}")
    return paths


def original_method(paths: list[Path], folder: Path) -> None:
    def read(path: Path) -> np.ndarray:
        return np.array(Image.open(path).convert("RGB")).astype(np.int32)

    folder.mkdir()
    bounds = [(pixels - EPSILON, pixels + EPSILON) for pixels in map(read, paths)]
    for shift in range(1, ATTACKS + 1):
        for index, (low, high) in enumerate(bounds):
            pixels = read(paths[(index + shift) % len(paths)]).clip(low, high).clip(0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{shift}_{index}.png")


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*.png")) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--runtime", default="process")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_entries(folder, ATTACKS, DEFENSES)
        paths = write_images(folder, arguments.images)
        command = [sys.executable, "-m", "caad", "run", "--no-baselines", "--entries=entries"]
        command += ["--dataset=data", "--out=out", f"--runtime={arguments.runtime}", "--device=cpu"]

        def ours() -> None:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        rivals = {
            "caad run": ours,
            "caad run, again": ours,
            "original method": lambda: original_method(paths, folder / "original"),
        }
        seconds = measuring.median_seconds({**rivals}, 1)
        print(f"{measuring.processor()}; {len(paths)} images; runtime {arguments.runtime}")
        for rival, spent in seconds.items():
            print(f"{rival:16} {spent:6.1f} s")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print(f"speed-up {seconds['original method'] / seconds['caad run']:.1f}x")
        print(f"peak memory {peak:.0f} MB; disk {megabytes(folder / 'out'):.0f} MB", end=" ")
        print(f"(original {megabytes(folder / 'original'):.0f} MB)")


if __name__ == "__main__":
    main()
