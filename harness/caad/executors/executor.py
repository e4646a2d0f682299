"""The interface of an executor."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import psutil

from caad.job import Result
from caad.launches import Launch


@dataclass(frozen=True)
class Order:
    """`crowd` counts the launches of its kind. If they are few, each may get more cores.

    One that is `alone` has a machine to itself. One that is `final` is not tried again.
    """

    launch: Launch
    crowd: int
    alone: bool
    final: bool


@dataclass(frozen=True)
class Attempt:
    """It is `spoilt` if a neighbour may have made it fail, and then `results` may be empty."""

    results: list[Result]
    spoilt: bool


@dataclass(frozen=True)
class Machine:
    """One that runs launches, as run.json lists it."""

    cores: int
    memory_gb: float
    gpus: list[str]


class Executor(Protocol):
    """`device` is cpu, cuda or mps, and `where` ends the line that sums up a run.

    `width` launches run at once, and up to `workspaces` have their files on the referee's disk.
    """

    device: str
    machines: list[Machine]
    width: int
    workspaces: int
    where: str

    def lanes(self, alone: bool) -> int:
        """How many threads should call `attempt` at once."""

    def attempt(
        self, order: Order, kept: Path, cancelled: threading.Event, advance: Callable[[int], None]
    ) -> Attempt:
        """Play a launch. What is to be stored of each job goes into `kept`, under its key.

        `advance` may be told how many images are done. A fault of the host's raises.
        """


def memory_gb() -> float:
    return round(psutil.virtual_memory().total / 2**30, 1)
