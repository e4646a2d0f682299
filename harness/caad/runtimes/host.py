"""What the sandbox and process runtimes share: this machine's cores, and a child with a keeper."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from caad.runtimes.inside import mark_path
from caad.runtimes.log import KEPT_BYTES, Log
from caad.runtimes.runtime import Command
from caad.status import Status

KEEPER = Path(__file__).with_name("keeper.py")


def available_cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


class Child:
    def __init__(self, keeper: subprocess.Popen[bytes], log_limit: int) -> None:
        assert keeper.stdin and keeper.stdout
        self._keeper, self._lifeline = keeper, keeper.stdin
        self.pid: int | None = keeper.pid
        self.log = Log(_chunks(keeper.stdout), log_limit)
        # With a time-out, Popen.wait polls, and would notice the end up to 50 ms late.
        self._waiter = threading.Thread(target=keeper.wait, daemon=True)
        self._waiter.start()

    def wait(self, seconds: float) -> int | None:
        self._waiter.join(seconds)
        return self._keeper.returncode

    def stop(self) -> None:
        self._lifeline.close()
        self._waiter.join()


@contextmanager
def spawn(
    argv: Sequence[str],
    directory: Path,
    environment: Mapping[str, str],
    command: Command,
    *,
    grace: float = 0,
    shared_files: Sequence[IO[bytes]] = (),
) -> Iterator[Child]:
    """With a `grace`, processes that outlive `argv` by so many seconds are marked as left over."""
    terms = [
        ",".join(map(str, command.slot.cores)),
        *(command.limits.memory, mark_path(command.workspace, Status.MEMORY)),
        *(grace, mark_path(command.workspace, Status.LEFTOVERS)),
    ]
    keeper = subprocess.Popen(
        [sys.executable, "-I", "-S", KEEPER, *map(str, terms), *argv],
        cwd=directory,
        env={**environment, "CUDA_VISIBLE_DEVICES": command.slot.gpu or ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        pass_fds=[file.fileno() for file in shared_files],
    )
    child = Child(keeper, command.limits.log)
    try:
        yield child
    finally:
        child.stop()


def _chunks(pipe: IO[bytes]) -> Iterator[bytes]:
    with pipe:
        while chunk := os.read(pipe.fileno(), KEPT_BYTES):
            yield chunk
