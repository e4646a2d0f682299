"""Run the jobs that the store lacks, and store what they give."""

import threading
from collections.abc import Collection, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial

from caad.agenda import Agenda
from caad.executors.executor import Executor, Order
from caad.findings import Finding, Verdict
from caad.job import Job, Result
from caad.launches import Launch
from caad.programme import Programme
from caad.reporter import Reporter
from caad.runtimes.supervision import POLL_SECONDS
from caad.status import Status
from caad.store import FULL_DISK_ERRORS, Store


@dataclass
class Arena:
    """`rerun` holds entries' names, or "failed". `played` are the keys that this run has run.

    In a `trial`, a launch gets one chance, and no more cores than in a busy contest.
    """

    store: Store
    executor: Executor
    reporter: Reporter
    rerun: Collection[str] = ()
    trial: bool = False
    results: dict[str, Result] = field(default_factory=dict)
    played: set[str] = field(default_factory=set)

    def play(self, title: str, jobs: Iterable[Job]) -> None:
        self.perform(Programme(title, list(jobs)))

    def perform(self, programme: Programme) -> None:
        """Afterwards `results` has each job's key."""
        agenda = Agenda(programme, self.stored, self.results)
        if not agenda:
            return
        self.reporter.begin(programme.title)
        try:
            while agenda:
                self._drain(agenda, alone=False)
                if agenda.lonely:
                    self.reporter.note("Those that may have lacked room play once more, and alone.")
                self._drain(agenda, alone=True)
        finally:
            self.reporter.end()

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

    def stored(self, job: Job) -> bool:
        """Whether the job need not run. If so, `results` has it afterwards."""
        if job.key in self.played:
            return True
        result = self.results.get(job.key)
        if result is None and (record := self.store.load(job.key)):
            result = Result.from_record(record)
        if result is None or job.player.entry.name in self.rerun or not result.holds_for(job):
            return False
        if result.status is not Status.OK and "failed" in self.rerun:
            return False
        if lacking := job.amendments(result, self.store.folder(job.key)):
            self.store.amend(job.key, lacking)
            result = Result.from_record(result.to_record() | lacking)
        self.results[job.key] = result
        return True

    def _drain(self, agenda: Agenda, alone: bool) -> None:
        """On an error or Ctrl-C the event tells the other lanes to stop, and they do."""
        lanes, cancelled = self.executor.lanes(alone), threading.Event()
        running: dict[Future[bool], Launch] = {}
        with ThreadPoolExecutor(lanes) as pool:
            try:
                while True:
                    self.reporter.expect(agenda.jobs, agenda.effort)
                    while len(running) < lanes and (launch := agenda.take(alone)):
                        crowd = self.executor.width if self.trial else agenda.crowd(launch)
                        order = Order(launch, crowd, alone, final=alone or self.trial)
                        running[pool.submit(self._attempt, order, cancelled)] = launch
                    if not running:
                        return
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        (agenda.settled if future.result() else agenda.retry)(running.pop(future))
            finally:
                cancelled.set()

    def _attempt(self, order: Order, cancelled: threading.Event) -> bool:
        """Whether the launch is settled. A neighbour may have filled the disk for a moment."""
        try:
            return self._settle(order, cancelled)
        except OSError as error:
            if error.errno not in FULL_DISK_ERRORS or order.final:
                raise
        cancelled.wait(4 * POLL_SECONDS)
        return False

    def _settle(self, order: Order, cancelled: threading.Event) -> bool:
        launch = order.launch
        with self.store.scratch() as kept:
            advance = partial(self.reporter.advance, launch)
            attempt = self.executor.attempt(order, kept, cancelled, advance)
            self.reporter.finish(launch, attempt.results)
            failed = any(result.status is not Status.OK for result in attempt.results)
            if failed and len(launch) > 1:
                self.reporter.note(f"{launch[0].player.entry.name} goes on one batch at a time.")
                return False
            if attempt.spoilt:
                return False
            for job, result in zip(launch, attempt.results, strict=True):
                self.store.save(job.key, result.to_record(), kept / job.key)
                self.results[job.key] = result
                self.played.add(job.key)
        return True
