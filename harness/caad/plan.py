"""Which jobs a tournament consists of, and which of them may share a launch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from caad.batch import BATCH_IMAGES, Batch, Shard
from caad.job import Conditions, Job, Player, Result
from caad.scores import Labels
from caad.store import Store
from caad.track import Track

LAUNCH_IMAGES = 4 * BATCH_IMAGES

Launch = tuple[Job, ...]


@dataclass(frozen=True, eq=False)
class Round:
    """One attack on one shard at one epsilon. Every defense then classifies its output."""

    job: Job
    shard: Shard


@dataclass(frozen=True, eq=False)
class Game:
    """One defense on the output of a round or, with no round, on the shard's clean images."""

    job: Job
    shard: Shard
    round: Round | None

    def answers(self, results: Mapping[str, Result]) -> Labels:
        """In the order of the shard's examples."""
        return np.asarray(results[self.job.key].answers, np.int32)[self.job.batch.data_order]


def plan_rounds(
    attacks: Sequence[Player], shards: Sequence[Shard], epsilons: Sequence[int], terms: Conditions
) -> list[Round]:
    def job(attack: Player, shard: Shard, epsilon: int) -> Job:
        targets = shard.targets if attack.entry.track is Track.TARGETED else None
        return Job(attack, shard.clean, terms, epsilon, targets)

    return [Round(job(a, s, e), s) for a in attacks for e in epsilons for s in shards]


def plan_clean_games(
    defenses: Sequence[Player], shards: Sequence[Shard], terms: Conditions
) -> list[Game]:
    return [Game(Job(d, shard.clean, terms), shard, None) for d in defenses for shard in shards]


def plan_games(
    defenses: Sequence[Player], rounds: Sequence[Round], results: Mapping[str, Result], store: Store
) -> list[Game]:
    """A defense's key covers the pixels, not the attack: equal outputs are classified once."""
    games = []
    for round_ in rounds:
        job = round_.job
        names = job.batch.in_data_order(results[job.key].images)
        batch = Batch(store.folder(job.key) / "images", tuple(names))
        games += [Game(Job(d, batch, job.conditions), round_.shard, round_) for d in defenses]
    return games


def plan_launches(jobs: Iterable[Job]) -> list[Launch]:
    """Only a trusted defense takes several batches at once: it would see an image's versions."""
    launches: list[list[Job]] = []
    filling: dict[Player, list[Job]] = {}
    for job in jobs:
        entry = job.player.entry
        shares = entry.trusted and entry.track is Track.DEFENSE and not entry.metadata.uses_deadline
        launch = filling.get(job.player, []) if shares else []
        if not launch or image_count([*launch, job]) > LAUNCH_IMAGES:
            launch = filling[job.player] = []
            launches.append(launch)
        launch.append(job)
    # The longest go first, so that no slot is left with one at the end.
    return sorted(map(tuple, launches), key=effort, reverse=True)


def image_count(jobs: Sequence[Job]) -> int:
    return sum(len(job.batch.names) for job in jobs)


def effort(launch: Launch) -> float:
    return launch[0].player.effort * image_count(launch)
