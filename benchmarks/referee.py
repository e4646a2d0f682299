"""The referee's cost beside the original toolkit's method, on the same files.

    python benchmarks/referee.py [--images 40 1000] [--runtime sandbox ...]

Four attacks play two constant defenses. An attack only unpacks files that were made beforehand: the
images with noise, which two of them take past epsilon. Our time is the whole `caad run`, from
start-up to the report, less the time to hash those packs and to run the attacks bare, two at a
time. The original's is its decoding, clipping and saving alone.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import dummies
import measuring
import original
from caad import images
from caad.contents import file_digest
from caadkit import files

EPSILON, NOISES, DEFENSES = 16, (8, 16, 20, 32), 2
# The files reach it as a model, which every runtime mounts.
UNPACKER = """
import json, os, sys
(model,) = json.loads(os.environ["CAAD_MODELS"])
with open(f"{{model}}/config.json") as index, open(f"{{model}}/model.safetensors", "rb") as files:
    for name, size in json.load(index).items():
        with open(f"{{sys.argv[2]}}/{{name}}", "wb") as file:
            file.write(files.read(size))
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


def pack(output: Path) -> None:
    (model := Path("models", output.name)).mkdir(parents=True)
    with (model / "model.safetensors").open("wb") as file:
        sizes = {path.name: file.write(path.read_bytes()) for path in output.iterdir()}
    (model / "config.json").write_text(json.dumps(sizes))
    shutil.rmtree(output)


def bare_attacks(names: list[str]) -> None:
    def start(name: str) -> None:
        Path("bare", name).mkdir(parents=True)
        model = json.dumps([f"models/{name}"])
        measuring.python(f"entries/{name}/main.py", "", f"bare/{name}", CAAD_MODELS=model)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start, names))
    for name in names:  # A run hashes them as it does any model, which real outputs do not need.
        file_digest(Path("models", name, "model.safetensors"))


def compare(count: int, write: Writer, runtimes: list[str]) -> Iterator[list[str]]:
    def seconds(work: Callable[[], object]) -> float:
        os.sync()
        return measuring.median_seconds({"": work}, 1)[""]

    def original_method() -> None:
        limits = original.bounds(clean, EPSILON)
        for name in names:
            original.clip(Path(name), limits, Path("original"))

    names = [f"attack{number + 1}" for number in range(len(NOISES))]
    dummies.write_entries(Path.cwd(), len(names), DEFENSES, UNPACKER)
    clean = make_outputs(dummies.write_images(Path.cwd(), count), list(map(Path, names)), write)
    theirs = seconds(original_method)
    tables = [f'[attacks.{n}]\nentry = "entries/{n}"\nmodels = ["models/{n}"]\n' for n in names]
    tables += [f'[defenses.d{n}]\nentry = "entries/defense{n + 1}"\n' for n in range(DEFENSES)]
    Path("t.toml").write_text("".join(['dataset = "data"\nfirst_label = 1\n', *tables]))
    for name in names:
        pack(Path(name))
    entries = seconds(partial(bare_attacks, names))
    for runtime in runtimes:
        run = partial(measuring.caad, "run", "t.toml", f"--runtime={runtime}", f"--out={runtime}")
        run("--dry-run", "--limit=1", "--out=warm")  # It builds the image, if need be.
        whole, again = seconds(run), seconds(run)
        measuring.check_played(Path(runtime))
        ours = whole - entries
        times = [f"{each:.1f} s" for each in (theirs, whole, ours)]
        disk = [f"{dummies.megabytes(Path(name)):,.0f}" for name in ("original", runtime)]
        yield [f"`{runtime}`", *times, f"{theirs / ours:.1f}×", f"{again:.1f} s", ", ".join(disk)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[40, 1000])
    parser.add_argument("--runtime", nargs="+", default=["auto"])
    given, rows = parser.parse_args(), []
    for count in given.images:
        for name, write in WRITERS.items():
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                rows += [[f"{count:,}", name, *row] for row in compare(count, write, given.runtime)]
    print(f"{measuring.processor()}\n")
    header = ["images", "attacks' PNGs", "runtime", "original", "`caad run`", "less the attacks"]
    measuring.print_table([*header, "speed-up", "run again", "MB of each"], rows)


if __name__ == "__main__":
    main()
