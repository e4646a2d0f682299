"""From how a launch ended and what it wrote, to the result of each of its jobs."""

import shlex
from array import array
from dataclasses import replace
from pathlib import Path

from caad import images, inspection
from caad.data.labels import stem_of
from caad.errors import CaadError
from caad.job import NO_ANSWER, Job, Result
from caad.plan import Launch, image_count
from caad.runtimes.supervision import Outcome
from caad.status import Status

NOISY_LOG_BYTES = 1 << 20

Fault = tuple[Status, str]


def judge_attack(job: Job, outcome: Outcome, output: Path, folder: Path) -> Result:
    """The images that count are written to `folder`."""
    assert job.epsilon is not None
    clipping = inspection.clip_outputs(job.batch, output, job.epsilon, folder)
    faults: list[Fault] = []
    if clipping.faults:
        faults.append((Status.MISSING_IMAGES, f"an output image {' or '.join(clipping.faults)}"))
    if clipping.repeated:
        faults.append((Status.EXTRA_IMAGES, "wrote an image twice, and one counts"))
    if clipping.unknown:
        faults.append((Status.EXTRA_IMAGES, "wrote images under names that no input has"))
    return replace(
        _with_sizes(_result(job, outcome, faults), clipping.changes),
        images=clipping.names,
        replaced=clipping.faults.total(),
        clipped=len(clipping.excesses),
        largest_excess=max(clipping.excesses, default=0),
    )


def measure_stored(job: Job, result: Result, folder: Path) -> Result:
    """An attack's result that was stored without its sizes. `folder` has its images."""
    files = zip(result.images, job.batch.sorted_names, strict=True)
    pairs = ((folder / theirs, job.batch.folder / clean) for theirs, clean in files)
    try:
        return _with_sizes(result, [images.change(*map(images.decode, pair)) for pair in pairs])
    except images.BadImage as error:
        name = shlex.quote(job.player.entry.name)
        raise CaadError(f"An image in {folder} {error}. Add --rerun {name}.") from None


def _with_sizes(result: Result, changes: list[tuple[int, float]]) -> Result:
    largest, typical = zip(*changes, strict=True)
    return replace(result, linf=max(largest), rms=sum(typical) / len(typical))


def judge_defense(launch: Launch, outcome: Outcome, output: Path) -> list[Result]:
    space = launch[0].conditions.space
    stems = {stem_of(name) for job in launch for name in job.batch.names}
    sheet = inspection.read_answers(output, stems, space)
    results = []
    for job in launch:
        answers = [sheet.labels.get(stem_of(name), NO_ANSWER) for name in job.batch.sorted_names]
        faults = [(Status.EXTRA_ANSWERS, fault) for fault in sheet.faults]
        if NO_ANSWER in answers:
            form = f"name.png,label with a label from {space.first_label} to {space.last_label}"
            faults.insert(0, (Status.MISSING_ANSWERS, f"each image needs one row {form}"))
        seconds = outcome.seconds * len(answers) / image_count(launch)
        result = replace(_result(job, outcome, faults), shared_launch=len(launch) > 1)
        results.append(replace(result, seconds=seconds, answers=array("i", answers)))
    return results


def _result(job: Job, outcome: Outcome, faults: list[Fault]) -> Result:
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
    return Result(status, "; ".join(details), outcome.seconds, job.limits)
