"""The rows of a run's tables. Their fields are the columns of the CSVs, where None is empty."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from caad.track import Track

NO_JUDGE = "scores no attack"


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How an entry did, over all epsilons or at one. docs/results.md defines each."""

    track: str
    rank: int | None = None
    entry: str
    score: float | None = None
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

    AXIS: ClassVar[str] = "epsilon"

    @property
    def curve(self) -> dict[int, Figures]:
        """The figures at each level of `AXIS`."""
        return {level.epsilon: level for level in self.by_epsilon}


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


@dataclass(frozen=True, kw_only=True)
class Harm:
    """What an update has done to a model. docs/poisoning.md defines each figure."""

    ctt_before: float | None = None
    ctt: float | None = None
    cft_before: float | None = None
    cft: float | None = None
    accuracy_lost: float | None = None
    accuracy_before: float | None = None
    accuracy: float | None = None


@dataclass(frozen=True, kw_only=True)
class PoisoningFigures(Harm, Figures):
    """How an entry did, over all budgets or at one."""


@dataclass(frozen=True, kw_only=True)
class BudgetLevel(PoisoningFigures):
    """A row of by_budget.csv."""

    budget: int


@dataclass(frozen=True, kw_only=True)
class PoisoningStanding(Harm, Standing):
    """A row of a poisoning run's leaderboard.csv."""

    by_budget: list[BudgetLevel] = field(default_factory=list)

    AXIS: ClassVar[str] = "budget"

    @property
    def curve(self) -> dict[int, Figures]:
        return {level.budget: level for level in self.by_budget}


@dataclass(frozen=True, kw_only=True)
class _Meeting:
    track: str
    attack: str
    defense: str
    budget: int
    score: float


@dataclass(frozen=True, kw_only=True)
class PoisoningPair(Harm, _Meeting):
    """A row of a poisoning run's pairs.csv, averaged over the cases. `score` is the attack's."""

    updates: int
    scores_attack: bool
    scores_defense: bool


@dataclass(frozen=True, kw_only=True)
class Update(Harm, _Meeting):
    """A row of updates.csv: one pair at one budget, in one case."""

    goal: int
    seed: int
    supplanter: int
    victims: str
    poisons: int


def read_standing(row: dict[str, Any]) -> Standing:
    """From run.json, as is `read_pair`."""
    row = dict(row, by_epsilon=[Level(**level) for level in row.get("by_epsilon", [])])
    if not Track(row["track"]).kind.poisoning:
        return Standing(**row)
    row["by_budget"] = [BudgetLevel(**level) for level in row["by_budget"]]
    return PoisoningStanding(**row)


def read_pair(row: dict[str, Any]) -> Pair | PoisoningPair:
    return PoisoningPair(**row) if "budget" in row else Pair(**row)
