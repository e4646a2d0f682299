"""What the two sides' jobs share: a folder for each case, in the input and in the output."""

import json
import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from caad.contents import digest_of
from caad.inspection import count_written
from caad.job import Job, Layout, Result
from caad.poisoning.material import Case
from caad.poisoning.rules import Poisoning
from caad.runtimes.supervision import Outcome


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseJob(Job):
    """One entry on one case at one budget. The jobs of a launch have the same `batch`."""

    case: Case
    budget: int
    settings: Poisoning

    @property
    def brief(self) -> dict[str, Any]:
        """The case's `case.json`."""
        seed = int(digest_of(self.seed, self.case.draw)[:8], 16)
        return {"seed": seed, "update": self.settings.update}

    @abstractmethod
    def common_files(self) -> Layout:
        """Those that all cases share."""

    def own_files(self) -> Layout:
        """Those beside its `case.json`."""
        return {}

    @abstractmethod
    def judge_case(
        self, launch: Sequence[Job], outcome: Outcome, output: Path | None, folder: Path
    ) -> Result:
        """There is no `output` if the entry has put a link in its place."""

    @classmethod
    def output_folders(cls, launch: Sequence[Self]) -> list[str]:
        return [f"{number:04}" for number in range(len(launch))]

    @classmethod
    def layout(cls, launch: Sequence[Self]) -> Layout:
        layout = dict(launch[0].common_files())
        for name, job in zip(cls.output_folders(launch), launch, strict=True):
            files = {"case.json": json.dumps(job.brief, indent=2) + "\n", **job.own_files()}
            layout |= {f"cases/{name}/{file}": source for file, source in files.items()}
        return layout

    @classmethod
    def written(cls, launch: Sequence[Self], output: Path) -> int:
        cases = zip(cls.output_folders(launch), launch, strict=True)
        return sum(job.images for name, job in cases if count_written(output / name))

    @classmethod
    def judge(
        cls, launch: Sequence[Self], outcome: Outcome, output: Path, folders: Sequence[Path]
    ) -> list[Result]:
        # A link could lead the referee to files that the entry cannot read itself.
        own = (output / name for name in cls.output_folders(launch))
        plain = [None if os.path.islink(path) else path for path in own]  # noqa: PTH114 (never raises)
        jobs = zip(launch, plain, folders, strict=True)
        return [job.judge_case(launch, outcome, path, folder) for job, path, folder in jobs]
