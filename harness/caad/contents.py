"""A set of files, known by a hash of their bytes."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Self

from caad.errors import CaadError, EntryError

IGNORED = {".git", "__pycache__", ".DS_Store", "__MACOSX"}
MAX_DEPTH, MAX_PATH_BYTES = 100, 1000
TOO_LONG = f"a path in it has more than {MAX_DEPTH} levels or {MAX_PATH_BYTES} bytes"


def digest_of(*values: object) -> str:
    """The hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, eq=False)
class Contents:
    """Files, folders and links by relative name, parents first."""

    paths: Mapping[str, Path]
    digest: str
    stamps: Mapping[str, tuple[int, ...]]

    @classmethod
    def of(cls, paths: Mapping[str, Path]) -> Self:
        stamps = {name: _stamp(path) for name, path in paths.items()}
        digest = digest_of({name: _describe(path) for name, path in paths.items()})
        return cls(paths, digest, stamps)

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        """Refuses links that lead out of the folder, and anything that is no plain file."""
        return cls.of({path.relative_to(folder).as_posix(): path for path in _walk(folder, folder)})

    @property
    def size(self) -> int:
        return sum(stamp[0] for stamp in self.stamps.values())

    def check_unchanged(self) -> None:
        """A result is stored under the digest, so it must come from the bytes that were hashed."""
        for name, path in self.paths.items():
            if not os.path.lexists(path) or _stamp(path) != self.stamps[name]:
                raise CaadError(f"{path} changed during the run. Run again to use it as it is now.")

    def copied_to(self, folder: Path) -> Self:
        """The same contents, where `folder` is known to hold a copy."""
        paths = {name: folder / name for name in self.paths}
        return replace(self, paths=paths, stamps={name: _stamp(p) for name, p in paths.items()})

    def copy_to(self, folder: Path) -> None:
        """A copy that its owner can write to, whatever the original's permissions."""
        folder.mkdir(parents=True)
        for name, path in self.paths.items():
            if path.is_symlink():
                (folder / name).symlink_to(path.readlink())
            elif path.is_dir():
                (folder / name).mkdir()
            else:
                shutil.copyfile(path, folder / name)
                (folder / name).chmod(0o755)
        self.check_unchanged()


def _walk(folder: Path, root: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name in IGNORED:
            continue
        name, mode = path.relative_to(root), path.lstat().st_mode
        if too_long(name):
            raise EntryError(TOO_LONG)
        if stat.S_ISLNK(mode):
            # A link that leaves and comes back would lead elsewhere from a copy of the entry.
            leaves = os.path.normpath(name.parent / path.readlink()).split("/")[0] in ("", "..")
            if leaves or not inside(path, root):
                raise EntryError(f"the link {name} must be relative and stay inside the entry")
        elif not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise EntryError(f"{name} is neither a file nor a folder")
        yield path
        if stat.S_ISDIR(mode):
            yield from _walk(path, root)


def too_long(name: PurePath) -> bool:
    """Whether a copy of the file in a deeper folder might be more than the system can name."""
    return len(name.parts) > MAX_DEPTH or len(os.fsencode(name)) > MAX_PATH_BYTES


def inside(path: Path, folder: Path) -> bool:
    """Whether `path` is in `folder` once all links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _describe(path: Path) -> str:
    if path.is_symlink():
        return f"link {path.readlink()}"
    return "folder" if path.is_dir() else file_digest(path)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return (0,)
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
