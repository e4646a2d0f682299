"""Run the jobs that the store lacks, and store what they give."""

import errno
import shutil
import threading
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from caad import staging
from caad.errors import CaadError
from caad.findings import Finding, Verdict
from caad.job import Job, Result
from caad.launches import Launch, plan_launches
from caad.reporter import Reporter
from caad.runtimes.runtime import Runtime, Slot
from caad.runtimes.supervision import POLL_SECONDS, Outcome, run
from caad.slots import LocalSlots
from caad.status import Status
from caad.store import Store, remove_tree

CROWDED_OUT = (Status.TIMEOUT, Status.MEMORY)
HOGGING = (Status.DISK, Status.PROCESSES)
FULL_DISK_BYTES, LOW_DISK_BYTES = 1 << 20, 1 << 30
FULL_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT)


@dataclass
class Arena:
    """`rerun` holds entries' names, or "failed". `played` are the keys that this run has run."""

    store: Store
    runtime: Runtime
    slots: LocalSlots
    reporter: Reporter
    rerun: Collection[str] = ()
    second_chances: bool = True
    results: dict[str, Result] = field(default_factory=dict)
    played: set[str] = field(default_factory=set)
    # Grows as a launch is caught hogging the machine, and again once its files are gone.
    _hogs: list[Launch] = field(default_factory=list)
    _host_tmp: threading.Lock = field(default_factory=threading.Lock)

    def play(self, title: str, jobs: Iterable[Job]) -> None:
        """Afterwards `results` has each job's key."""
        lacking = {job.key: job for job in jobs if not self._reuse(job)}
        failed = self._attempt_all(title, plan_launches(lacking.values()))

        # A shared launch does not show which job was at fault, nor a crowded machine whose.
        singles: list[Launch] = [(job,) for launch in failed if len(launch) > 1 for job in launch]
        crowded: list[Launch] = [launch for launch in failed if len(launch) == 1]
        crowded += self._attempt_all(f"{title}, one batch at a time", singles)
        self._attempt_all(f"{title}, once more and alone", crowded, last=True)

    def trouble(self, job: Job) -> str:
        """How a job that has been played went wrong."""
        result = self.results[job.key]
        log = "".join(f"\n  | {line}" for line in self.store.log_end(job.key))
        return f"{result.status}: {result.detail}" + (f". Its log ends:{log}" if log else "")

    def finding(self, job: Job) -> Finding:
        """How a job that has been played ended."""
        result = self.results[job.key]
        if result.status is not Status.OK:
            return Finding(Verdict.FAIL, "run", self.trouble(job))
        verdict = Verdict.NOTE if result.detail else Verdict.OK
        return Finding(verdict, "run", result.detail or "ended well")

    def _reuse(self, job: Job) -> bool:
        if job.key in self.played:
            return True
        record = self.store.load(job.key)
        if record is None or job.player.entry.name in self.rerun:
            return False
        result = Result.from_record(record)
        if not result.holds_for(job) or (result.status is not Status.OK and "failed" in self.rerun):
            return False
        if lacking := job.amendments(result, self.store.folder(job.key)):
            self.store.amend(job.key, lacking)
            result = Result.from_record(record | lacking)
        self.results[job.key] = result
        return True

    def _attempt_all(self, title: str, launches: list[Launch], last: bool = False) -> list[Launch]:
        """Returns the launches that have to be tried again."""
        if not launches:
            return []
        self.reporter.begin(title, launches)
        try:
            settled = self.slots.map(partial(self._attempt, last=last), launches, alone=last)
        finally:
            self.reporter.end()
        return [launch for launch, done in zip(launches, settled, strict=True) if not done]

    def _attempt(self, launch: Launch, slot: Slot, cancelled: threading.Event, last: bool) -> bool:
        """Whether the launch is settled. A full disk is the host's fault, or a neighbour's."""
        entry, hogs = launch[0].player.entry, len(self._hogs)
        # Two launches with the same fixed path would read each other's files.
        shares_tmp = entry.traits.fixed_paths and not self.runtime.isolated
        try:
            with self._host_tmp if shares_tmp else nullcontext():
                return self._launch(launch, slot, cancelled, last or not self.second_chances)
        except OSError as error:
            if error.errno not in FULL_DISK_ERRORS:
                raise
        if not last and self.slots.width > 1:
            cancelled.wait(4 * POLL_SECONDS)
            if len(self._hogs) > hogs:
                return False
        allowance = launch[0].conditions.allowances.disk_gb
        raise CaadError(
            f"The disk that holds {self.store.root} ran full while {entry.name} played. Free some "
            f"and run again. Each entry may write {allowance:g} GB; disk_gb in [limits] sets that."
        )

    def _launch(self, launch: Launch, slot: Slot, cancelled: threading.Event, last: bool) -> bool:
        first, hogs = launch[0], len(self._hogs)
        with self.store.scratch() as workspace, self.store.scratch() as kept:
            output = workspace / first.OUTPUT
            command = staging.stage(launch, workspace, self.runtime, slot)

            free: list[int] = []

            def tick() -> None:
                free.append(shutil.disk_usage(workspace).free)
                self.reporter.advance(launch, first.written(launch, output))

            outcome = run(self.runtime, command, cancelled, tick)
            hogged = outcome.status in HOGGING
            if hogged:
                self._hogs.append(launch)
            if outcome.void:
                remove_tree(workspace)
            if hogged:  # Again, for the launches that started while its files were still there.
                self._hogs.append(launch)

            folders = [kept / job.key for job in launch]
            for folder in folders:
                folder.mkdir()
                (folder / "log.txt").write_text(outcome.log, encoding="utf-8")
            results = first.judge(launch, outcome, output, folders)
            failed = any(result.status is not Status.OK for result in results)
            starved = failed and not hogged and len(self._hogs) > hogs and not last
            if not starved:
                _check_host(first, outcome, min(free) if failed and not hogged else None)
            self.reporter.finish(launch, results)

            crowded_out = outcome.status in CROWDED_OUT and not last
            if starved or crowded_out or (failed and len(launch) > 1):
                return False
            for job, result, folder in zip(launch, results, folders, strict=True):
                self.store.save(job.key, result.to_record(), folder)
                self.results[job.key] = result
                self.played.add(job.key)
        return True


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
