"""A tournament whose jobs are all done: who played, and whose word counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caad import teams
from caad.data.dataset import Dataset
from caad.entry import Barred
from caad.job import Job, Player, Result
from caad.scores import Counts, Flags


@dataclass(frozen=True, eq=False, kw_only=True)
class Contest(ABC):
    """`panel` is the tournament's `judges`, if it has any."""

    dataset: Dataset
    attacks: Sequence[Player]
    defenses: Sequence[Player]
    barred: Sequence[Barred]
    results: Mapping[str, Result]
    panel: Sequence[str] | None
    isolated: bool

    @abstractmethod
    def planned(self) -> Iterator[Job]:
        """The jobs of all attacks and defenses."""

    @property
    @abstractmethod
    def missing(self) -> Counts:
        """Missing or invalid answers, (defenses,)."""

    @cached_property
    def jobs(self) -> dict[Player, dict[str, Job]]:
        """Each player's distinct jobs, by key."""
        jobs: dict[Player, dict[str, Job]] = {p: {} for p in (*self.attacks, *self.defenses)}
        for job in self.planned():
            jobs[job.player][job.key] = job
        return jobs

    @cached_property
    def judges(self) -> Flags:
        """The defenses whose answers score attacks."""
        if self.panel is None:
            return np.asarray(self.missing == 0)
        return np.array([defense.entry.name in self.panel for defense in self.defenses], bool)

    @cached_property
    def rivals(self) -> Flags:
        """The pairs that are not of one team, (attacks, defenses). They score the defense."""
        return self._pairs(lambda one, other: not teams.same(one.entry.team, other.entry.team))

    @cached_property
    def judged(self) -> Flags:
        """The pairs that score the attack."""
        return self.rivals & self.judges

    def _pairs(self, test: Callable[[Player, Player], bool]) -> Flags:
        found = [test(attack, defense) for attack in self.attacks for defense in self.defenses]
        return np.array(found, bool).reshape(len(self.attacks), len(self.defenses))
