"""Entries that do next to nothing, and as many distinct images as a benchmark wants."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import measuring

# Each image is answered with another's file, so every attack leaves different pixels to clip.
SWAPPER = """
import os, shutil, sys
names = sorted(os.listdir(sys.argv[1]))
for name, other in zip(names, names[{number}:] + names[:{number}]):
    shutil.copyfile(f"{{sys.argv[1]}}/{{other}}", f"{{sys.argv[2]}}/{{name}}")
"""
CONSTANT = """
import os, sys
with open(sys.argv[2], "w") as file:
    file.writelines(f"{{name}},{number}\\n" for name in os.listdir(sys.argv[1]))
"""


def write_entries(folder: Path, attacks: int, defenses: int, attack: str = SWAPPER) -> None:
    for kind, code, count in (("attack", attack, attacks), ("defense", CONSTANT, defenses)):
        for number in range(1, count + 1):
            entry = folder / "entries" / f"{kind}{number}"
            entry.mkdir(parents=True)
            (entry / "main.py").write_text(code.format(number=number))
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


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*.png")) / 1e6
