"""What the sandbox and process runtimes share: this machine's Python, and a watched child."""

import os
import platform
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

import psutil

from caad.contents import digest_of
from caad.runtimes.runtime import LOG_BYTES, Command, Limits
from caad.status import Status

OWN_PYTHON = "Entries run on caad's own Python, not in the `container` that they name."
PYTHON_BIN = str(Path(sys.executable).parent)


def available_cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@cache
def python_identity() -> str:
    """Changes with the version of Python or of any installed package."""
    folders = [Path(folder) for folder in sys.path if folder]
    packages = {path.name for folder in folders for path in folder.glob("*.dist-info")}
    return f"python-{platform.python_version()}-{digest_of(sorted(packages))[:16]}"


class Child:
    """A process and its descendants. With no cgroup to hold them, limits are kept by polling."""

    def __init__(self, process: subprocess.Popen[bytes], limits: Limits) -> None:
        self._process = process
        self._limits = limits
        self._family = {psutil.Process(process.pid)}
        self._log = b""
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def wait(self, seconds: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode

    def breach(self) -> Status | None:
        # Besides us, only the kernel sends SIGKILL, when the machine is out of memory.
        if self._process.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return Status.MEMORY
        threads = resident = 0
        for member in self._living():
            with suppress(psutil.Error):
                threads += member.num_threads()
                resident += member.memory_info().rss
        if threads > self._limits.processes:
            return Status.PROCESSES
        over = resident > self._limits.memory and self._own_memory() > self._limits.memory
        return Status.MEMORY if over else None

    def stop(self) -> bytes:
        if self._family:
            family = self._living()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            for member in family:
                with suppress(psutil.Error):
                    member.kill()
            self._family = set()
            self._process.wait()
            self._reader.join(timeout=2)
        return self._log

    def _living(self) -> set[psutil.Process]:
        """Descendants are remembered, since one whose parent exits leaves the tree."""
        living = {member for member in self._family if member.is_running()}
        with suppress(psutil.Error):
            if self._process.returncode is None:
                living.update(psutil.Process(self._process.pid).children(recursive=True))
        self._family |= living
        return living

    def _own_memory(self) -> int:
        """Slower to read than the resident size, but counts pages shared by forks once."""
        total = 0
        for member in self._living():
            with suppress(psutil.Error):
                memory = member.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
        return total

    def _read_log(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while chunk := os.read(pipe.fileno(), LOG_BYTES):
                self._log = (self._log + chunk)[-LOG_BYTES:]


@contextmanager
def spawn(
    argv: Sequence[str],
    directory: Path,
    environment: Mapping[str, str],
    command: Command,
    shared_files: Sequence[IO[bytes]] = (),
) -> Iterator[Child]:
    with _on_cores(command.slot.cores):
        process = subprocess.Popen(
            argv,
            cwd=directory,
            env={**environment, "CUDA_VISIBLE_DEVICES": command.slot.gpu or ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=[file.fileno() for file in shared_files],
        )
    child = Child(process, command.limits)
    try:
        yield child
    finally:
        child.stop()


@contextmanager
def _on_cores(cores: Sequence[int]) -> Iterator[None]:
    """On Linux the affinity belongs to the calling thread, and a child inherits it."""
    if sys.platform != "linux":
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
