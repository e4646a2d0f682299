"""Run the jobs that the store lacks, and store what they give."""

import shutil
import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from caad import inspection, staging
from caad.data.labels import stem_of
from caad.errors import CaadError
from caad.job import NO_ANSWER, Job, Result
from caad.plan import Launch, image_count, plan_launches
from caad.reporter import Reporter
from caad.runtimes.runtime import Outcome, Runtime, Slot, run
from caad.slots import LocalSlots
from caad.status import Status
from caad.store import Store
from caad.track import Track

CROWDED_OUT = (Status.TIMEOUT, Status.MEMORY)
FULL_DISK_BYTES = 1 << 20


@dataclass
class Arena:
    """`rerun` holds entries' names, or "failed". `played` are the keys that this run has run."""

    store: Store
    runtime: Runtime
    slots: LocalSlots
    reporter: Reporter
    rerun: Collection[str] = ()
    results: dict[str, Result] = field(default_factory=dict)
    played: set[str] = field(default_factory=set)

    def play(self, title: str, jobs: Iterable[Job]) -> None:
        """Afterwards `results` has each job's key."""
        lacking = {job.key: job for job in jobs if not self._reuse(job)}
        failed = self._attempt_all(title, plan_launches(lacking.values()))

        # A shared launch does not show which job was at fault, nor a crowded machine whose.
        singles: list[Launch] = [(job,) for launch in failed if len(launch) > 1 for job in launch]
        crowded: list[Launch] = [launch for launch in failed if len(launch) == 1]
        crowded += self._attempt_all(f"{title}, one batch at a time", singles)
        self._attempt_all(f"{title}, once more and alone", crowded, last=True)

    def _reuse(self, job: Job) -> bool:
        if job.key in self.played:
            return True
        record = self.store.load(job.key)
        if record is None or job.player.entry.name in self.rerun:
            return False
        result = Result.from_record(record)
        if not result.holds_for(job) or (result.status is not Status.OK and "failed" in self.rerun):
            return False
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
        defends = launch[0].player.entry.track is Track.DEFENSE
        with self.store.scratch() as workspace, self.store.scratch() as kept:
            output = workspace / (staging.ANSWERS if defends else staging.ATTACK_OUTPUT)
            command = staging.stage(launch, workspace, self.runtime, slot)

            def tick() -> None:
                self.reporter.advance(launch, inspection.count_written(output))

            outcome = run(self.runtime, command, cancelled, tick)
            self._check_host(launch[0], outcome)
            folders = [kept / job.key for job in launch]
            for folder in folders:
                folder.mkdir()
                (folder / "log.txt").write_text(outcome.log, encoding="utf-8")
            if defends:
                results = _judge_defense(launch, outcome, output)
            else:
                results = [_judge_attack(launch[0], outcome, output, folders[0] / "images")]
            self.reporter.finish(launch, results)

            if len(launch) > 1 and any(result.status is not Status.OK for result in results):
                return False
            if outcome.status in CROWDED_OUT and not last:
                return False
            for job, result, folder in zip(launch, results, folders, strict=True):
                self.store.save(job.key, result.to_record(), folder)
                self.results[job.key] = result
                self.played.add(job.key)
        return True

    def _check_host(self, job: Job, outcome: Outcome) -> None:
        """Stop the run if the outcome is not the entry's own doing."""
        player = job.player
        for contents in filter(None, [player.kit, *(model.contents for model in player.models)]):
            contents.check_unchanged()
        if shutil.disk_usage(self.store.root).free < FULL_DISK_BYTES:
            raise CaadError(
                f"The disk that holds {self.store.root} is full. Free some and run again."
            )
        if player.entry.baseline and outcome.status is Status.CRASHED:
            log = "\n".join(outcome.log.strip().splitlines()[-6:])
            raise CaadError(
                f"The baseline {player.entry.name} failed ({outcome.detail}). Check its models and "
                f"parameters in the tournament. Its log ends:\n{log}"
            )


def _judge_attack(job: Job, outcome: Outcome, output: Path, folder: Path) -> Result:
    assert job.epsilon is not None
    clipping = inspection.clip_outputs(job.batch, output, job.epsilon, folder)
    result = Result(
        outcome.status,
        outcome.detail,
        outcome.seconds,
        job.limits,
        images=clipping.names,
        replaced=clipping.faults.total(),
        clipped=len(clipping.excesses),
        largest_excess=max(clipping.excesses, default=0),
    )
    if result.status is Status.OK and clipping.faults:
        detail = f"an output image {' or '.join(clipping.faults)}"
        return replace(result, status=Status.MISSING_IMAGES, detail=detail)
    return result


def _judge_defense(launch: Launch, outcome: Outcome, output: Path) -> list[Result]:
    given = inspection.read_answers(output, launch[0].conditions.space)
    results = []
    for job in launch:
        answers = [given.get(stem_of(name), NO_ANSWER) for name in job.batch.sorted_names]
        seconds = outcome.seconds * len(answers) / image_count(launch)
        result = Result(outcome.status, outcome.detail, seconds, job.limits, answers=answers)
        if result.status is Status.OK and NO_ANSWER in answers:
            last = job.conditions.space.last_label
            detail = f"each image needs one row name.png,label with a whole label up to {last}"
            result = replace(result, status=Status.MISSING_ANSWERS, detail=detail)
        results.append(result)
    return results
