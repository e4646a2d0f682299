"""What a node has been sent. Its worker processes share it, so each parcel comes only once."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from caad.executors.courier import Files
from caad.executors.parcels import Parcel
from caad.runtimes import usage
from caad.store import scratch_in


class Depot:
    """Entries and models stay for the run. Batches stay until they take half of the disk's room.

    Beside each parcel lies a file that holds its size, is dated by its last use, and is locked
    while it is in use.
    """

    def __init__(self, folder: Path, fetch: Callable[[Files, Path], None]) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._fetch = folder, fetch

    @contextmanager
    def holding(self, parcel: Parcel) -> Iterator[Path]:
        folder = self._folder / parcel.digest
        label = folder.with_suffix(".kept" if parcel.contents else ".batch")
        with label.open("a") as use:
            fcntl.flock(use, fcntl.LOCK_SH)
            os.utime(label)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.exists():
                    self._make_room()
                    self._receive(parcel, folder)
                    label.write_text(str(int(usage.of_folder(folder))), encoding="ascii")
            yield folder

    def _receive(self, parcel: Parcel, folder: Path) -> None:
        with scratch_in(self._folder) as scratch:
            (arriving := scratch / folder.name).mkdir()
            self._fetch(parcel.files, arriving)
            parcel.complete(arriving)
            arriving.rename(folder)

    def _make_room(self) -> None:
        labels = sorted(self._folder.glob("*.batch"), key=lambda label: label.stat().st_mtime_ns)
        sizes = {label: int(label.read_bytes() or 0) for label in labels}
        excess = (sum(sizes.values()) - shutil.disk_usage(self._folder).free) / 2
        for label, size in sizes.items():
            if excess <= 0:
                break
            with label.open("a") as use, suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                use.truncate(0)
                with scratch_in(self._folder) as discarded:
                    label.with_suffix("").rename(discarded / label.stem)
                excess -= size
