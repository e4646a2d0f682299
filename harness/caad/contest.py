"""From finished jobs to answers: who said what, and whose word counts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caad import scores, teams
from caad.data.dataset import Dataset
from caad.entry import Barred
from caad.job import NO_ANSWER, Job, Player, Result
from caad.plan import Game, Round
from caad.track import Track


@dataclass(frozen=True, eq=False)
class Contest:
    """A tournament whose jobs are all done. `panel` is the tournament's `judges`, if it has any."""

    dataset: Dataset
    epsilons: Sequence[int]
    attacks: Sequence[Player]
    defenses: Sequence[Player]
    barred: Sequence[Barred]
    rounds: Sequence[Round]
    games: Sequence[Game]
    results: Mapping[str, Result]
    panel: Sequence[str] | None
    isolated: bool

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
    def jobs(self) -> dict[Player, dict[str, Job]]:
        """Each player's distinct jobs, by key."""
        jobs: dict[Player, dict[str, Job]] = {p: {} for p in (*self.attacks, *self.defenses)}
        for job in [round_.job for round_ in self.rounds] + [game.job for game in self.games]:
            jobs[job.player][job.key] = job
        return jobs

    @cached_property
    def judges(self) -> scores.Flags:
        """The defenses whose answers score attacks."""
        if self.panel is None:
            return np.asarray(self.answers.missing == 0)
        return np.array([defense.entry.name in self.panel for defense in self.defenses], bool)

    @cached_property
    def rivals(self) -> scores.Flags:
        """The pairs that are not of one team, (attacks, defenses). They score the defense."""
        return self._pairs(lambda one, other: not teams.same(one.entry.team, other.entry.team))

    @cached_property
    def judged(self) -> scores.Flags:
        """The pairs that score the attack."""
        return self.rivals & self.judges

    @cached_property
    def white_box(self) -> scores.Flags:
        """The pairs that declare a model in common."""
        return self._pairs(lambda one, other: not one.model_marks.isdisjoint(other.model_marks))

    def won(self, attack: int, levels: slice = scores.ALL) -> scores.Flags:
        """The answers that are a success of the attack, (defenses, epsilons, images)."""
        targeted = self.attacks[attack].entry.track is Track.TARGETED
        return self.answers.won(attack, targeted, levels)

    def _pairs(self, test: Callable[[Player, Player], bool]) -> scores.Flags:
        found = [test(attack, defense) for attack in self.attacks for defense in self.defenses]
        return np.array(found, bool).reshape(len(self.attacks), len(self.defenses))
