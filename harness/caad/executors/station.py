"""One launch on one machine: lay it out, run it and judge it. Every executor does it this way."""

import errno
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock

from caad.errors import CaadError
from caad.executors import staging
from caad.executors.executor import Attempt, Order
from caad.executors.inputs import Inputs
from caad.job import Job
from caad.runtimes.runtime import Runtime, Slot
from caad.runtimes.supervision import POLL_SECONDS, Cancelled, Outcome, run
from caad.status import Status
from caad.store import FULL_DISK_ERRORS, remove_tree, scratch_in

CROWDED_OUT = (Status.TIMEOUT, Status.MEMORY)
HOGGING = (Status.DISK, Status.PROCESSES)
FULL_DISK_BYTES, LOW_DISK_BYTES = 1 << 20, 1 << 30

Claim = AbstractContextManager[Slot]


class Station:
    """Its state lies in `folder`, where up to `lanes` threads or processes may work at once.

    `place` is what an error calls that folder.
    """

    def __init__(self, runtime: Runtime, folder: Path, lanes: int, place: str) -> None:
        self._runtime, self._folder, self._place = runtime, folder, place
        self._inputs = Inputs(folder / "inputs", lanes, read_only=runtime.isolated)
        # Its date moves when a launch is caught hogging the machine. That works on a full disk.
        self._hogs = folder / "hogs"
        self._hogs.open("a").close()

    def attempt(
        self, order: Order, claim: Claim, kept: Path, cancelled: threading.Event,
        advance: Callable[[int], None],
    ) -> Attempt:  # fmt: skip
        """`claim` is held only while the entry runs. A full disk is never the entry's fault."""
        job, hogs = order.launch[0], self._last_hog()
        try:
            return self._play(order, claim, kept, cancelled, advance, hogs)
        except OSError as error:
            if error.errno not in FULL_DISK_ERRORS:
                raise
        if not order.final:
            cancelled.wait(4 * POLL_SECONDS)
            if self._last_hog() != hogs:
                return Attempt([], spoilt=True)
        raise CaadError(
            f"The disk that holds {self._place} ran full while {job.player.entry.name} played. "
            f"Free some and run again. Each entry may write {job.conditions.allowances.disk_gb:g} "
            "GB; disk_gb in [limits] sets that."
        )

    def _play(
        self, order: Order, claim: Claim, kept: Path, cancelled: threading.Event,
        advance: Callable[[int], None], hogs: int,
    ) -> Attempt:  # fmt: skip
        launch, first = order.launch, order.launch[0]
        with scratch_in(self._folder, wait=False) as workspace:
            output, free = workspace / first.OUTPUT, []

            def tick() -> None:
                free.append(shutil.disk_usage(workspace).free)
                advance(first.written(launch, output))

            with self._inputs.lent(launch, workspace / staging.INPUT) as given:
                command_for = staging.stage(launch, workspace, given, self._runtime)
                with self._host_tmp(first), claim as slot:
                    if cancelled.is_set():
                        raise Cancelled
                    outcome = run(self._runtime, command_for(slot), cancelled, tick)
                    if hogged := outcome.status in HOGGING:
                        self._mark_hog()
                    if outcome.void:
                        remove_tree(workspace)
                    if hogged:  # Again, for the launches that began while its files were there.
                        self._mark_hog()

            folders = [kept / job.key for job in launch]
            for folder in folders:
                folder.mkdir()
                (folder / "log.txt").write_text(outcome.log, encoding="utf-8")
            results = first.judge(launch, outcome, output, folders)
        failed = any(result.status is not Status.OK for result in results)
        starved = failed and not hogged and self._last_hog() != hogs and not order.final
        if not starved:
            _check_host(first, outcome, min(free) if failed and not hogged else None)
        return Attempt(results, starved or (outcome.status in CROWDED_OUT and not order.final))

    def _host_tmp(self, job: Job) -> AbstractContextManager[object]:
        """Two launches with the same fixed path would read each other's files."""
        shares_tmp = job.player.entry.traits.fixed_paths and not self._runtime.isolated
        return FileLock(self._folder / "tmp.lock") if shares_tmp else nullcontext()

    def _last_hog(self) -> int:
        return self._hogs.stat().st_mtime_ns

    def _mark_hog(self) -> None:
        os.utime(self._hogs, ns=(time.time_ns(),) * 2)


def _check_host(job: Job, outcome: Outcome, least_free: int | None) -> None:
    """Raise unless the outcome is the entry's own doing. A failure comes with the disk's state."""
    player = job.player
    for contents in filter(None, [player.kit, *(model.contents for model in player.models)]):
        contents.check_unchanged()
    # A program may remove the file that did not fit. Its word counts if room was seen to be short.
    complains = "No space left on device" in outcome.log or "quota exceeded" in outcome.log
    needed = min(job.limits.disk, LOW_DISK_BYTES) if complains else FULL_DISK_BYTES
    if least_free is not None and least_free < needed:
        raise OSError(errno.ENOSPC, "No space left on device")
    if player.entry.baseline and outcome.status is Status.CRASHED:
        log = "\n".join(outcome.log.strip().splitlines()[-6:])
        raise CaadError(
            f"The baseline {player.entry.name} failed ({outcome.detail}). Check its models and "
            f"parameters in the tournament. Its log ends:\n{log}"
        )
