"""The rows of a run's tables. Their fields are the columns of the CSVs, where None is empty."""

from dataclasses import dataclass, field

NO_JUDGE = "scores no attack"


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How an entry did, over all epsilons or at one. docs/results.md defines each."""

    track: str
    rank: int | None = None
    entry: str
    score: int | None = None
    rate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    worst_case: float | None = None
    answers: int | None = None
    rank_low: int | None = None
    rank_high: int | None = None
    worst_opponent: str | None = None
    white_box_rate: float | None = None
    transfer_rate: float | None = None
    success_on_correct: float | None = None
    survival: float | None = None
    linf: int | None = None
    rms: float | None = None


@dataclass(frozen=True, kw_only=True)
class Level(Figures):
    """A row of by_epsilon.csv."""

    epsilon: int


@dataclass(frozen=True, kw_only=True)
class Standing(Figures):
    """A row of leaderboard.csv."""

    status: str
    seconds: float | None = None
    clean_accuracy: float | None = None
    clipped: int | None = None
    replaced: int | None = None
    team: str | None = None
    isolated: bool | None = None
    detail: str = ""
    seconds_per_image: float | None = None
    judge: bool | None = None
    by_epsilon: list[Level] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Pair:
    """A row of pairs.csv: one attack against one defense at one epsilon. `rate` is the attack's."""

    track: str
    attack: str
    defense: str
    epsilon: int
    images: int
    correct: int
    hits: int
    score: int
    rate: float
    white_box: bool
    scores_attack: bool
    scores_defense: bool
