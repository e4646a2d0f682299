"""An entry's input folder. Many defenses get the same one, so a used one is lent again."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from caad import files
from caad.contents import digest_of
from caad.files import FILE_TIME
from caad.job import Layout
from caad.launches import Launch
from caad.runtimes.usage import SMALLEST_FILE
from caad.store import scratch_in


class Inputs:
    """Keeps the last `most` in `folder`. Each is taken by a rename, so no two launches share it.

    Unless entries get them `read_only`, one that has been touched is not lent again.
    """

    def __init__(self, folder: Path, most: int, read_only: bool) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._most, self._read_only = folder, most, read_only

    @contextmanager
    def lent(self, launch: Launch, target: Path) -> Iterator[int]:
        """Gives the folder's size in bytes."""
        job = launch[0]
        key = digest_of(type(job).__name__, [(each.batch.digest, each.given) for each in launch])
        taken = (spare for spare in self._folder.glob(f"*-{key}") if _moved(spare, target))
        if spare := next(taken, None):
            size = int(spare.name.split("-")[1])
        else:
            with job.batch.turn():
                size = _lay_out(job.layout(launch), target, self._read_only and job.LINKS)
        os.utime(target, (FILE_TIME, FILE_TIME))
        since = target.stat().st_ctime_ns
        yield size
        if self._read_only or _untouched(target, since):
            _moved(target, self._folder / f"{time.time_ns()}-{size}-{key}")
        for oldest in sorted(self._folder.iterdir())[: -self._most]:
            with scratch_in(self._folder.parent, wait=False) as discarded:
                _moved(oldest, discarded / key)


def _moved(source: Path, target: Path) -> bool:
    """Another launch may have taken it first."""
    with suppress(FileNotFoundError):
        source.rename(target)
        return True
    return False


def _untouched(folder: Path, since: int) -> bool:
    """A change moves a `ctime`, which nobody can set back. The date helps if that is coarse."""

    def same(status: os.stat_result) -> bool:
        dated = stat.S_ISDIR(status.st_mode) or status.st_mtime == FILE_TIME
        return dated and status.st_ctime_ns <= since

    def all_same(path: str) -> bool:
        descriptor = os.open(path, os.O_RDONLY)  # Names relative to it are looked up faster.
        try:
            with os.scandir(descriptor) as items:
                return all(
                    same(item.stat(follow_symlinks=False))
                    and (item.is_file() or all_same(f"{path}/{item.name}"))
                    for item in items
                )
        finally:
            os.close(descriptor)

    with suppress(OSError):
        top = folder.lstat()
        return top.st_mtime == FILE_TIME and same(top) and all_same(os.fspath(folder))
    return False


def _lay_out(layout: Layout, root: Path, links: bool) -> int:
    """In the order of their names and with one date. Only a link shows when its file was made."""
    for folder in sorted({name.rpartition("/")[0] for name in layout}):
        (root / folder).mkdir(parents=True, exist_ok=True)
    size = 0
    for name, source in sorted(layout.items()):
        length = _link(source, f"{root}/{name}") if links and isinstance(source, Path) else None
        if length is None:
            data = source.encode("ascii") if isinstance(source, str) else files.read(source)
            files.write(f"{root}/{name}", data)
            length = len(data)
        size += max(SMALLEST_FILE, length)
    return size


def _link(source: Path, target: str) -> int | None:
    """Its size. A file of another date may also show where the data set has it, and is copied."""
    if (status := source.stat()).st_mtime == FILE_TIME:
        with suppress(OSError):  # Some file systems have no links.
            os.link(source, target)
            return status.st_size
    return None
