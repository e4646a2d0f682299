"""The leaderboard: each entry's figures, with its time and what went wrong."""

from dataclasses import replace

import numpy as np

from caad import scores
from caad.contest import Contest
from caad.job import Player
from caad.ranking import rank_entries
from caad.standing import NO_JUDGE, Level, Standing
from caad.status import Status
from caad.track import Track


def standings(contest: Contest) -> list[Standing]:
    """Track by track, the best first."""
    overall = rank_entries(contest, scores.ALL)
    by_epsilon = {
        epsilon: rank_entries(contest, slice(e, e + 1)) if len(contest.epsilons) > 1 else overall
        for e, epsilon in enumerate(contest.epsilons)
    }
    shifts = _shifts(contest)
    rows = [
        Standing(track=entry.track, entry=entry.name, status=Status.INVALID, detail=entry.reason)
        for entry in contest.barred
    ]
    for player, figures in overall.items():
        levels = [Level(**vars(at[player]), epsilon=epsilon) for epsilon, at in by_epsilon.items()]
        row = Standing(**vars(figures), status=Status.OK, by_epsilon=levels)
        rows.append(_with_conduct(row, player, contest, shifts.get(player)))
    tracks = list(Track)
    return sorted(rows, key=lambda r: (tracks.index(Track(r.track)), r.rank or np.inf, r.entry))


def _shifts(contest: Contest) -> dict[Player, int | None]:
    """By how much each entry's labels are off. An attack's show in sound defenses' answers."""
    answers = contest.answers
    of_defenses = [scores.label_shift(clean, answers.labels) for clean in answers.clean]
    sound = np.array([shift == 0 for shift in of_defenses], bool)
    shifts = dict(zip(contest.defenses, of_defenses, strict=True))
    for attack, said in zip(contest.attacks, answers.adversarial, strict=True):
        if attack.entry.track is Track.TARGETED:
            strongest = scores.changed_answers(said[sound, -1], answers.labels)
            heard = (scores.label_shift(each, answers.targets) for each in strongest)
            shifts[attack] = scores.agreed_shift(heard)
    return shifts


def _with_conduct(row: Standing, player: Player, contest: Contest, shift: int | None) -> Standing:
    entry, jobs = player.entry, contest.jobs[player]
    results = [contest.results[key] for key in jobs]
    telling = max(results, key=lambda r: (r.status is not Status.OK, bool(r.detail)))
    status, details = telling.status, [telling.detail]
    seconds = sum(result.seconds for result in results)
    if entry.track is Track.DEFENSE:
        index = contest.defenses.index(player)
        right = contest.answers.right_when_clean[index]
        judge = bool(contest.judges[index])
        row = replace(row, clean_accuracy=scores.share(right.sum(), len(right)), judge=judge)
        if missing := contest.answers.missing[index]:
            details.append(f"{missing} answers missing or invalid")
        if not judge:
            details.append(NO_JUDGE)
    else:
        clipped = sum(result.clipped for result in results)
        replaced = sum(result.replaced for result in results)
        row = replace(row, clipped=clipped, replaced=replaced)
        if replaced:
            details.append(f"{replaced} images replaced by the clean ones")
        if clipped:
            excess = max(result.largest_excess for result in results)
            details.append(f"{clipped} images clipped, by up to {excess} levels")
    if shift:
        details.append(contest.dataset.space.explain_shift(shift, entry.track is Track.TARGETED))
        status = Status.OFF_BY_ONE if status is Status.OK else status
    if row.rank is None:
        status = Status.UNSCORED
        details.append(status.meaning)
    return replace(
        row,
        status=status,
        seconds=round(seconds, 2),
        seconds_per_image=scores.share(seconds, sum(len(job.batch.names) for job in jobs.values())),
        team=entry.team,
        isolated=contest.isolated,
        detail="; ".join(filter(None, details)),
    )
