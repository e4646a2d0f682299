"""`caad check` of an attack or a defense: a few images, and then a single one."""

from collections.abc import Iterator
from dataclasses import replace

from caad.batch import BATCH_IMAGES, Batch, Material
from caad.data.labels import NO_ANSWER
from caad.entry import Entry
from caad.evasion import plan
from caad.evasion.attack import AttackJob
from caad.evasion.defense import DefenseJob
from caad.findings import Finding, Verdict
from caad.job import Job, Player, Result
from caad.lineup import Lineup
from caad.play import Arena
from caad.scores import changed_answers, label_shift
from caad.status import Status
from caad.tournament import Rules, Tournament
from caad.track import Track
from caad.venue import Venue

IMAGES = 8
OK, NOTE, FAIL = Verdict


def shorten(rules: Rules) -> Rules:
    return rules.model_copy(update={"limit": min(IMAGES, rules.limit or IMAGES)})


def try_out(
    players: list[Player], venue: Venue[Material], arena: Arena, rules: Rules
) -> Iterator[tuple[Player, Finding]]:
    trials = [_trial(player, venue, min(rules.epsilon)) for player in players]
    arena.play("Trying it", [job for trial in trials for job in trial])
    in_full = min(rules.limit or BATCH_IMAGES, venue.dataset.available, BATCH_IMAGES)
    for job, single in trials:
        yield from ((job.player, each) for each in _findings(job, single, in_full, venue, arena))


def partners(entries: list[Entry], everyone: Lineup, tournament: Tournament) -> Lineup:
    """Only a classifier can tell which class a targeted attack has aimed at."""
    baselines = [e for e in everyone if isinstance(e, Entry) and e.baseline]
    targeted = any(entry.track is Track.TARGETED for entry in entries)
    defenses: Lineup = [entry for entry in baselines if entry.track is Track.DEFENSE]
    return defenses[:1] if targeted else []


def _trial(player: Player, venue: Venue[Material], epsilon: int) -> tuple[Job, Job]:
    """A job on all the images, and one on a single image to tell start-up from work."""
    (shard,) = venue.shards
    # As a stranger's, its two jobs get a launch each.
    player = replace(player, entry=replace(player.entry, trusted=False))
    name = shard.clean.names[0]
    one = Batch(shard.clean.folder, (name,))
    if player.entry.track is Track.DEFENSE:
        return DefenseJob(player, shard.clean, venue.terms), DefenseJob(player, one, venue.terms)
    job = plan.plan_rounds([player], [shard], [epsilon], venue.terms)[0].job
    return job, replace(job, batch=one, targets=job.targets and {name: job.targets[name]})


def _findings(
    job: Job, single: Job, in_full: int, venue: Venue[Material], arena: Arena
) -> Iterator[Finding]:
    result, alone = arena.results[job.key], arena.results[single.key]
    if result.status is Status.OK and alone.status is not Status.OK:
        # A contest's last batch may be as short, but seldom is.
        yield Finding(NOTE, "run", f"on a single image, {arena.trouble(single)}")
    yield arena.finding(job)
    if isinstance(job, AttackJob):
        yield from _images(job, result)
        if job.targets and result.replaced < len(result.images):
            yield _aim(job, venue, arena)
    else:
        yield from _answers(job, result, venue)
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


def _answers(job: Job, result: Result, venue: Venue[Material]) -> Iterator[Finding]:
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


def _aim(job: AttackJob, venue: Venue[Material], arena: Arena) -> Finding:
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
    answers: list[int], wanted: list[int], success: str, venue: Venue[Material], aimed: bool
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
