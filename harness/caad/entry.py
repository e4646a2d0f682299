"""An entry as the referee knows it."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caad.contents import Contents, inside
from caad.errors import EntryError
from caad.metadata import Metadata
from caad.track import Track

CODE_BYTES = 1 << 20  # Larger files are taken for data.
PIP_INSTALL = re.compile(rb"pip[0-9.]*\W{1,5}install")
FIXED_PATH = re.compile(rb"(?<![\w.})])/(tmp|dev/shm)\b")


@dataclass(frozen=True)
class Traits:
    """What an entry's code shows: a use of the kit, pip, `/tmp` or `/dev/shm`, and Windows."""

    uses_kit: bool
    uses_pip: bool
    fixed_paths: bool
    windows_scripts: list[str]


@dataclass(frozen=True, eq=False)
class Entry:
    """One folder in one track. `models` are the organiser's choice, or None for the entry's own."""

    name: str
    track: Track
    folder: Path
    metadata: Metadata
    contents: Contents
    traits: Traits
    params: dict[str, Any]
    models: list[str] | None
    team: str | None
    baseline: bool
    trusted: bool
    may_build: bool = False


@dataclass(frozen=True)
class Barred:
    """An entry that cannot play. It is listed, with the reason, and has no rank."""

    name: str
    track: Track
    folder: Path
    reason: str


def read_contents(folder: Path, metadata: Metadata) -> Contents:
    script = folder / metadata.entry_point
    try:
        if Path(metadata.entry_point).is_absolute() or not inside(script, folder):
            raise EntryError(f"the entry point {metadata.entry_point} is not inside the entry")
        if not script.is_file():
            raise EntryError(f"the entry point {metadata.entry_point} does not exist")
        return Contents.of_folder(folder)
    except OSError as error:
        raise EntryError(f"its files cannot be read: {error}") from None


def read_traits(contents: Contents, metadata: Metadata) -> Traits:
    uses_kit = uses_pip = fixed_paths = False
    windows_scripts = []
    for name, path in contents.paths.items():
        if path.is_symlink() or path.is_dir() or path.stat().st_size >= CODE_BYTES:
            continue
        data = path.read_bytes()
        uses_kit |= b"caadkit" in data
        if b"\0" in data:
            continue
        uses_pip |= bool(PIP_INSTALL.search(data))
        fixed_paths |= bool(FIXED_PATH.search(data))
        script = name.endswith(".sh") or Path(name) == Path(metadata.entry_point)
        if (script or data.removeprefix(BOM_UTF8).startswith(b"#!")) and as_unix(data) != data:
            windows_scripts.append(name)
    return Traits(uses_kit, uses_pip, fixed_paths, windows_scripts)


def as_unix(script: bytes) -> bytes:
    """A BOM hides the `#!` line, and to a shell a carriage return is part of the last word."""
    return script.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
