"""`caad audit`: attack one defense with its own weights, and judge the images as a contest would.

An attack is a job of the defense's own entry, which the kit turns against it. The referee clips
what that writes, and an ordinary job of the defense, under another seed, classifies it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from caad import places
from caad.batch import Batch, Material, Shard
from caad.data.labels import NO_ANSWER
from caad.entry import Entry
from caad.errors import CaadError
from caad.evasion import plan
from caad.evasion.attack import AttackJob
from caad.evasion.schedule import gather
from caad.job import Job, Player
from caad.lineup import assemble
from caad.masking import ATTACKS, Audit, Probe
from caad.options import Options
from caad.play import Arena
from caad.preflight import check_entries
from caad.reporter import Reporter
from caad.scores import Flags, label_shift
from caad.status import Status
from caad.tournament import Enrolment, Tournament, validated
from caad.track import Kind, Track
from caad.venue import Venue, check_heads, open_venue

JOB_SECONDS = 24 * 3600  # An attack is no contestant, and takes what its budget needs.
PARAMETER = "caad_audit"
PACKAGE = "pyautoattack"
REPORT = "audit.json"


def only_defense(
    tournament: Tournament, name: str, folder: Path | None, changes: dict[str, Any]
) -> Tournament:
    """With one entry: `folder`, or the tournament's defense or the baseline of that name."""
    enrolled = tournament.rules.defenses
    if folder is None and name not in (*enrolled, *places.BASELINES):
        raise CaadError(
            f"{name} is neither a folder, an archive, a baseline nor a defense of "
            f"{tournament.name} ({', '.join(enrolled)})."
        )
    table = {"entry": str(folder.resolve())} if folder else {}
    for other, enrolment in enrolled.items():
        path = (tournament.folder / places.expanded(enrolment.entry or other)).resolve()
        if path == folder.resolve() if folder else other == name:
            table = enrolment.model_dump() | table
            break
    defenses = {name: validated(Enrolment, table | changes)}
    tables: dict[str, Any] = {kind.table: {} for kind in Kind}
    tables |= {"defenses": defenses, "judges": None, "poisoning": None}
    build = [each for each in tournament.rules.build if each == name]
    return replace(tournament, rules=tournament.rules.model_copy(update=tables | {"build": build}))


def audit_defense(
    tournament: Tournament, options: Options, budget: Mapping[str, int | None], reporter: Reporter
) -> Audit:
    """`tournament` is from `only_defense`. Its epsilons below the largest make the curve."""
    lineup = assemble(tournament, options, dropped=False)
    check_entries(lineup, tournament, options)
    (entry,) = lineup
    if isinstance(entry, Entry) and not entry.traits.uses_kit:
        raise CaadError(
            f"{entry.name} is not built on the kit, so its weights are out of an audit's reach. "
            "Have it call caadkit.entry.run_defense."
        )
    with open_venue(tournament, options, lineup, gather, reporter, reporter.note) as venue:
        for barred in venue.barred:
            raise CaadError(f"{barred.name} cannot be audited: {barred.reason}")
        (defense,) = venue.defenses
        check_heads(defense.models, venue.dataset)
        for caveat in venue.runtime.caveats:
            reporter.note(caveat)
        arena = Arena(venue.store, venue.executor, reporter, rerun=["failed"])
        audit = _Examination(venue, arena, defense, budget).run(tournament.rules.epsilon)
        with venue.store.scratch() as scratch:
            text = json.dumps(audit.as_record(), indent=2) + "\n"
            (scratch / REPORT).write_text(text, encoding="utf-8")
            (scratch / REPORT).replace(options.out / REPORT)
    return audit


@dataclass
class _Examination:
    venue: Venue[Material]
    arena: Arena
    defense: Player
    budget: Mapping[str, int | None]

    def run(self, epsilons: Sequence[int]) -> Audit:
        dataset, epsilon = self.venue.dataset, epsilons[-1]
        clean = self._clean()
        if not clean.any():
            raise CaadError(f"{self.defense.entry.name} gets no clean image right: none to attack.")
        rounds = {name: self._rounds(name, epsilon, clean) for name in ATTACKS}
        # The two long ones first, so that no slot is left with one at the end.
        right = self._play(f"Attacks at epsilon {epsilon}", dict(reversed(rounds.items())))
        worst = np.all(list(right.values()), axis=0)

        # What stands at epsilon stands below it, and what falls there falls above it.
        others = {*(epsilons[:-1] or (epsilon // 4, epsilon // 2)), min(2 * epsilon, 255), 255}
        open_ = {e: worst if e > epsilon else clean & ~worst for e in others - {0, epsilon}}
        points = self._play("The curve", {e: self._rounds("adaptive", e, open_[e]) for e in open_})
        curve, standing = {0: clean}, clean
        for level in sorted({*points, epsilon}):
            still = worst if level == epsilon else points[level] | ~open_[level]
            curve[level] = standing = standing & still
        return Audit(
            defense=self.defense.entry.name,
            dataset=dataset.name,
            setting=self.venue.description,
            epsilon=epsilon,
            probe=self._probe(rounds["fgsm"][0].job),
            ids=[example.id for example in dataset.examples],
            right={"clean": clean} | {name: right[name] for name in ATTACKS},
            curve=curve,
        )

    def _clean(self) -> Flags:
        games = plan.plan_clean_games([self.defense], self.venue.shards, self.venue.terms)
        answers = self._answers("The clean images", {"": games})[""]
        if shift := label_shift(answers, self._labels):
            explanation = self.venue.dataset.space.explain_shift(shift, aimed=False)
            raise CaadError(f"{self.defense.entry.name}: {explanation}. Check --first-label.")
        return np.asarray(answers == self._labels)

    @cached_property
    def _labels(self) -> np.ndarray[Any, Any]:
        return np.array([example.label for example in self.venue.dataset.examples])

    def _rounds(self, attack: str, epsilon: int, chosen: Flags) -> list[plan.Round]:
        entry = self.defense.entry
        asked = {"attack": attack, "epsilon": epsilon, "budget": self.budget}
        params = entry.params | {PARAMETER: asked | {PACKAGE: version(PACKAGE)}}
        entry = replace(entry, name=attack, track=Track.ATTACK, params=params)
        package = places.package_files(PACKAGE, "__init__.py")[0].parent
        player = replace(self.defense, entry=entry, packages=(package,))
        terms, rounds, labels = self.venue.terms, [], self._labels.tolist()
        if not terms.allowances.job_seconds and not entry.metadata.uses_deadline:
            patient = terms.allowances.model_copy(update={"job_seconds": JOB_SECONDS})
            terms = replace(terms, allowances=patient)
        for shard in self.venue.shards:
            pairs = zip(shard.indices, shard.clean.names, strict=True)
            if names := {index: name for index, name in pairs if chosen[index]}:
                truth = {name: labels[index] for index, name in names.items()}
                part = Shard(list(names), Batch(shard.clean.folder, tuple(names.values())), truth)
                rounds.append(
                    plan.Round(AttackJob(player, part.clean, terms, epsilon, truth), part)
                )
        return rounds

    def _play[Key](self, title: str, rounds: Mapping[Key, list[plan.Round]]) -> dict[Key, Flags]:
        """Which images the defense still gets right, of those that each attack was given."""
        self._finish(title, [round_.job for each in rounds.values() for round_ in each])
        games = {
            key: plan.plan_games([self.defense], each, self.arena.results, self.venue.store)
            for key, each in rounds.items()
        }
        answers = self._answers("The defense's answers", games)
        return {key: answers[key] == self._labels for key in rounds}

    def _answers[Key](
        self, title: str, games: Mapping[Key, list[plan.Game]]
    ) -> dict[Key, np.ndarray[Any, Any]]:
        self._finish(title, [game.job for each in games.values() for game in each])
        answers = {key: np.full(len(self._labels), NO_ANSWER) for key in games}
        for key, each in games.items():
            for game in each:
                answers[key][game.shard.indices] = game.answers(self.arena.results)
        return answers

    def _finish(self, title: str, jobs: list[Job]) -> None:
        """An attack that failed would pass for robustness, so any failure ends the audit."""
        self.arena.play(title, jobs)
        for job in jobs:
            if self.arena.results[job.key].status not in (Status.OK, Status.LEFTOVERS):
                name, attacks = self.defense.entry.name, job.player is not self.defense
                what = f"The attack {job.player.entry.name} on {name}" if attacks else name
                hint = "\nAn audit needs a defense that calls caadkit.entry.run_defense." * attacks
                raise CaadError(f"{what} failed, {self.arena.trouble(job)}{hint}")

    def _probe(self, job: Job) -> Probe:
        line = self.venue.store.log(job.key).rpartition(f"\n{PARAMETER} ")[2].partition("\n")[0]
        try:
            return Probe.model_validate_json(line)
        except ValidationError:
            raise CaadError(
                f"{self.defense.entry.name} hides or floods the kit's output, which an audit reads."
            ) from None
