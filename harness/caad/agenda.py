"""Which launch of a programme comes next."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence

from caad.job import Job, Result
from caad.launches import Launch, Packer, effort, longest_first, plan_launches, shares
from caad.programme import Programme


class Agenda:
    """`stored` says whether a job need not run, and then `results` has it.

    `jobs` and `effort` are those of all that runs, as far as is known. `lonely` are the launches
    that wait to have the machine to themselves.
    """

    def __init__(
        self, programme: Programme, stored: Callable[[Job], bool], results: Mapping[str, Result]
    ) -> None:
        self._sequel, self._stored, self._results = programme.sequel, stored, results
        self.jobs, self.effort = 0, 0.0
        self.lonely: deque[Launch] = deque()
        self._taken: set[str] = set()
        self._packer = Packer()
        self._unpacked = deque(sorted(programme.leads, key=lambda job: -job.player.effort))
        self._held: dict[Job, list[Job]] = {}

        self._count(programme.leads, programme.others)
        leads = self._lacking(programme.leads)
        self._waiting: dict[str, list[Job]] = {job.key: [] for job in leads}
        ready = self._packer.add(self._lacking(programme.others))
        stand_ins: list[Job] = []
        for job in programme.leads:
            if job.key in self._waiting:
                self._waiting[job.key].append(job)
                stand_ins += self._sequel(job, None)
            else:
                ready += self._follow(job)
        self._count(stand_ins)
        ready += self._pack()
        first = plan_launches(leads)
        self._queue = deque([*first, *longest_first(ready)])
        self._leads = set(leads)
        self._crowds = len(first), max(1, len(ready) + len(plan_launches(stand_ins)))

    def __bool__(self) -> bool:
        return bool(self._queue or self.lonely)

    def take(self, alone: bool) -> Launch | None:
        queue = self.lonely if alone else self._queue
        return queue.popleft() if queue else None

    def crowd(self, launch: Launch) -> int:
        """How many launches of its kind there are: leads, or the rest."""
        return self._crowds[launch[0] not in self._leads]

    def settled(self, launch: Launch) -> None:
        """What plays on its output goes first, while that is still in the machine's memory."""
        ready = []
        for lead in (lead for job in launch for lead in self._waiting.pop(job.key, ())):
            self._count(self._sequel(lead, None), sign=-1)
            ready += self._follow(lead)
        self._queue.extendleft(reversed(longest_first(ready + self._pack())))

    def retry(self, launch: Launch) -> None:
        """A shared launch does not show which job was at fault, nor a crowded machine whose."""
        self._count(launch)
        if len(launch) == 1:
            self.lonely.append(launch)
        else:
            self._queue.extend((job,) for job in launch)
            self._crowds = self._crowds[0] + len(launch), self._crowds[1] + len(launch)

    def _follow(self, lead: Job) -> list[Launch]:
        jobs = self._sequel(lead, self._results[lead.key])
        self._count(jobs)
        self._held[lead] = [job for job in jobs if shares(job)]
        return [(job,) for job in self._lacking(job for job in jobs if not shares(job))]

    def _pack(self) -> list[Launch]:
        """In a fixed order, so that what shares a launch does not depend on what ended first."""
        full = []
        while self._unpacked and self._unpacked[0] in self._held:
            full += self._packer.add(self._lacking(self._held.pop(self._unpacked.popleft())))
        return full if self._unpacked else full + self._packer.rest()

    def _lacking(self, jobs: Iterable[Job]) -> list[Job]:
        """Those that have to run. The others leave the count."""
        lacking = []
        for job in jobs:
            if job.key in self._taken or self._stored(job):
                self._count([job], sign=-1)
            else:
                self._taken.add(job.key)
                lacking.append(job)
        return lacking

    def _count(self, *groups: Sequence[Job], sign: int = 1) -> None:
        self.jobs += sign * sum(map(len, groups))
        self.effort += sign * sum(map(effort, groups))
