"""The interface of a runtime, and the supervision that is common to all."""

import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Protocol

from caad.status import Status

LOG_BYTES = 1 << 16
POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Limits:
    """Memory and disk are in bytes. Threads count as processes."""

    seconds: float
    memory: int
    disk: int
    processes: int

    def cover(self, other: "Limits") -> bool:
        return all(a >= b for a, b in zip(astuple(self), astuple(other), strict=True))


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
    """`workspace` is an otherwise unused folder that holds the sources of all writable mounts."""

    argv: Sequence[str]
    directory: str
    environment: Mapping[str, str]
    workspace: Path
    mounts: Sequence[Mount]
    image: str
    slot: Slot
    limits: Limits


@dataclass(frozen=True)
class Outcome:
    """`log` is the end of the command's output."""

    status: Status
    detail: str
    seconds: float
    log: str


class Running(Protocol):
    def wait(self, seconds: float) -> int | None:
        """The exit code, or None if the command is still running after `seconds`."""

    def breach(self) -> Status | None:
        """The limit on memory or processes that the command has broken, if any."""

    def stop(self) -> bytes:
        """End all that the command started, and return the end of its output."""


class Runtime(Protocol):
    """`caveats` say what the organiser might expect of a runtime that this one does not do."""

    name: str
    isolated: bool
    cores: Sequence[int]
    caveats: Sequence[str]

    def prepare(self, container: str) -> str:
        """Make ready what an entry's `container` names, and return its identity."""

    def root(self, workspace: Path) -> Path:
        """Where a command sees its mounts."""

    def start(self, command: Command) -> AbstractContextManager[Running]:
        """Start the command. Nothing of it remains once the context is left."""


class Cancelled(Exception):
    """The run is stopping. What the command had done so far means nothing."""


def run(
    runtime: Runtime,
    command: Command,
    cancelled: threading.Event | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Outcome:
    """Run a command to its end, or to the first limit that it breaks."""
    limits, workspace = command.limits, command.workspace
    # Twice the present size leaves room for an output as large as the input.
    disk = limits.disk + 2 * _disk_usage(workspace)
    with runtime.start(command) as running:
        started = time.monotonic()
        code, breach, seconds = None, None, 0.0
        while code is None and breach is None:
            code = running.wait(max(0.0, min(POLL_SECONDS, limits.seconds - seconds)))
            seconds = time.monotonic() - started
            if cancelled and cancelled.is_set():
                raise Cancelled
            breach = running.breach() or (Status.DISK if _disk_usage(workspace) > disk else None)
            if code is None and seconds >= limits.seconds:
                breach = breach or Status.TIMEOUT
            tick()
        log = running.stop()[-LOG_BYTES:].decode(errors="replace")
    status = breach or (Status.OK if code == 0 else Status.CRASHED)
    detail = {
        Status.OK: "",
        Status.CRASHED: f"exit code {code}",
        Status.TIMEOUT: f"stopped at the time limit of {limits.seconds:g} s",
        Status.MEMORY: f"ran out of memory (limit {limits.memory / 2**30:.3g} GB)",
        Status.PROCESSES: f"started more than {limits.processes} processes and threads",
        Status.DISK: f"wrote more than {limits.disk / 2**30:.3g} GB",
    }[status]
    return Outcome(status, detail, seconds, log)


def private_mounts(workspace: Path) -> list[Mount]:
    """`/tmp` and `/dev/shm`. They lie on disk in the workspace, where they count as output."""
    mounts = [Mount(workspace / name, name, writable=True) for name in ("tmp", "dev/shm")]
    for mount in mounts:
        mount.source.mkdir(parents=True, exist_ok=True)
    return mounts


def isolated_environment(command: Command) -> dict[str, str]:
    # PyTorch wants a user name, and there is no passwd entry to give it one.
    return {"HOME": "/tmp", "USER": "entry", "LANG": "C.UTF-8", **command.environment}


def _disk_usage(folder: Path) -> int:
    report = subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()
    return int(report[0]) * 1024 if report else 0
