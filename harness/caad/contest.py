"""From finished jobs to answers, and from answers to the leaderboard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from caad import scores, teams
from caad.data.dataset import Dataset
from caad.entry import Barred
from caad.job import NO_ANSWER, Job, Player, Result
from caad.plan import Game, Round
from caad.standing import Standing
from caad.status import Status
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
        for game in self.games:
            row = clean[place[game.job.player]]
            if game.round:
                attack = game.round.job
                level = self.epsilons.index(attack.epsilon)
                row = adversarial[place[attack.player], place[game.job.player], level]
            row[game.shard.indices] = game.answers(self.results)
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
    def standings(self) -> list[Standing]:
        """Track by track, the best first."""
        rivals = np.ones((len(self.attacks), len(self.defenses)), bool)
        for row, attack in zip(rivals, self.attacks, strict=True):
            row[:] = [not teams.same(attack.entry.team, d.entry.team) for d in self.defenses]
        targeted = np.array([a.entry.track is Track.TARGETED for a in self.attacks], bool)
        results = scores.attack_scores(self.answers, targeted, rivals & self.judges)
        results += scores.defense_scores(self.answers, rivals)
        scored = dict(zip((*self.attacks, *self.defenses), results, strict=True))

        standings = []
        for track in Track:
            ours = {p: score for p, score in scored.items() if p.entry.track is track}
            ranked = {player: score for player, score in ours.items() if score}
            ranks = dict(zip(ranked, scores.ranks(list(ranked.values())), strict=True))
            rows = [self._standing(p, score, ranks.get(p)) for p, score in ours.items()]
            rows += [
                Standing(track=track, entry=entry.name, status=Status.INVALID, detail=entry.reason)
                for entry in self.barred
                if entry.track is track
            ]
            standings += sorted(rows, key=lambda row: (row.rank or np.inf, row.entry))
        return standings

    @cached_property
    def _defense_shifts(self) -> list[int | None]:
        return [scores.label_shift(clean, self.answers.labels) for clean in self.answers.clean]

    def _shift(self, player: Player) -> int | None:
        """By how much an entry's labels are off. An attack's show in sound defenses' answers."""
        if player.entry.track is Track.DEFENSE:
            return self._defense_shifts[self.defenses.index(player)]
        if player.entry.track is not Track.TARGETED:
            return None
        strongest = self.answers.adversarial[self.attacks.index(player), :, -1]
        strongest = scores.changed_answers(strongest, self.answers.labels)
        return scores.agreed_shift(
            scores.label_shift(answers, self.answers.targets)
            for answers, shift in zip(strongest, self._defense_shifts, strict=True)
            if shift == 0
        )

    def _standing(self, player: Player, score: scores.Score | None, rank: int | None) -> Standing:
        entry = player.entry
        results = [self.results[key] for key in self.jobs[player]]
        telling = max(results, key=lambda r: (r.status is not Status.OK, bool(r.detail)))
        status, details = telling.status, [telling.detail]
        row = Standing(
            track=entry.track,
            entry=entry.name,
            status=status,
            seconds=round(sum(result.seconds for result in results), 2),
            team=entry.team,
            isolated=self.isolated,
        )
        if entry.track is Track.DEFENSE:
            index = self.defenses.index(player)
            accuracy = np.mean(self.answers.clean[index] == self.answers.labels)
            row = replace(row, clean_accuracy=round(float(accuracy), 6))
            if missing := self.answers.missing[index]:
                details.append(f"{missing} answers missing or invalid")
            if not self.judges[index]:
                details.append("scores no attack")
        else:
            clipped = sum(result.clipped for result in results)
            replaced = sum(result.replaced for result in results)
            row = replace(row, clipped=clipped, replaced=replaced)
            if replaced:
                details.append(f"{replaced} images replaced by the clean ones")
            if clipped:
                excess = max(result.largest_excess for result in results)
                details.append(f"{clipped} images clipped, by up to {excess} levels")
        if shift := self._shift(player):
            details.append(self.dataset.space.explain_shift(shift, entry.track is Track.TARGETED))
            row = replace(row, status=Status.OFF_BY_ONE if status is Status.OK else status)
        if score is None:
            row = replace(row, status=Status.UNSCORED)
            details.append("no opponent counts")
        else:
            row = replace(
                row,
                rank=rank,
                score=score.points,
                rate=round(float(score.rate), 6),
                ci_low=round(score.interval[0], 6),
                ci_high=round(score.interval[1], 6),
                worst_case=round(score.worst_case, 6),
                answers=score.answers,
            )
        return replace(row, detail="; ".join(filter(None, details)))
