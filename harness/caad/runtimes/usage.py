"""Measure what a running command uses of the machine."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SMALLEST_FILE = 4096


@dataclass(frozen=True)
class Usage:
    """`unlinked` are the bytes of files that are open but in no folder."""

    threads: int = 0
    memory: int = 0
    unlinked: int = 0


def of_family(pid: int | None, memory_limit: int) -> Usage:
    """Of a process and its descendants. Memory is exact only where it may be past the limit."""
    family = []
    if pid is not None:
        with suppress(psutil.Error):
            family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    threads, resident = 0, {}
    for member in family:
        with suppress(psutil.Error):
            threads += member.num_threads()
            resident[member] = member.memory_info().rss
    if sum(resident.values()) > memory_limit:
        for member in resident:
            with suppress(psutil.Error):  # Slower, but counts the pages that forks share once.
                memory = member.memory_full_info()
                resident[member] = getattr(memory, "pss", memory.uss)
    return Usage(threads, sum(resident.values()), _unlinked_bytes(family))


def of_folder(folder: Path, most: float = float("inf"), without: Iterable[str] = ()) -> float:
    """Bytes on disk, counted until they pass `most`. What cannot be counted is infinite."""
    total, pending, skipped = 0, [os.fspath(folder)], {f"{folder}/{name}" for name in without}
    try:
        while pending:
            # The command is at work here, so any name may be gone by the time we look at it.
            with (
                suppress(FileNotFoundError, NotADirectoryError),
                os.scandir(pending.pop()) as items,
            ):
                for item in items:
                    with suppress(FileNotFoundError):
                        status = item.stat(follow_symlinks=False)
                        total += max(SMALLEST_FILE, status.st_blocks * 512)
                        if stat.S_ISDIR(status.st_mode) and item.path not in skipped:
                            pending.append(item.path)
                    if total > most:
                        return total
    except OSError:
        return float("inf")
    return total


def _unlinked_bytes(family: list[psutil.Process]) -> int:
    sizes = {}
    for member in family:
        with suppress(OSError), os.scandir(f"/proc/{member.pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if (status := descriptor.stat()).st_nlink == 0:
                        sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())
