"""One row of the leaderboard."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Standing:
    """The fields are the columns of leaderboard.csv. None is an empty cell."""

    track: str
    rank: int | None = None
    entry: str
    score: int | None = None
    rate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    worst_case: float | None = None
    status: str
    seconds: float | None = None
    answers: int | None = None
    clean_accuracy: float | None = None
    clipped: int | None = None
    replaced: int | None = None
    team: str | None = None
    isolated: bool | None = None
    detail: str = ""
