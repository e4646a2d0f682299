"""The poisoning leaderboards: each entry's figures, over all budgets and at each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from caad import scores
from caad.job import Player
from caad.leaderboard import in_order, placed, with_conduct, with_rates
from caad.poisoning.contest import Bout, PoisoningContest
from caad.poisoning.measures import mean_harm
from caad.standing import BudgetLevel, Harm, PoisoningFigures, PoisoningStanding
from caad.status import Status
from caad.track import Track

# Scores are counted in whole millionths, whose sums are exact, so that equal entries tie.
UNIT = 1_000_000


def standings(contest: PoisoningContest) -> list[PoisoningStanding]:
    budgets = contest.material.settings.budget
    overall = _rank(contest, budgets)
    by_budget = {each: _rank(contest, [each]) if len(budgets) > 1 else overall for each in budgets}
    rows = []
    for player, figures in overall.items():
        levels = [BudgetLevel(**vars(at[player]), budget=n) for n, at in by_budget.items()]
        row = PoisoningStanding(**vars(figures), status=Status.OK, by_budget=levels)
        if player.entry.track.defends:
            rows.append(_defense_conduct(row, player, contest))
        else:
            rows.append(_attack_conduct(row, player, contest))
    return in_order(rows, PoisoningStanding, contest)


def _rank(contest: PoisoningContest, budgets: Sequence[int]) -> dict[Player, PoisoningFigures]:
    """The bootstrap draws cases, since goals and seeds move a score far more than images do."""
    figures: dict[Player, PoisoningFigures] = {}
    tallies: dict[Track, dict[Player, scores.Tally]] = {}
    for player in (*contest.attacks, *contest.defenses):
        track, met = player.entry.track, _opponents(player, contest)
        row = figures[player] = PoisoningFigures(track=track, entry=player.entry.name)
        if not met:
            continue
        bouts = [bout for each in met.values() for bout in each if bout.attack.budget in budgets]
        harm = mean_harm([bout.harm for bout in bouts])
        if track.defends:
            harm = Harm(accuracy_before=harm.accuracy_before, accuracy=harm.accuracy)
        values = np.array([b.harm.accuracy if track.defends else b.score for b in bouts], float)
        points = (values * UNIT).round().astype(np.int64).reshape(len(met), len(budgets), -1)
        tally = tallies.setdefault(track, {})[player] = scores.Tally.of(points, UNIT)
        row = with_rates(replace(row, **vars(harm)), tally, met)
        row = replace(row, score=row.rate, answers=len(bouts) * len(contest.labels))
        figures[player] = row if track.defends else _with_sizes(row, bouts, contest)
    for rivals in tallies.values():
        rows = placed([figures[player] for player in rivals], [*rivals.values()])
        figures.update(zip(rivals, rows, strict=True))
    return figures


def _opponents(player: Player, contest: PoisoningContest) -> dict[str, list[Bout]]:
    """Those that count, by name. A defense meets each attack in both games."""
    if player.entry.track.defends:
        attacks = compress(contest.attacks, contest.rivals[:, contest.defenses.index(player)])
        return {
            f"{each.entry.name} ({each.entry.track.removeprefix('poisoning_')})":
                contest.by_pair[each, player]
            for each in attacks
        }  # fmt: skip
    defenses = compress(contest.defenses, contest.judged[contest.attacks.index(player)])
    return {each.entry.name: contest.by_pair[player, each] for each in defenses}


def _with_sizes(
    row: PoisoningFigures, bouts: list[Bout], contest: PoisoningContest
) -> PoisoningFigures:
    made = [contest.results[key] for key in dict.fromkeys(bout.attack.key for bout in bouts)]
    total = sum((result.rms or 0) * len(result.images) for result in made)
    rms = round(total / max(1, sum(len(result.images) for result in made)), 3)
    return replace(row, linf=max(result.linf or 0 for result in made), rms=rms)


def _attack_conduct(
    row: PoisoningStanding, player: Player, contest: PoisoningContest
) -> PoisoningStanding:
    results = [contest.results[key] for key in contest.jobs[player]]
    refused = [result.replaced for result in results if result.replaced]
    remark = f"{len(refused)} of {len(results)} cases were played with clean samples alone"
    row = replace(row, replaced=sum(refused))
    return with_conduct(row, player, contest, [remark] * bool(refused), shift=None)


def _defense_conduct(
    row: PoisoningStanding, player: Player, contest: PoisoningContest
) -> PoisoningStanding:
    said = [bout.answers for bout in contest.bouts if bout.defense.player is player]
    shift = scores.agreed_shift(scores.label_shift(each, contest.labels) for each in said)
    idle = bool(said) and all(np.array_equal(each, contest.before) for each in said)
    remark = "no update changed any of its answers, so it may not update at all"
    return with_conduct(row, player, contest, [remark] * idle, shift)
