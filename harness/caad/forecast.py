"""What a run has yet to do, with the disk and the time that it will take."""

import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from caad.errors import CaadError
from caad.evasion.classifications import MOST_ROWS_UNASKED
from caad.job import Job, Player, image_count
from caad.launches import plan_launches
from caad.options import Options
from caad.play import Arena
from caad.programme import Programme
from caad.results import load, past_runs
from caad.runtimes import usage
from caad.status import Status
from caad.venue import Venue

# A job's folder, log and record take a block each, and an answer has up to six characters.
JOB_BYTES, ANSWER_BYTES = 3 * usage.SMALLEST_FILE, 6
# The report with its charts' library, and a row of all_classification.csv.
REPORT_BYTES, ROW_BYTES = 6 << 20, 64


@dataclass
class Workload:
    """One entry's jobs. `waiting` are those of `to_run` that need an attack's images first.

    Such a job may turn out to be stored, if the attack makes images that another has made.
    """

    stored: list[Job] = field(default_factory=list)
    to_run: list[Job] = field(default_factory=list)
    waiting: int = 0
    bytes_kept: int = 0


@dataclass(frozen=True)
class Forecast:
    """In bytes: `tables` for what is exported, `working` for launches, and `free` on the disk."""

    workloads: dict[Player, Workload]
    tables: int
    working: int
    free: int
    out: Path

    @property
    def kept(self) -> int:
        return self.tables + sum(workload.bytes_kept for workload in self.workloads.values())

    def check_room(self) -> None:
        if self.kept + self.working > self.free:
            raise CaadError(
                f"This run cannot fit on disk. It needs {amount(self.kept + self.working)}, and "
                f"{self.out} has {amount(self.free)} free. Choose another --out, or free some; "
                f"{shlex.join(['caad', 'clean', str(self.out)])} frees what it does not use."
            )


def forecast(programme: Programme, venue: Venue[Any], arena: Arena, options: Options) -> Forecast:
    """Afterwards `arena.results` has all that is stored."""
    first = venue.shards[0].clean
    image_bytes = usage.of_folder(first.folder) / len(first.names)
    players = *venue.attacks, *venue.defenses, *venue.officials
    workloads = {player: Workload() for player in players}
    for job, known in _jobs(programme, arena):
        workload = workloads[job.player]
        if known and arena.stored(job):
            workload.stored.append(job)
            continue
        workload.to_run.append(job)
        workload.waiting += not known
        if not (known and venue.store.load(job.key)):  # Otherwise it takes the place of its like.
            record = JOB_BYTES + ANSWER_BYTES * len(job.batch.names)
            workload.bytes_kept += int(record + image_bytes * job.images_made)

    launches = plan_launches(job for each in workloads.values() for job in each.to_run)
    sizes = sorted((_working_bytes(launch, image_bytes) for launch in launches), reverse=True)
    working = sum(sizes[: venue.executor.workspaces])
    rows = 0 if venue.rules.poisoning else len(venue.defenses) * image_count(programme.leads)
    listed = options.all_classifications or rows <= MOST_ROWS_UNASKED
    tables, free = (
        REPORT_BYTES + listed * rows * ROW_BYTES,
        shutil.disk_usage(venue.store.root).free,
    )
    return Forecast(workloads, tables, working, free, options.out)


def _jobs(programme: Programme, arena: Arena) -> Iterator[tuple[Job, bool]]:
    """Each distinct job, and whether its key is known."""
    seen = set()

    def distinct(jobs: Sequence[Job]) -> Iterator[tuple[Job, bool]]:
        for job in jobs:
            if (job.player, job.key) not in seen:
                seen.add((job.player, job.key))
                yield job, True

    yield from distinct([*programme.leads, *programme.others])
    for lead in programme.leads:
        if arena.stored(lead):
            yield from distinct(programme.sequel(lead, arena.results[lead.key]))
        else:
            yield from ((job, False) for job in programme.sequel(lead, None))


def _working_bytes(launch: Sequence[Job], image_bytes: float) -> int:
    given = sum(len(batch.names) for batch in {job.batch for job in launch})
    made = sum(job.images_made for job in launch)
    return int(launch[0].player.entry.contents.size + image_bytes * (given + made))


def seconds_to_run(ahead: Forecast, arena: Arena, device: str) -> dict[Player, float]:
    """For each entry that has played before: its time per image then, times the images to come."""
    rates = _earlier_rates(ahead.out, device)
    found = {}
    for player, workload in ahead.workloads.items():
        rate = rates.get((player.entry.name, player.entry.track))
        if workload.stored:
            spent = sum(arena.results[job.key].seconds for job in workload.stored)
            rate = spent / sum(job.images for job in workload.stored)
        if rate is not None:
            found[player] = sum(min(rate * j.images, j.limits.seconds) for j in workload.to_run)
    return found


def _earlier_rates(out: Path, device: str) -> dict[tuple[str, str], float]:
    """Seconds per image by name and track, from the last run that each played on this device."""
    rates: dict[tuple[str, str], float] = {}
    for folder in past_runs(out):
        seconds: Counter[tuple[str, str]] = Counter()
        images = seconds.copy()
        with suppress(CaadError, LookupError):
            record = load(folder).record
            for job in record["jobs"] if record["hardware"]["device"] == device else ():
                if job["status"] != Status.CRASHED:
                    seconds[job["entry"], job["track"]] += job["seconds"]
                    images[job["entry"], job["track"]] += job["images"]
        rates |= {entry: seconds[entry] / count for entry, count in images.items()}
    return rates


def amount(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:.1f} MB"
