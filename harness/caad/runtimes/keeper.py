"""Stands between the referee and a command, and ends all that the command started.

    python -I -S keeper.py CORES MEMORY MEMORY_MARK GRACE LEFTOVERS_MARK COMMAND...

It does so when the command ends, and when its standard input closes, as it does even if the referee
is killed. This runs for every launch, so it imports nothing slow: of `ctypes` and `signal`, it
takes only the compiled halves.
"""
# ruff: noqa: PTH123, PTH208

import _ctypes
import _signal as signal  # type: ignore[import-not-found]
import os
import resource
import select
import sys
import time

PR_SET_CHILD_SUBREAPER = 36


def main(
    cores: str, memory: str, memory_mark: str, grace: str, leftovers_mark: str, *argv: str
) -> int:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
        _ctypes.call_function(prctl, (PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))  # We get the orphans.
        os.sched_setaffinity(0, map(int, cores.split(",")))
        _write("/proc/self/oom_score_adj", "1000")  # Short of memory, kill this, not the referee.
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    child = os.posix_spawn(
        argv[0],
        argv,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setpgroup=0,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )
    codes: dict[int, int] = {}
    while child not in codes and 0 not in select.select([0, woken], [], [])[0]:
        os.read(woken, 4096)
        _reap(codes)
    if child in codes and float(grace):
        deadline = time.monotonic() + float(grace)
        while _reap(codes) and time.monotonic() < deadline:
            time.sleep(0.01)
        if _reap(codes):
            _write(leftovers_mark, "")

    _kill(-child)
    while _reap(codes):
        for pid in _descendants():
            _kill(pid)
        if select.select([woken], [], [], 0.05)[0]:
            os.read(woken, 4096)

    # A peak between two of the referee's checks would otherwise pass.
    unit = 1 if sys.platform == "darwin" else 1024
    if resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit > int(memory):
        _write(memory_mark, "")
    return codes[child] if codes[child] >= 0 else 128 - codes[child]


def _reap(codes: dict[int, int]) -> bool:
    """Collect the exit codes of the children that have ended. Returns whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        children.setdefault(parent, []).append(int(name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def _kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return


def _write(path: str, text: str) -> None:
    """The entry may have put a link or a FIFO in the file's place."""
    try:
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
        os.write(file, text.encode())
    except OSError:
        return


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
