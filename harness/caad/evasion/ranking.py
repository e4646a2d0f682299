"""The figures of each entry and of each pair, from a contest's answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

from caad import scores
from caad.evasion.contest import EvasionContest
from caad.job import Player
from caad.leaderboard import placed, with_rates
from caad.scores import Tally
from caad.standing import Figures, Pair
from caad.track import Track


def rank_entries(contest: EvasionContest, levels: slice) -> dict[Player, Figures]:
    """At `contest.epsilons[levels]`. An entry with no opponent that counts has no rank."""
    sizes = _sizes(contest, contest.epsilons[levels])
    figures: dict[Player, Figures] = {}
    tallies: dict[Track, dict[Player, Tally]] = {}
    for side in contest.attacks, contest.defenses:
        for index, player in enumerate(side):
            linf, rms = sizes.get(player, (None, None))
            row = Figures(track=player.entry.track, entry=player.entry.name, linf=linf, rms=rms)
            figures[player], tally = _scored(row, contest, index, levels)
            if tally:
                tallies.setdefault(player.entry.track, {})[player] = tally
    for rivals in tallies.values():
        rows = [figures[player] for player in rivals]
        figures.update(zip(rivals, placed(rows, list(rivals.values())), strict=True))
    return figures


def pair_rows(contest: EvasionContest) -> Iterator[Pair]:
    answers, images = contest.answers, len(contest.dataset.examples)
    for a, attack in enumerate(contest.attacks):
        flags = answers.right(a), answers.won(a, targeted=True), contest.won(a)
        correct, hits, won = (each.sum(axis=2).tolist() for each in flags)
        for d, defense in enumerate(contest.defenses):
            for e, epsilon in enumerate(contest.epsilons):
                yield Pair(
                    track=attack.entry.track,
                    attack=attack.entry.name,
                    defense=defense.entry.name,
                    epsilon=epsilon,
                    images=images,
                    correct=correct[d][e],
                    hits=hits[d][e],
                    score=won[d][e],
                    rate=round(won[d][e] / images, 6),
                    white_box=bool(contest.white_box[a, d]),
                    scores_attack=bool(contest.judged[a, d]),
                    scores_defense=bool(contest.rivals[a, d]),
                )


def _scored(
    row: Figures, contest: EvasionContest, index: int, levels: slice
) -> tuple[Figures, Tally | None]:
    """With all that does not depend on the other entries of its track."""
    answers, defends = contest.answers, row.track == Track.DEFENSE
    if defends:
        opponents, points = contest.attacks, answers.held(index, levels)
        counted, white_box = contest.rivals[:, index], contest.white_box[:, index]
    else:
        opponents, points = contest.defenses, contest.won(index, levels)
        counted, white_box = contest.judged[index], contest.white_box[index]
    if not counted.any():
        return row, None
    points, white_box = points[counted], white_box[counted]
    tally = Tally.of(points)
    if defends:
        row = replace(row, survival=tally.unbeaten)
    else:
        fair = answers.right_when_clean[counted]
        row = replace(row, success_on_correct=scores.success_where(points, fair))
    return replace(
        with_rates(row, tally, map(_as_opponent, compress(opponents, counted))),
        score=tally.points,
        answers=tally.answers,
        white_box_rate=tally.rate_against(white_box),
        transfer_rate=tally.rate_against(~white_box),
    ), tally


def _as_opponent(player: Player) -> str:
    """A defense meets both kinds of attack, and one name may stand in both tracks."""
    return player.entry.name + " (targeted)" * (player.entry.track is Track.TARGETED)


def _sizes(contest: EvasionContest, epsilons: Sequence[int]) -> dict[Player, tuple[int, float]]:
    """Each attack's largest change, and the mean over its images of the root mean square."""
    images = len(contest.dataset.examples) * len(epsilons)
    sizes = dict.fromkeys(contest.attacks, (0, 0.0))
    for job in (round_.job for round_ in contest.rounds if round_.job.epsilon in epsilons):
        result, (linf, rms) = contest.results[job.key], sizes[job.player]
        assert result.linf is not None and result.rms is not None
        sizes[job.player] = max(linf, result.linf), rms + result.rms * len(result.images) / images
    return {attack: (linf, round(rms, 3)) for attack, (linf, rms) in sizes.items()}
