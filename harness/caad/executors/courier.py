"""Files between the referee's disk and a node's, in pieces, so that no size strains memory."""

import os
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ray

PIECE_BYTES = 16 << 20

Files = Mapping[str, Path]
"""Plain files, by their relative names."""
Place = tuple[int, int]
"""The number of a file, and an offset in it."""
Piece = list[tuple[str, bytes]]


class Courier:
    """A Ray actor on the referee's machine, with a scratch `folder` and its `DOCKER_` settings."""

    def __init__(self, folder: Path, docker_settings: Mapping[str, str]) -> None:
        self._folder, self._saving = folder, threading.Lock()
        os.environ.update(docker_settings)

    def read(self, files: Files, start: Place) -> tuple[Piece, Place | None]:
        return _read(files, start)

    def append(self, folder: Path, piece: Piece) -> None:
        _append(folder, piece)

    def saved_image(self, image: str) -> Path:
        from caad.runtimes.docker_transfer import save

        archive = self._folder / image.rpartition(":")[2]
        with self._saving:
            if not archive.exists():
                save(image, self._folder / "saving")
                (self._folder / "saving").rename(archive)
        return archive


def fetch(courier: Any, files: Files, folder: Path) -> None:
    """From the referee's disk into this node's `folder`."""
    _carry(lambda start: ray.get(courier.read.remote(files, start)), partial(_append, folder))


def deliver(courier: Any, files: Files, folder: Path) -> None:
    """From this node's disk into the referee's `folder`."""
    _carry(partial(_read, files), lambda piece: ray.get(courier.append.remote(folder, piece)))


def _carry(
    read: Callable[[Place], tuple[Piece, Place | None]], write: Callable[[Piece], None]
) -> None:
    start: Place | None = (0, 0)
    while start:
        piece, start = read(start)
        write(piece)


def _read(files: Files, start: Place) -> tuple[Piece, Place | None]:
    """A piece, and where the next one starts."""
    (first, offset), room, piece = start, PIECE_BYTES, []
    for number, (name, path) in enumerate([*files.items()][first:], first):
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read(min(room, max(0, os.fstat(file.fileno()).st_size - offset)))
        piece.append((name, data))
        if not (room := room - len(data)):
            return piece, (number, offset + len(data))
        offset = 0
    return piece, None


def _append(folder: Path, piece: Piece) -> None:
    for parent in {(folder / name).parent for name, _ in piece}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, data in piece:
        with (folder / name).open("ab") as file:
            file.write(data)
