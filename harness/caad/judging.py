"""From how a launch ended and what was found in its output, to the result of one of its jobs."""

from array import array
from collections.abc import Sequence
from dataclasses import replace

from caad.data.labels import NO_ANSWER, stem_of
from caad.inspection import AnswerSheet
from caad.job import Job, Result, image_count
from caad.runtimes.supervision import Outcome
from caad.status import Status

NOISY_LOG_BYTES = 1 << 20

Fault = tuple[Status, str]


def result_of(job: Job, launch: Sequence[Job], outcome: Outcome, faults: list[Fault]) -> Result:
    """The first fault gives the status. If the entry was cut short, that explains the rest."""
    if outcome.status is Status.LEFTOVERS:
        faults = [*faults, (outcome.status, outcome.detail)]
    elif outcome.status is not Status.OK:
        faults = [(outcome.status, outcome.detail)]
    details = [detail for _, detail in faults]
    if outcome.void:
        details.append("what it wrote does not count")
    if outcome.log_size > NOISY_LOG_BYTES and outcome.status is not Status.LOG:
        details.append(
            f"flooded its log with {outcome.log_size >> 20} MB, of which the end is kept"
        )
    status = faults[0][0] if faults else Status.OK
    seconds = outcome.seconds * job.images / image_count(launch)
    return Result(status, "; ".join(details), seconds, job.limits, shared_launch=len(launch) > 1)


def answered(job: Job, launch: Sequence[Job], outcome: Outcome, sheet: AnswerSheet) -> Result:
    """Of a job that has to classify its batch."""
    answers = [sheet.labels.get(stem_of(name), NO_ANSWER) for name in job.batch.sorted_names]
    faults = [(Status.EXTRA_ANSWERS, fault) for fault in sheet.faults]
    if NO_ANSWER in answers:
        faults.insert(0, (Status.MISSING_ANSWERS, job.conditions.space.row_rule))
    return replace(result_of(job, launch, outcome, faults), answers=array("i", answers))


def with_sizes(result: Result, changes: list[tuple[int, float]]) -> Result:
    """`changes` has `images.change` for each image."""
    largest, typical = zip(*changes, strict=True)
    return replace(result, linf=max(largest), rms=sum(typical) / len(typical))
