"""Finished work, kept once under its key. docs/results.md describes the layout."""

import errno
import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import from_json

from caad.errors import CaadError
from caad.threads import behind

FORMAT = "caad store 2"
# Its records are read as they are, so a new marker is all the migration that it needs.
EARLIER_FORMAT = "caad store 1"
IN_USE = "in_use"
LOG_LINES = 12
FULL_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT)
ROOM_TO_SPARE = 16 << 30


class Store:
    """A record appears by one rename, so an interrupted run leaves it whole or absent."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._used: set[str] = set()
        self._unwritten: list[str] = []
        self._declared, self._noting = False, threading.Lock()

    def folder(self, key: str) -> Path:
        return self.root.joinpath("jobs", key)

    def keys(self) -> set[str]:
        return {folder.name for folder in (self.root / "jobs").iterdir() if folder.is_dir()}

    def has(self, key: str) -> bool:
        return self.folder(key).is_dir()

    def load(self, key: str) -> dict[str, Any] | None:
        """Whatever a run has asked for counts as in use."""
        folder = self.folder(key)
        try:  # Twice as quick as `json` on answers, of which a contest may have 80 million.
            record: dict[str, Any] = from_json((folder / "record.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        self.use(key)
        # After a power cut, a record can be on disk while its images are not.
        size = record.pop("image_bytes", None)
        return record if not size or size == _image_bytes(folder) else None

    def log(self, key: str) -> str:
        return (self.folder(key) / "log.txt").read_bytes().decode(errors="replace")

    def log_end(self, key: str) -> list[str]:
        return [line[:300] for line in self.log(key).strip().splitlines()[-LOG_LINES:]]

    def amend(self, key: str, additions: dict[str, Any]) -> None:
        path = self.folder(key) / "record.json"
        self._write(path, json.dumps(json.loads(path.read_bytes()) | additions))

    def save(self, key: str, record: dict[str, Any], files: Path) -> None:
        """Keep `record`, and move in `files`, a folder made in `scratch()`."""
        record = record | {"image_bytes": _image_bytes(files)}
        (files / "record.json").write_text(json.dumps(record), encoding="utf-8")
        if self.folder(key).exists():
            self.remove(key)
        files.rename(self.folder(key))
        self.use(key)

    def remove(self, key: str) -> None:
        with self.scratch() as discarded:
            self.folder(key).rename(discarded / key)

    def use(self, key: str) -> None:
        """Note that this run needs what is stored under the key."""
        with self._noting:
            if key not in self._used:
                self._used.add(key)
                self._unwritten.append(key)
            if self._declared and self._unwritten:
                # An entry may have filled the disk for a moment. The next call makes up for it.
                with suppress(OSError):
                    with (self.root / IN_USE).open("a", encoding="ascii") as file:
                        file.write("\n".join(["", *self._unwritten]))
                    self._unwritten = []

    def declare_use(self) -> None:
        """From now on, what this run needs is what `in_use` says, in place of the last run's."""
        self._write(self.root / IN_USE, "\n".join(self._used))
        self._declared, self._unwritten = True, []

    def in_use(self) -> set[str] | None:
        path = self.root / IN_USE
        return set(path.read_text(encoding="ascii").split()) if path.exists() else None

    def scratch(self) -> AbstractContextManager[Path]:
        """An empty folder on the store's disk."""
        return scratch_in(self.root / ".scratch")

    def revisions(self) -> dict[str, str]:
        """The hub revision of each model, as it was at first use."""
        path = self.root / "revisions.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def pin_revision(self, model: str, revision: str) -> None:
        pins = self.revisions() | {model: revision}
        self._write(self.root / "revisions.json", json.dumps(pins, indent=2))

    def _write(self, path: Path, text: str) -> None:
        with self.scratch() as scratch:
            (scratch / path.name).write_text(text, encoding="utf-8")
            (scratch / path.name).replace(path)


def store_of(out: Path) -> Store:
    """To read the jobs of a finished run, which may be one in `runs/`."""
    archived = out.resolve().parent.name == "runs" and not (out / "store").is_dir()
    return Store((out.resolve().parents[1] if archived else out) / "store")


@contextmanager
def open_store(out: Path, foreign: Callable[[Path], list[str]]) -> Iterator[Store]:
    """The store in `out`, for this run alone. A new one is refused beside `foreign(out)`."""
    root = out.resolve() / "store"
    marker = root / "format"
    if not marker.exists():
        theirs = foreign(out)
        if root.exists() and any(path.name not in (".lock", ".format") for path in root.iterdir()):
            theirs.append("store")
        if theirs:
            raise CaadError(
                f"{out} holds {', '.join(theirs)} but no caad store, and a run would overwrite "
                "what is there. Choose another folder with --out."
            )
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    root.mkdir(mode=0o700, exist_ok=True)
    try:
        lock = FileLock(root / ".lock", timeout=0).acquire()
    except Timeout:
        raise CaadError(
            f"Another run is using {out}. Wait for it, or choose another --out."
        ) from None
    with lock:
        found = marker.read_bytes().decode(errors="replace").strip() if marker.exists() else None
        if found not in (None, FORMAT, EARLIER_FORMAT):
            raise CaadError(
                f"{root} has the format {found!r:.40}; this caad reads {FORMAT!r}. Upgrade."
            )
        if found != FORMAT:
            (root / ".format").write_text(FORMAT, encoding="utf-8")
            (root / ".format").replace(marker)
        remove_tree(root / ".scratch")
        for name in ("jobs", ".scratch"):
            (root / name).mkdir(exist_ok=True)
        yield Store(root)


def _image_bytes(folder: Path) -> int:
    with suppress(FileNotFoundError), os.scandir(folder / "images") as images:
        return sum(image.stat().st_size for image in images)
    return 0


@contextmanager
def scratch_in(parent: Path, wait: bool = True) -> Iterator[Path]:
    """An empty folder, whose name says nothing.

    Removing it may take seconds. Without `wait`, that goes on behind, if the disk has room.
    """
    folder = Path(tempfile.mkdtemp(dir=parent))
    try:
        yield folder
    finally:
        if wait or shutil.disk_usage(parent).free < ROOM_TO_SPARE:
            remove_tree(folder)
        else:
            behind(lambda: remove_tree(folder))


def remove_tree(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
        return

    # An entry may leave folders that are locked, or nested more deeply than shutil can follow.
    def succeeds(*command: str) -> bool:
        return subprocess.run([*command, folder], stderr=subprocess.DEVNULL).returncode == 0

    if not succeeds("rm", "-rf"):
        succeeds("chmod", "-R", "u+rwX")
        succeeds("rm", "-rf")
