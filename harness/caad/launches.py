"""Which jobs share a launch."""

from collections.abc import Iterable

from caad.batch import BATCH_IMAGES
from caad.job import Job, Player, image_count

LAUNCH_IMAGES = 4 * BATCH_IMAGES

Launch = tuple[Job, ...]


def plan_launches(jobs: Iterable[Job]) -> list[Launch]:
    launches: list[list[Job]] = []
    filling: dict[Player, list[Job]] = {}
    for job in jobs:
        shares = job.may_share and not job.player.entry.metadata.uses_deadline
        launch = filling.get(job.player, []) if shares else []
        if not launch or image_count([*launch, job]) > LAUNCH_IMAGES:
            launch = filling[job.player] = []
            launches.append(launch)
        launch.append(job)
    # The longest go first, so that no slot is left with one at the end.
    return sorted(map(tuple, launches), key=effort, reverse=True)


def effort(launch: Launch) -> float:
    return launch[0].player.effort * image_count(launch)
