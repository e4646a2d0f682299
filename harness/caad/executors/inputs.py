"""An entry's input folder. Many defenses get the same one, so a used one is lent again."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from caad.contents import digest_of
from caad.job import Layout
from caad.launches import Launch
from caad.store import scratch_in

FILE_TIME = 1_500_000_000


class Inputs:
    """Keeps the last `most` in `folder`. Each is taken by a rename, so no two launches share it.

    Unless entries get them `read_only`, one that has been touched is not lent again.
    """

    def __init__(self, folder: Path, most: int, read_only: bool) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._most, self._read_only = folder, most, read_only

    @contextmanager
    def lent(self, launch: Launch, target: Path) -> Iterator[None]:
        job = launch[0]
        key = digest_of(type(job).__name__, [(each.batch.digest, each.given) for each in launch])
        if not any(_moved(spare, target) for spare in self._folder.glob(f"*-{key}")):
            _lay_out(job.layout(launch), target)
        before = None if self._read_only else _state(target)
        yield
        if before is None or _state(target) == before:
            _moved(target, self._folder / f"{time.time_ns()}-{key}")
        for oldest in sorted(self._folder.iterdir())[: -self._most]:
            with scratch_in(self._folder.parent) as discarded:
                _moved(oldest, discarded / key)


def _moved(source: Path, target: Path) -> bool:
    """Another launch may have taken it first."""
    with suppress(FileNotFoundError):
        source.rename(target)
        return True
    return False


def _state(folder: Path) -> dict[str, object]:
    """Whatever is done to a folder or to what it holds moves a `ctime`, which nobody can set."""
    with suppress(OSError, RecursionError), os.scandir(folder) as items:
        state: dict[str, object] = {"": folder.lstat().st_ctime_ns}
        for item in items:
            inner = item.is_dir(follow_symlinks=False) and _state(Path(item.path))
            state[item.name] = inner or item.stat(follow_symlinks=False).st_ctime_ns
        return state
    return {}


def _lay_out(layout: Layout, root: Path) -> None:
    """Copies, in the order of their names and with one date: only the contents say anything."""
    for folder in sorted({name.rpartition("/")[0] for name in layout}):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name, source in sorted(layout.items()):
        path = root / name
        if isinstance(source, Path):
            shutil.copyfile(source, path)
        else:
            path.write_text(source, encoding="ascii")
        os.utime(path, (FILE_TIME, FILE_TIME))
