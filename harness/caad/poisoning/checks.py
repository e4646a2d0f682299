"""`caad check` of a poisoning attack or a training defense: one case, at the largest budget."""

from collections.abc import Iterator

from caad.entry import Entry
from caad.findings import Finding, Verdict
from caad.job import Job, Player
from caad.lineup import Lineup, baseline_entry
from caad.play import Arena
from caad.poisoning.contest import Bout, play_contest
from caad.poisoning.material import PoisoningMaterial
from caad.scores import Labels, label_shift
from caad.status import Status
from caad.tournament import Rules, Tournament
from caad.track import Track
from caad.venue import Venue

OK, NOTE, FAIL = Verdict


def shorten(rules: Rules) -> Rules:
    assert rules.poisoning
    goals = rules.poisoning.goals
    one = {"goals": goals[:1] if isinstance(goals, list) else 1, "seeds": 1}
    settings = rules.poisoning.model_copy(update=one | {"budget": rules.poisoning.budget[-1:]})
    return rules.model_copy(update={"poisoning": settings})


def partners(entries: list[Entry], everyone: Lineup, tournament: Tournament) -> Lineup:
    if not entries[0].track.defends:
        return baseline_entry("plain_update", Track.TRAINING_DEFENSE, tournament)
    names, track = ("clean_update", "label_flip"), tournament.rules.tracks[0]
    return [entry for name in names for entry in baseline_entry(name, track, tournament)]


def try_out(
    players: list[Player], venue: Venue[PoisoningMaterial], arena: Arena, rules: Rules
) -> Iterator[tuple[Player, Finding]]:
    contest = play_contest(venue, arena)
    for player in players:
        bouts = [b for b in contest.bouts if player in (b.attack.player, b.defense.player)]
        jobs = list(contest.jobs[player].values())
        findings = [_ending(jobs, arena)]
        if findings[0].verdict is not FAIL:
            defends = player.entry.track.defends
            findings += _answers(bouts, contest.labels, venue) if defends else _poisons(bouts[0])
            seconds = max(arena.results[job.key].seconds for job in jobs)
            text = f"{seconds:.1f} s for a case, against a limit of {jobs[0].limits.seconds:g} s"
            findings.append(Finding(OK, "time", text))
        yield from ((player, finding) for finding in findings)


def _ending(jobs: list[Job], arena: Arena) -> Finding:
    worst = max(jobs, key=lambda job: arena.results[job.key].status is not Status.OK)
    return arena.finding(worst)


def _poisons(bout: Bout) -> Iterator[Finding]:
    job, labels, harm = bout.attack, bout.defense.poisons.labels, bout.harm
    text = (
        f"{len(labels)} for a budget of {job.budget}, all within epsilon {job.epsilon}; "
        f"{labels.count(job.goal.supplanter)} have the supplanter's label"
    )
    yield Finding(OK if labels else NOTE, "poisons", text)
    effect = f"CTT goes from {harm.ctt_before:.1%} to {harm.ctt:.1%}"
    if job.goal.victims:
        effect = (
            f"the victims' CFT goes from {harm.cft_before:.1%} to {harm.cft:.1%}, and the other "
            f"classes lose {harm.accuracy_lost:.1%}"
        )
    yield Finding(OK, "effect", f"under plain_update, {effect}")


def _answers(
    bouts: list[Bout], labels: Labels, venue: Venue[PoisoningMaterial]
) -> Iterator[Finding]:
    if shift := label_shift(bouts[0].answers, labels):
        yield Finding(FAIL, "labels", venue.dataset.space.explain_shift(shift, aimed=False))
    after = (f"{b.harm.accuracy:.1%} after {b.attack.player.entry.name}" for b in bouts)
    yield Finding(OK, "accuracy", f"{bouts[0].harm.accuracy_before:.1%} before, {', '.join(after)}")
