"""Play a poisoning tournament's jobs, and measure each update."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caad.batch import Batch
from caad.contest import Contest
from caad.errors import CaadError
from caad.evasion.plan import plan_clean_games
from caad.job import Job, Player, Result
from caad.play import Arena
from caad.poisoning import measures
from caad.poisoning.attack import PoisonJob
from caad.poisoning.defense import UpdateJob
from caad.poisoning.material import PoisoningMaterial, Samples
from caad.programme import Programme
from caad.scores import Counts, Labels
from caad.standing import Harm
from caad.venue import Venue


@dataclass(frozen=True, eq=False)
class Bout:
    """One defense's update with one attack's poisons, and what came of it."""

    attack: PoisonJob
    defense: UpdateJob
    answers: Labels
    harm: Harm

    @property
    def score(self) -> float:
        """The attack's. The defense's is the accuracy."""
        return measures.attack_score(self.harm)


@dataclass(frozen=True, eq=False, kw_only=True)
class PoisoningContest(Contest):
    """`labels` are the test images', and `before` the model's answers without any update."""

    material: PoisoningMaterial
    labels: Labels
    before: Labels
    poisonings: Sequence[PoisonJob]
    bouts: Sequence[Bout]

    def planned(self) -> Iterator[Job]:
        yield from self.poisonings
        yield from (bout.defense for bout in self.bouts)

    @cached_property
    def by_pair(self) -> dict[tuple[Player, Player], list[Bout]]:
        """Each list goes budget by budget, and within that case by case."""
        pairs: dict[tuple[Player, Player], list[Bout]] = {}
        for bout in self.bouts:
            pairs.setdefault((bout.attack.player, bout.defense.player), []).append(bout)
        return pairs

    @cached_property
    def missing(self) -> Counts:
        counts = dict.fromkeys(self.defenses, 0)
        for bout in self.bouts:
            counts[bout.defense.player] += int((bout.answers < 0).sum())
        return np.array([*counts.values()], np.int64)


def programme(venue: Venue[PoisoningMaterial]) -> Programme:
    def sequel(job: Job, result: Result | None) -> list[UpdateJob]:
        assert isinstance(job, PoisonJob)
        return _updates(venue, job, result)

    before = [game.job for game in plan_clean_games(venue.officials, venue.shards, venue.terms)]
    return Programme("Poisoning attacks and training defenses", _poisonings(venue), before, sequel)


def _poisonings(venue: Venue[PoisoningMaterial]) -> list[PoisonJob]:
    material, (epsilon,) = venue.material, venue.rules.epsilon
    settings, pool = material.settings, material.pool
    return [
        PoisonJob(
            attack, pool.batch, venue.terms,
            epsilon=epsilon, pool=pool, case=case, budget=budget, settings=settings,
        )
        for attack in venue.attacks for budget in settings.budget for case in material.cases
    ]  # fmt: skip


def _updates(
    venue: Venue[PoisoningMaterial], job: PoisonJob, made: Result | None
) -> list[UpdateJob]:
    names, labels = (made.images, made.answers.tolist()) if made else ([], [])
    poisons = Samples(Batch(venue.store.folder(job.key) / "images", tuple(names)), labels)
    return [
        UpdateJob(
            defense, venue.shards[0].clean, venue.terms,
            poisons=poisons, case=job.case, budget=job.budget, settings=job.settings,
        )
        for defense in venue.defenses
    ]  # fmt: skip


def play_contest(venue: Venue[PoisoningMaterial], arena: Arena) -> PoisoningContest:
    material, (shard,), poisonings = venue.material, venue.shards, _poisonings(venue)
    before = _answers_before(venue, arena)
    labels = np.array([example.label for example in venue.dataset.examples], np.int32)
    arena.perform(programme(venue))
    updates = [
        (job, update)
        for job in poisonings
        for update in _updates(venue, job, arena.results[job.key])
    ]

    bouts = []
    for job, update in updates:
        after = arena.results[update.key].answers_to(shard.clean)
        bouts.append(Bout(job, update, after, measures.harm(before, after, labels, job.goal)))
    return PoisoningContest(
        **venue.field, results=arena.results, material=material, labels=labels, before=before,
        poisonings=poisonings, bouts=bouts,
    )  # fmt: skip


def _answers_before(venue: Venue[PoisoningMaterial], arena: Arena) -> Labels:
    (game,) = plan_clean_games(venue.officials, venue.shards, venue.terms)
    arena.play("The model before any update", [game.job])
    answers = game.answers(arena.results)
    if (answers < 0).any():
        raise CaadError(
            f"The model could not classify the test images: {arena.trouble(game.job)}\n"
            "Raise that limit, or add --rerun failed."
        )
    return answers
