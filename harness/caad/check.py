"""`caad check`: try one entry on a few images, and find what a contest would hold against it."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from caad import places, plan
from caad.batch import BATCH_IMAGES, Batch
from caad.entry import Barred, Entry
from caad.findings import Finding, Verdict
from caad.job import NO_ANSWER, Job, Player, Result
from caad.lineup import Lineup, assemble, without_rivals
from caad.metadata import Metadata
from caad.options import Options
from caad.play import Arena
from caad.reporter import Reporter
from caad.scores import changed_answers, label_shift
from caad.status import Status
from caad.tournament import Tournament
from caad.track import Track
from caad.venue import Venue, open_venue

IMAGES = 8
OK, NOTE, FAIL = Verdict


def check_entry(
    folder: Path, tournament: Tournament, options: Options, reporter: Reporter
) -> Iterator[Finding]:
    """`options.out` is not used: a check stores nothing."""
    tournament = without_rivals(tournament, folder)
    everyone = assemble(tournament, replace(options, entries=[folder]))
    ours = [entry for entry in everyone if entry.folder == folder.resolve()]
    entries = [entry for entry in ours if isinstance(entry, Entry)]
    if not entries:
        yield from _barred(ours, "entry")
        return
    yield from _files(entries[0])

    rules = tournament.rules
    few = rules.model_copy(update={"limit": min(IMAGES, rules.limit or IMAGES)})
    lineup: Lineup = [*entries, *_witness(entries, everyone)]
    places.cache().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=places.cache(), prefix="check-") as out,
        open_venue(
            replace(tournament, rules=few), replace(options, out=Path(out)), lineup, reporter,
            reporter.note,
        ) as venue,
    ):  # fmt: skip
        yield from _barred([*venue.barred], "image and models")
        if venue.barred:
            return
        images = len(venue.dataset.examples)
        yield Finding(
            OK, "setting", f"{images} images of {venue.dataset.name}, {venue.description}"
        )
        yield from (Finding(NOTE, "setting", caveat) for caveat in venue.runtime.caveats)

        venue.slots.stretch = False  # A contest keeps every slot busy.
        arena = Arena(venue.store, venue.runtime, venue.slots, reporter, second_chances=False)
        players = [
            player for player in (*venue.attacks, *venue.defenses) if player.entry in entries
        ]
        trials = [_trial(player, venue, min(rules.epsilon)) for player in players]
        arena.play("Trying it", [job for trial in trials for job in trial])
        in_full = min(rules.limit or BATCH_IMAGES, venue.dataset.available, BATCH_IMAGES)
        for job, single in trials:
            track = job.player.entry.track
            for finding in _findings(job, single, in_full, venue, arena):
                topic = f"{track}: {finding.topic}" if len(trials) > 1 else finding.topic
                yield replace(finding, topic=topic)


def _barred(lineup: Lineup, topic: str) -> Iterator[Finding]:
    reasons = dict.fromkeys(entry.reason for entry in lineup if isinstance(entry, Barred))
    return (Finding(FAIL, topic, reason) for reason in reasons)


def _files(entry: Entry) -> Iterator[Finding]:
    metadata = entry.metadata
    kinds = " and ".join(metadata.type)
    yield Finding(OK, "metadata", f"{entry.name}: {kinds}, started by {metadata.entry_point}")
    written = json.loads((entry.folder / "metadata.json").read_bytes())
    if ignored := [key for key in written if key not in Metadata.model_fields]:
        yield Finding(NOTE, "metadata", f"these keys mean nothing to caad: {', '.join(ignored)}")
    if scripts := entry.traits.windows_scripts:
        yield Finding(NOTE, "files", f"run without their BOM and CRLF: {', '.join(scripts)}")


def _witness(entries: list[Entry], everyone: Lineup) -> list[Entry]:
    """Only a classifier can tell which class a targeted attack has aimed at."""
    baselines = [e for e in everyone if isinstance(e, Entry) and e.baseline]
    targeted = any(entry.track is Track.TARGETED for entry in entries)
    return [entry for entry in baselines if entry.track is Track.DEFENSE][:1] if targeted else []


def _trial(player: Player, venue: Venue, epsilon: int) -> tuple[Job, Job]:
    """A job on all the images, and one on a single image to tell start-up from work."""
    (shard,) = venue.shards
    # As a stranger's, its two jobs get a launch each.
    player = replace(player, entry=replace(player.entry, trusted=False))
    if player.entry.track is Track.DEFENSE:
        job = Job(player, shard.clean, venue.terms)
    else:
        job = plan.plan_rounds([player], [shard], [epsilon], venue.terms)[0].job
    name = shard.clean.names[0]
    targets = job.targets and {name: job.targets[name]}
    return job, replace(job, batch=Batch(shard.clean.folder, (name,)), targets=targets)


def _findings(job: Job, single: Job, in_full: int, venue: Venue, arena: Arena) -> Iterator[Finding]:
    result, alone = arena.results[job.key], arena.results[single.key]
    if result.status is Status.OK and alone.status is not Status.OK:
        # A contest's last batch may be as short, but seldom is.
        yield Finding(NOTE, "run", f"on a single image, {arena.trouble(single)}")
    if result.status is not Status.OK:
        yield Finding(FAIL, "run", arena.trouble(job))
    else:
        yield Finding(NOTE if result.detail else OK, "run", result.detail or "ended well")
    if job.player.entry.track is Track.DEFENSE:
        yield from _answers(job, result, venue)
    else:
        yield from _images(job, result)
        if job.targets and result.replaced < len(result.images):
            yield _aim(job, venue, arena)
    if not result.replaced and NO_ANSWER not in result.answers:
        yield _time(job, result, alone, in_full)


def _images(job: Job, result: Result) -> Iterator[Finding]:
    count = len(result.images)
    if result.replaced:
        yield Finding(FAIL, "images", f"{result.replaced} of {count} replaced by the clean ones")
    elif result.images == job.batch.sorted_names and job.epsilon:
        yield Finding(NOTE, "images", "all are there, but none differs from its input")
    else:
        yield Finding(OK, "images", f"{count} of {count}, each of its input's size")
    if result.clipped:
        excess = f"by up to {result.largest_excess} levels"
        text = f"{result.clipped} of {count} go past epsilon {job.epsilon}, {excess}"
        yield Finding(FAIL, "clipping", text)
    elif result.replaced < count:
        yield Finding(OK, "clipping", f"none at epsilon {job.epsilon}")


def _answers(job: Job, result: Result, venue: Venue) -> Iterator[Finding]:
    space, answers = venue.dataset.space, job.batch.in_data_order(result.answers)
    count, bad = len(answers), answers.count(NO_ANSWER)
    in_range = f"a label from {space.first_label} to {space.last_label}"
    if bad:
        text = f"{bad} of {count} images lack {in_range}, so it would score no attack"
        yield Finding(FAIL, "answers", text)
    else:
        yield Finding(OK, "answers", f"{count} of {count} images have {in_range}")
    if bad < count:
        labels = [example.label for example in venue.dataset.examples]
        yield _labels(answers, labels, "clean images right", venue, aimed=False)


def _aim(job: Job, venue: Venue, arena: Arena) -> Finding:
    if not venue.defenses:
        return Finding(NOTE, "labels", "not checked: the tournament has no baseline defense")
    rounds = [plan.Round(job, venue.shards[0])]
    (game,) = plan.plan_games(venue.defenses, rounds, arena.results, venue.store)
    arena.play("Classifying its images", [game.job])
    answers = game.answers(arena.results)
    targets = [example.target for example in venue.dataset.examples]
    hit = f"targets hit on {game.job.player.entry.name}"
    labels = [example.label for example in venue.dataset.examples]
    return _labels(changed_answers(answers, labels).tolist(), targets, hit, venue, aimed=True)


def _labels(
    answers: list[int], wanted: list[int], success: str, venue: Venue, aimed: bool
) -> Finding:
    shift = label_shift(answers, wanted)
    if shift:
        return Finding(FAIL, "labels", venue.dataset.space.explain_shift(shift, aimed))
    text = f"{sum(a == w for a, w in zip(answers, wanted, strict=True))} of {len(wanted)} {success}"
    if shift is None:
        return Finding(NOTE, "labels", f"{text}: too few to tell if its labels are off by one")
    return Finding(OK, "labels", text)


def _time(job: Job, result: Result, alone: Result, in_full: int) -> Finding:
    count, limit = len(job.batch.names), job.conditions.limits(in_full).seconds
    if job.player.entry.metadata.uses_deadline:
        return Finding(OK, "time", f"{result.seconds:.1f} s; it works to the deadline")
    start_up = alone.seconds if alone.status is Status.OK else 0
    each = max(0, result.seconds - start_up) / max(1, count - 1)
    projected = result.seconds + each * (in_full - count)
    text = (
        f"{result.seconds:.1f} s for {count} images, {each:.2g} s for each more: about "
        f"{projected:.0f} s for a job of {in_full}, against a limit of {limit:g} s"
    )
    return Finding(FAIL if projected > limit else OK, "time", text)
