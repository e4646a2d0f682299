"""From finished jobs to answers: who said what about which image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caad import scores
from caad.contest import Contest
from caad.data.labels import NO_ANSWER
from caad.evasion.plan import Game, Round
from caad.job import Job
from caad.track import Track


@dataclass(frozen=True, eq=False, kw_only=True)
class EvasionContest(Contest):
    epsilons: Sequence[int]
    rounds: Sequence[Round]
    games: Sequence[Game]

    def planned(self) -> Iterator[Job]:
        yield from (round_.job for round_ in self.rounds)
        yield from (game.job for game in self.games)

    @property
    def missing(self) -> scores.Counts:
        return self.answers.missing

    @cached_property
    def answers(self) -> scores.Answers:
        examples = self.dataset.examples
        shape = len(self.attacks), len(self.defenses), len(self.epsilons), len(examples)
        adversarial = np.full(shape, NO_ANSWER, np.int32)
        clean = np.full((len(self.defenses), len(examples)), NO_ANSWER, np.int32)
        place = {p: i for side in (self.attacks, self.defenses) for i, p in enumerate(side)}
        columns = {shard: np.array(shard.indices) for shard in {g.shard for g in self.games}}
        for game in self.games:
            row = clean[place[game.job.player]]
            if game.round:
                attack = game.round.job
                level = self.epsilons.index(attack.epsilon)
                row = adversarial[place[attack.player], place[game.job.player], level]
            row[columns[game.shard]] = game.answers(self.results)
        labels = np.array([example.label for example in examples], np.int32)
        targets = np.array([example.target for example in examples], np.int32)
        return scores.Answers(adversarial, clean, labels, targets)

    @cached_property
    def white_box(self) -> scores.Flags:
        """The pairs that declare a model in common."""
        return self._pairs(lambda one, other: not one.model_marks.isdisjoint(other.model_marks))

    def won(self, attack: int, levels: slice = scores.ALL) -> scores.Flags:
        """The answers that are a success of the attack, (defenses, epsilons, images)."""
        targeted = self.attacks[attack].entry.track is Track.TARGETED
        return self.answers.won(attack, targeted, levels)
