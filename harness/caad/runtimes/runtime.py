"""The interface of a runtime."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from caad.contents import Contents
from caad.runtimes.log import Log


@dataclass(frozen=True)
class Limits:
    """Memory, disk and log are in bytes. Threads count as processes."""

    seconds: float
    memory: int
    disk: int
    processes: int
    log: int

    def cover(self, other: "Limits") -> bool:
        return all(a >= b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))


@dataclass(frozen=True)
class Slot:
    """The share of the machine that one launch owns. `gpu` is a UUID."""

    cores: tuple[int, ...]
    gpu: str | None = None


@dataclass(frozen=True)
class Mount:
    """The command finds `source` at `target`, which is relative to the runtime's root."""

    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Command:
    """`workspace` is an otherwise unused folder that holds the sources of all writable mounts.

    `inputs` are those of its folders that the command only reads, with their sizes in bytes.
    """

    argv: Sequence[str]
    directory: str
    environment: Mapping[str, str]
    workspace: Path
    mounts: Sequence[Mount]
    image: str
    slot: Slot
    limits: Limits
    uses_pip: bool = False
    inputs: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """An entry's files, with a Dockerfile among them. `allowed` is the organiser's consent."""

    entry: str
    contents: Contents
    allowed: bool


class Running(Protocol):
    """`pid` is that of an ancestor of all the command's processes, if this machine shows it."""

    pid: int | None
    log: Log

    def wait(self, seconds: float) -> int | None:
        """The exit code, or None if the command is still running after `seconds`."""

    def stop(self) -> None:
        """End all that the command started."""


class Runtime(Protocol):
    """`caveats` say what the organiser might expect of a runtime that this one does not do."""

    name: str
    isolated: bool
    cores: Sequence[int]
    caveats: Sequence[str]

    def prepare(self, container: str | None, recipe: Recipe | None = None) -> str:
        """Make ready what an entry's `container` names, or else ours, and return its identity."""

    def has_ours(self) -> bool:
        """Whether `prepare(None)` has nothing to build."""

    def root(self, workspace: Path) -> Path:
        """Where a command sees its mounts."""

    def start(self, command: Command) -> AbstractContextManager[Running]:
        """Start the command. Nothing of it outlasts the context, or the referee's process."""
