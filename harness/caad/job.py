"""A job is one entry on one batch at one epsilon. Its key covers all that can change its result."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from caad.batch import Batch
from caad.contents import Contents, digest_of
from caad.data.labels import LabelSpace
from caad.entry import Entry
from caad.inspection import count_written
from caad.models import Model
from caad.runtimes.runtime import Limits
from caad.runtimes.supervision import Outcome
from caad.scores import Labels
from caad.status import Status
from caad.tournament import Allowances

Layout = Mapping[str, Path | str]
"""For each relative path, the file to copy there or the text to write."""


@dataclass(frozen=True, eq=False)
class Conditions:
    """What all jobs of a run have in common. `device` is cpu, cuda or mps."""

    seed: int
    space: LabelSpace
    device: str
    runtime: str
    allowances: Allowances

    def limits(self, images: int) -> Limits:
        allowed = self.allowances
        on_cpu = allowed.cpu_seconds_per_image if self.device == "cpu" else None
        per_image = on_cpu or allowed.seconds_per_image
        return Limits(
            seconds=allowed.job_seconds or allowed.startup_seconds + per_image * images,
            memory=int(allowed.memory_gb * 2**30),
            disk=int(allowed.disk_gb * 2**30),
            processes=allowed.processes,
            log=int(allowed.log_mb * 2**20),
        )


@dataclass(frozen=True, eq=False)
class Player:
    """An entry with all that it needs at hand. `image` identifies the software that it runs on.

    `packages` are pure Python, and lent to it beside the kit.
    """

    entry: Entry
    models: tuple[Model, ...]
    image: str
    kit: Contents | None
    packages: tuple[Path, ...] = ()

    @cached_property
    def digest(self) -> str:
        """Without the name, so that renaming an entry costs nothing."""
        entry = self.entry
        models = [model.contents.digest for model in self.models]
        return digest_of(entry.track, entry.contents.digest, entry.params, models)

    @cached_property
    def model_marks(self) -> set[str]:
        """What its models are known by: their bytes, and their hub names without a revision."""
        names = {model.repository.casefold() for model in self.models if model.repository}
        return names | {model.contents.digest for model in self.models}

    @cached_property
    def effort(self) -> float:
        """A guess at the relative cost of one image: the megabytes of code and weights."""
        parts = [self.entry.contents, *(model.contents for model in self.models)]
        return 1 + sum(part.size for part in parts) / 1e6


@dataclass(frozen=True, eq=False)
class Job(ABC):
    """Each type of entry has a subclass, which says what it receives and how it is checked.

    The entry writes into the folder `OUTPUT`. Only attacks have an `epsilon`. With `LINKS`, a
    read-only input may be the store's own file, which shows when it was made.
    """

    player: Player
    batch: Batch
    conditions: Conditions
    epsilon: int | None = None

    OUTPUT: ClassVar[str] = "output_data"
    LINKS: ClassVar[bool] = False

    @property
    def may_share(self) -> bool:
        """Whether one launch may serve several jobs. A defense could compare what they hold."""
        return self.player.entry.trusted

    @property
    def given(self) -> object:
        """For the key: all that the entry gets beside the batch and epsilon."""
        return None

    @property
    def images(self) -> int:
        """The size of the work."""
        return len(self.batch.names)

    @property
    def images_made(self) -> int:
        """How many it adds to the store."""
        return 0 if self.player.entry.track.defends else self.images

    def arguments(self, output: Path) -> list[str]:
        """Those that follow the input folder."""
        return [str(output)]

    @classmethod
    @abstractmethod
    def layout(cls, launch: Sequence[Self]) -> Layout:
        """The input folder."""

    @classmethod
    def output_folders(cls, launch: Sequence[Self]) -> list[str]:
        """Those that the entry finds ready in its output folder."""
        return []

    @classmethod
    def written(cls, launch: Sequence[Self], output: Path) -> int:
        """How many of the launch's images are done so far."""
        return count_written(output)

    @classmethod
    @abstractmethod
    def judge(
        cls, launch: Sequence[Self], outcome: Outcome, output: Path, folders: Sequence[Path]
    ) -> list["Result"]:
        """The result of each job. The images that count go to `images` in its folder."""

    def amendments(self, result: "Result", folder: Path) -> dict[str, object]:
        """The fields that a result lacks because an earlier caad stored it, in `folder`."""
        return {}

    @cached_property
    def key(self) -> str:
        player, conditions = self.player, self.conditions
        software = conditions.runtime, player.image, player.kit and player.kit.digest
        inputs = self.batch.digest, self.given, vars(conditions.space), self.epsilon
        return digest_of(player.digest, inputs, self.seed, conditions.device, software)

    @property
    def seed(self) -> int:
        """The entry's own, from which the tournament's cannot be worked back."""
        return _own_seed(self.conditions.seed, self.player.digest)

    @property
    def limits(self) -> Limits:
        return self.conditions.limits(self.images)


def image_count(jobs: Sequence[Job]) -> int:
    return sum(job.images for job in jobs)


@cache
def _own_seed(seed: int, player: str) -> int:
    return int(digest_of("seed", seed, player)[:8], 16)


@dataclass(frozen=True)
class Result:
    """`images` (an attack's, after clipping) and `answers` follow the batch's sorted names.
    A poisoning attack has as many `images` as it made, and their labels as its `answers`.

    `linf` is the largest change of any value in the images, and `rms` the mean of each image's
    root mean square change, both in levels.
    """

    status: Status
    detail: str
    seconds: float
    limits: Limits
    images: list[str] = field(default_factory=list)
    replaced: int = 0
    clipped: int = 0
    largest_excess: int = 0
    # A large contest holds 80 million, which as lists would take nine times the memory.
    answers: "array[int]" = field(default_factory=lambda: array("i"))
    shared_launch: bool = False
    linf: int | None = None
    rms: float | None = None

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        # Store format 1 had no log limit. With 0, its successes hold and its failures run again.
        typed: dict[str, Any] = {
            "limits": Limits(**{"log": 0} | record["limits"]),
            "status": Status(record["status"]),
            "answers": array("i", record["answers"]),
        }
        return cls(**record | typed)

    def to_record(self) -> dict[str, Any]:
        return vars(self) | {"limits": asdict(self.limits), "answers": self.answers.tolist()}

    def answers_to(self, batch: Batch) -> Labels:
        """In the order of the batch's `names`."""
        return np.asarray(self.answers, np.int32)[batch.data_order]

    def holds_for(self, job: Job) -> bool:
        """Whether running the job under today's limits could be expected to give this again."""
        then, now = self.limits, job.limits
        if self.shared_launch and not job.may_share:
            return False
        if self.status is not Status.OK:
            return then == now
        if job.player.entry.metadata.uses_deadline and then.seconds != now.seconds:
            return False
        return now.cover(replace(then, seconds=self.seconds))
