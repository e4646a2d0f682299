"""Which jobs an evasion tournament consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from caad.batch import Batch, Shard
from caad.evasion.attack import AttackJob
from caad.evasion.defense import DefenseJob
from caad.job import Conditions, Player, Result
from caad.scores import Labels
from caad.store import Store
from caad.track import Track


@dataclass(frozen=True, eq=False)
class Round:
    """One attack on one shard at one epsilon. Every defense then classifies its output."""

    job: AttackJob
    shard: Shard


@dataclass(frozen=True, eq=False)
class Game:
    """One defense on the output of a round or, with no round, on the shard's clean images."""

    job: DefenseJob
    shard: Shard
    round: Round | None

    def answers(self, results: Mapping[str, Result]) -> Labels:
        """In the order of the shard's examples."""
        return results[self.job.key].answers_to(self.job.batch)


def plan_rounds(
    attacks: Sequence[Player], shards: Sequence[Shard], epsilons: Sequence[int], terms: Conditions
) -> list[Round]:
    def job(attack: Player, shard: Shard, epsilon: int) -> AttackJob:
        targets = shard.targets if attack.entry.track is Track.TARGETED else None
        return AttackJob(attack, shard.clean, terms, epsilon, targets)

    return [Round(job(a, s, e), s) for a in attacks for e in epsilons for s in shards]


def plan_clean_games(
    defenses: Sequence[Player], shards: Sequence[Shard], terms: Conditions
) -> list[Game]:
    return [
        Game(DefenseJob(d, shard.clean, terms), shard, None) for d in defenses for shard in shards
    ]


def plan_games(
    defenses: Sequence[Player], rounds: Sequence[Round], results: Mapping[str, Result], store: Store
) -> list[Game]:
    """A defense's key covers the pixels, not the attack: equal outputs are classified once."""
    games = []
    for round_ in rounds:
        job = round_.job
        names = job.batch.in_data_order(results[job.key].images)
        batch = Batch(store.folder(job.key) / "images", tuple(names))
        games += [
            Game(DefenseJob(d, batch, job.conditions), round_.shard, round_) for d in defenses
        ]
    return games
