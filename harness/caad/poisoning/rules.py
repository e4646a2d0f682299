"""The `[poisoning]` table of a tournament file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from caad.schema import Amount, OneOrMore, StrictTable
from caad.track import Track

MOST_CASES = 1000
MOST_SAMPLES = 20_000

Count = Annotated[int, Field(gt=0, le=MOST_SAMPLES)]
Games = Annotated[list[Literal["generic", "specific"]], OneOrMore, Field(min_length=1)]


class Goal(StrictTable):
    """In the data set's labels. The error-generic game takes no notice of the `victims`."""

    supplanter: int
    victims: Annotated[list[int], OneOrMore] = []

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({self.supplanter, *self.victims}) <= len(self.victims):
            raise ValueError("the supplanter and the victims must all differ")
        return self


Goals = Annotated[
    Annotated[Count, Tag("drawn")] | Annotated[list[Goal], Field(min_length=1), Tag("listed")],
    Discriminator(lambda value: "listed" if isinstance(value, list) else "drawn"),
]


class Poisoning(StrictTable):
    """`goals` are listed, or so many are drawn, each with so many `victims`."""

    games: Games = ["generic", "specific"]
    goals: Goals = 4
    victims: Count = 1
    seeds: Count = 2
    budget: Annotated[list[Count], OneOrMore, Field(min_length=1)] = [10, 20, 40]
    pool: Count = 500
    clean_share: float = Field(default=0.2, ge=0, lt=1)
    learning_rate: Amount = 0.02
    epochs: Count = 3
    batch_size: Count = 16
    momentum: float = Field(default=0.0, ge=0, lt=1)

    @field_validator("budget")
    @classmethod
    def _rising(cls, budgets: list[int]) -> list[int]:
        return sorted(set(budgets))

    @model_validator(mode="after")
    def _playable(self) -> Self:
        goals = self.goals if isinstance(self.goals, int) else len(self.goals)
        if goals * self.seeds > MOST_CASES:
            raise ValueError(f"goals times seeds may be at most {MOST_CASES:,}")
        if self.budget[-1] > self.pool:
            raise ValueError(f"a budget of {self.budget[-1]} needs a pool of at least as many")
        if self.samples(self.budget[-1]) > MOST_SAMPLES:
            raise ValueError(f"budget and clean_share make an update of over {MOST_SAMPLES:,}")
        listed = self.goals if isinstance(self.goals, list) else []
        if "specific" in self.games and not all(goal.victims for goal in listed):
            raise ValueError('each goal needs victims, unless games = "generic"')
        return self

    @property
    def tracks(self) -> list[Track]:
        attacks = {"generic": Track.GENERIC, "specific": Track.SPECIFIC}
        return [*(attacks[game] for game in attacks if game in self.games), Track.TRAINING_DEFENSE]

    @property
    def update(self) -> dict[str, Any]:
        """What both sides are told of the update."""
        return self.model_dump(include={"learning_rate", "epochs", "batch_size", "momentum"})

    def samples(self, budget: int) -> int:
        """The size of an update that has room for `budget` poisons."""
        return round(budget / (1 - self.clean_share))
