"""Which jobs share a launch."""

from collections.abc import Iterable

from caad.batch import BATCH_IMAGES
from caad.job import Job, Player

LAUNCH_IMAGES = 4 * BATCH_IMAGES

Launch = tuple[Job, ...]


class Packer:
    """Fills launches with jobs, in the order in which they come."""

    def __init__(self) -> None:
        self._filling: dict[Player, tuple[list[Job], int]] = {}

    def add(self, jobs: Iterable[Job]) -> list[Launch]:
        """Returns the launches that have no room for another job like their last."""
        full: list[Launch] = []
        for job in jobs:
            launch, images = self._filling.pop(job.player, ([], 0))
            if launch and (images + job.images > LAUNCH_IMAGES or not shares(job)):
                full.append(tuple(launch))
                launch, images = [], 0
            launch.append(job)
            if shares(job) and images + 2 * job.images <= LAUNCH_IMAGES:
                self._filling[job.player] = launch, images + job.images
            else:
                full.append(tuple(launch))
        return full

    def rest(self) -> list[Launch]:
        filling, self._filling = self._filling, {}
        return [tuple(launch) for launch, _ in filling.values()]


def shares(job: Job) -> bool:
    return job.may_share and not job.player.entry.metadata.uses_deadline


def plan_launches(jobs: Iterable[Job]) -> list[Launch]:
    packer = Packer()
    return longest_first([*packer.add(jobs), *packer.rest()])


def longest_first(launches: Iterable[Launch]) -> list[Launch]:
    """So that no slot is left with a long one at the end."""
    return sorted(launches, key=effort, reverse=True)


def effort(jobs: Iterable[Job]) -> float:
    return sum(job.player.effort * job.images for job in jobs)
