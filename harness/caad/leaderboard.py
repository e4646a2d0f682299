"""What all leaderboards share: ranks with their ranges, each entry's conduct, and the order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from caad import scores
from caad.bootstrap import Sample
from caad.contest import Contest
from caad.job import Player, image_count
from caad.standing import NO_JUDGE, Figures, Standing
from caad.status import Status
from caad.track import Track


def placed[Row: Figures](rows: Sequence[Row], tallies: Sequence[scores.Tally]) -> Iterator[Row]:
    """The rows of one track, with their ranks and intervals."""
    sample = Sample(
        points=np.array([tally.by_image for tally in tallies], float),
        answers=np.array([tally.per_image for tally in tallies], float),
    )
    ranks = scores.ranks([tally.rate for tally in tallies])
    places = zip(ranks, sample.rank_ranges(), sample.intervals().round(6).tolist(), strict=True)
    for row, (rank, (best, worst), (low, high)) in zip(rows, places, strict=True):
        yield replace(row, rank=rank, rank_low=best, rank_high=worst, ci_low=low, ci_high=high)


def with_rates[Row: Figures](row: Row, tally: scores.Tally, opponents: Iterable[str]) -> Row:
    fewest, hardest = min(zip(tally.by_opponent.tolist(), opponents, strict=True))
    rate, worst = (
        scores.share(tally.points, tally.answers),
        scores.share(fewest, tally.per_opponent),
    )
    return replace(row, rate=rate, worst_case=worst, worst_opponent=hardest)


def with_conduct[Full: Standing](
    row: Full, player: Player, contest: Contest, remarks: Sequence[str], shift: int | None
) -> Full:
    """With its time and what went wrong. `shift` is by how much its labels are off."""
    entry, jobs = player.entry, contest.jobs[player]
    results = [contest.results[key] for key in jobs]
    endings = [(result.status, result.detail) for result in results] or [(Status.OK, "")]
    status, detail = max(endings, key=lambda end: (end[0] is not Status.OK, bool(end[1])))
    details = [detail, *remarks]
    seconds = sum(result.seconds for result in results)
    if entry.track.defends:
        index = contest.defenses.index(player)
        row = replace(row, judge=bool(contest.judges[index]))
        if missing := contest.missing[index]:
            details.append(f"{missing} answers missing or invalid")
        if not row.judge:
            details.append(NO_JUDGE)
    if shift:
        details.append(contest.dataset.space.explain_shift(shift, not entry.track.defends))
        status = Status.OFF_BY_ONE if status is Status.OK else status
    if row.rank is None:
        status = Status.UNSCORED
        details.append(status.meaning)
    return replace(
        row,
        status=status,
        seconds=round(seconds, 2),
        seconds_per_image=scores.share(seconds, image_count([*jobs.values()])),
        team=entry.team,
        isolated=contest.isolated,
        detail="; ".join(filter(None, details)),
    )


def in_order[Full: Standing](
    rows: Iterable[Full], kind: type[Full], contest: Contest
) -> list[Full]:
    """With the barred entries too: track by track, the best first."""
    barred = [
        kind(track=entry.track, entry=entry.name, status=Status.INVALID, detail=entry.reason)
        for entry in contest.barred
    ]
    tracks = list(Track)
    return sorted(
        [*barred, *rows], key=lambda r: (tracks.index(Track(r.track)), r.rank or np.inf, r.entry)
    )
