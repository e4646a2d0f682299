"""Hold a command to its limits, in whichever runtime."""

import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from caad.runtimes import usage
from caad.runtimes.inside import mark_path, private_mounts
from caad.runtimes.runtime import Command, Limits, Running, Runtime
from caad.status import Status

POLL_SECONDS = 0.5
OUR_PROCESSES = 4  # At most this many stand between the referee and the entry.


@dataclass(frozen=True)
class Outcome:
    """`log` is the end of `log_size` bytes of output.

    It is `void` if the command had the use of more than its allowance: its files must not count.
    """

    status: Status
    detail: str
    seconds: float
    log: str
    log_size: int
    void: bool


class Cancelled(Exception):
    """The run is stopping. What the command had done so far means nothing."""


def run(
    runtime: Runtime,
    command: Command,
    cancelled: threading.Event | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Outcome:
    """Run a command to its end, or to the first limit that it breaks."""
    limits = command.limits
    private_mounts(command.workspace)
    # Twice the present size leaves room for an output as large as the input.
    present = usage.of_folder(command.workspace, without=command.inputs)
    disk = limits.disk + 2 * present + sum(command.inputs.values())
    with runtime.start(command) as running:
        started = time.monotonic()
        code, breach = None, None
        try:
            while code is None and breach is None:
                left = started + limits.seconds - time.monotonic()
                code = running.wait(max(0.0, min(POLL_SECONDS, left)))
                seconds = time.monotonic() - started
                if cancelled and cancelled.is_set():
                    raise Cancelled
                breach = _breach(running, command, disk, ended=code is not None)
                if code is None and seconds >= limits.seconds:
                    breach = breach or Status.TIMEOUT
                tick()
        finally:
            running.log.release()
        running.stop()
        log = running.log.text()
    status = breach or _ending(code, command)
    if status is Status.OK and running.log.size > limits.log:
        status = Status.LOG
    void = status in (Status.DISK, Status.PROCESSES) or (status is Status.MEMORY and code == 0)
    return Outcome(status, _detail(status, code, limits), seconds, log, running.log.size, void)


def _breach(running: Running, command: Command, disk: float, ended: bool) -> Status | None:
    limits = command.limits
    used = usage.of_family(None if ended else running.pid, limits.memory)
    if used.unlinked + usage.of_folder(command.workspace, disk, command.inputs) > disk:
        return Status.DISK
    if used.threads > limits.processes + OUR_PROCESSES:
        return Status.PROCESSES
    if used.memory > limits.memory:
        return Status.MEMORY
    return Status.LOG if running.log.size > limits.log else None


def _ending(code: int | None, command: Command) -> Status:
    def marked(status: Status) -> bool:
        return os.path.lexists(mark_path(command.workspace, status))

    if marked(Status.PROCESSES):
        return Status.PROCESSES
    # Besides us, only the kernel sends SIGKILL, when memory runs out.
    if marked(Status.MEMORY) or code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return Status.MEMORY
    if code:
        return Status.CRASHED
    return Status.LEFTOVERS if marked(Status.LEFTOVERS) else Status.OK


def _detail(status: Status, code: int | None, limits: Limits) -> str:
    return {
        Status.OK: "",
        Status.CRASHED: f"exit code {code}",
        Status.TIMEOUT: f"stopped at the time limit of {limits.seconds:g} s",
        Status.MEMORY: f"ran out of memory (limit {limits.memory / 2**30:.3g} GB)",
        Status.PROCESSES: f"started more than {limits.processes} processes and threads",
        Status.DISK: f"wrote more than {limits.disk / 2**30:.3g} GB, or locked a folder",
        Status.LOG: f"flooded its log with more than {limits.log / 2**20:.3g} MB",
        Status.LEFTOVERS: "left processes running, which were ended",
    }[status]
