"""The evasion leaderboards: each entry's figures, over all epsilons and at each."""

from dataclasses import replace

import numpy as np

from caad import scores
from caad.evasion.contest import EvasionContest
from caad.evasion.ranking import rank_entries
from caad.job import Player
from caad.leaderboard import in_order, with_conduct
from caad.standing import Level, Standing
from caad.status import Status
from caad.track import Track


def standings(contest: EvasionContest) -> list[Standing]:
    overall = rank_entries(contest, scores.ALL)
    by_epsilon = {
        epsilon: rank_entries(contest, slice(e, e + 1)) if len(contest.epsilons) > 1 else overall
        for e, epsilon in enumerate(contest.epsilons)
    }
    shifts, rows = _shifts(contest), []
    for player, figures in overall.items():
        levels = [Level(**vars(at[player]), epsilon=epsilon) for epsilon, at in by_epsilon.items()]
        row = Standing(**vars(figures), status=Status.OK, by_epsilon=levels)
        row, remarks = _with_findings(row, player, contest)
        rows.append(with_conduct(row, player, contest, remarks, shifts.get(player)))
    return in_order(rows, Standing, contest)


def _with_findings(
    row: Standing, player: Player, contest: EvasionContest
) -> tuple[Standing, list[str]]:
    if player.entry.track.defends:
        right = contest.answers.right_when_clean[contest.defenses.index(player)]
        return replace(row, clean_accuracy=scores.share(right.sum(), len(right))), []
    results = [contest.results[key] for key in contest.jobs[player]]
    clipped = sum(result.clipped for result in results)
    replaced = sum(result.replaced for result in results)
    remarks = []
    if replaced:
        remarks.append(f"{replaced} images replaced by the clean ones")
    if clipped:
        excess = max(result.largest_excess for result in results)
        remarks.append(f"{clipped} images clipped, by up to {excess} levels")
    return replace(row, clipped=clipped, replaced=replaced), remarks


def _shifts(contest: EvasionContest) -> dict[Player, int | None]:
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
