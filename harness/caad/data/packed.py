"""MNIST and CIFAR-10 in their makers' own files, as torchvision downloads them."""

import gzip
import pickle
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from caad.errors import CaadError
from caad.images import Pixels

Arrays = tuple[Pixels, NDArray[np.int64]]

CIFAR_FILES = {True: [f"data_batch_{n}" for n in range(1, 6)], False: ["test_batch"]}
DOWNLOAD = "import sys, torchvision; getattr(torchvision.datasets, sys.argv[1])(sys.argv[2], download=True)"  # noqa: E501


@dataclass(frozen=True)
class Packed:
    """The files in `folder` have the format of the named data set `kind`."""

    kind: str
    folder: Path

    def read(self, train: bool) -> Arrays:
        """The training or the test images, (N, H, W, 1 or 3), and their classes from 0."""
        pixels, labels = (_read_mnist if self.kind == "mnist" else _read_cifar)(self.folder, train)
        if pixels.ndim != 4 or labels.shape != pixels.shape[:1] or not len(labels):
            raise CaadError(
                f"{self.folder} has images of shape {pixels.shape} for {len(labels)} labels."
            )
        return pixels, labels.astype(np.int64)


def find_packed(folder: Path) -> Packed | None:
    """In `folder`, or where torchvision puts them below it."""
    found = [
        Packed("mnist", place)
        for place in (folder, folder / "raw", folder / "MNIST/raw")
        if any(place.glob("*-images?idx3-ubyte*"))
    ][:1] + [
        Packed("cifar10", place)
        for place in (folder, folder / "cifar-10-batches-py")
        if (place / "test_batch").is_file()
    ]
    if len(found) > 1:
        both = " and ".join(str(each.folder) for each in found)
        raise CaadError(f"{folder} holds two data sets, {both}. Give one of them.")
    return next(iter(found), None)


def download(name: str, folder: Path, note: Callable[[str], None]) -> Packed:
    """`name` is torchvision's. That checks the files, in a process of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / ".whole").exists():
            note(f"Downloading {name} to {folder}")
            command = [sys.executable, "-P", "-c", DOWNLOAD, name, str(folder)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                reason = " ".join(done.stderr.split()).rpartition("Error: ")[2]
                raise CaadError(
                    f"The data set {folder.name} cannot be had: {reason:.500}\n"
                    "Run again, or give a copy with --dataset FOLDER."
                )
            (folder / ".whole").touch()
    if found := find_packed(folder):
        return found
    raise CaadError(f"{folder} has lost its files. Remove it to download them again.")


def _read_mnist(folder: Path, train: bool) -> tuple[Pixels, Pixels]:
    part = "train" if train else "t10k"
    pixels = _read_idx(folder, f"{part}-images-idx3-ubyte")[..., None]
    return pixels, _read_idx(folder, f"{part}-labels-idx1-ubyte")


def _read_idx(folder: Path, name: str) -> Pixels:
    # Windows' unpackers put a dot before `idx`, or each file in a folder of its name.
    pattern = name.replace("-idx", "?idx")
    found = (path for form in ("{}", "{}.gz", "*/{}") for path in folder.glob(form.format(pattern)))
    path = next(filter(Path.is_file, found), None)
    if path is None:
        raise CaadError(f"{folder} lacks {name}, gzipped or not.")
    with _damage(path):
        data = path.read_bytes()
        data = gzip.decompress(data) if path.suffix == ".gz" else data
        if data[:3] != b"\0\0\x08":
            raise ValueError("it is no idx file of bytes")
        shape = np.frombuffer(data, ">u4", count=data[3], offset=4).tolist()
        return np.frombuffer(data, np.uint8, offset=4 + 4 * data[3]).reshape(shape)


class _ArraysOnly(pickle.Unpickler):
    """Any other name in a pickle could run code."""

    def find_class(self, module: str, name: str) -> Any:
        rebuild = np.empty(0).__reduce__()[0]
        allowed = {"_reconstruct": rebuild, "ndarray": np.ndarray, "dtype": np.dtype}
        if module.partition(".")[0] != "numpy" or name not in allowed:
            raise ValueError(f"it holds more than arrays ({module}.{name})")
        return allowed[name]


def _read_cifar(folder: Path, train: bool) -> Arrays:
    pixels, labels = [], []
    for path in (folder / name for name in CIFAR_FILES[train]):
        with path.open("rb") as file, _damage(path):
            batch = _ArraysOnly(file, encoding="latin1").load()
            pixels.append(np.asarray(batch["data"], np.uint8).reshape(-1, 3, 32, 32))
            labels.append(np.asarray(batch["labels"], np.uint8))
    return np.concatenate(pixels).transpose(0, 2, 3, 1), np.concatenate(labels)


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        ValueError, LookupError, TypeError, OverflowError, EOFError, gzip.BadGzipFile, zlib.error,
        pickle.UnpicklingError,
    ) as error:  # fmt: skip
        raise CaadError(f"{path} is damaged: {error}") from None
