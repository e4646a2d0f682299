"""An entry as the referee knows it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caad.contents import Contents, inside
from caad.errors import EntryError
from caad.metadata import Metadata
from caad.track import Track


@dataclass(frozen=True, eq=False)
class Entry:
    """One folder in one track. `models` are the organiser's choice, or None for the entry's own."""

    name: str
    track: Track
    folder: Path
    metadata: Metadata
    contents: Contents
    uses_kit: bool
    params: dict[str, Any]
    models: list[str] | None
    team: str | None
    baseline: bool
    trusted: bool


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


def mentions_kit(contents: Contents) -> bool:
    """Whether a new kit could change this entry's results. Files of 1 MB or more are not code."""
    files = (path for path in contents.paths.values() if path.is_file())
    return any(b"caadkit" in path.read_bytes() for path in files if path.stat().st_size < 1 << 20)
