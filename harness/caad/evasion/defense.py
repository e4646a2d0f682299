"""What a defense receives, and how its answers are checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from caad import inspection, judging
from caad.data.labels import stem_of
from caad.job import Job, Layout, Result
from caad.runtimes.supervision import Outcome

ANSWERS = "result.csv"


@dataclass(frozen=True, eq=False)
class DefenseJob(Job):
    LINKS = True

    def arguments(self, output: Path) -> list[str]:
        return [str(output / ANSWERS)]

    @classmethod
    def layout(cls, launch: Sequence[Self]) -> Layout:
        return {name: path for job in launch for name, path in job.batch.paths.items()}

    @classmethod
    def written(cls, launch: Sequence[Self], output: Path) -> int:
        return inspection.count_written(output / ANSWERS)

    @classmethod
    def judge(
        cls, launch: Sequence[Self], outcome: Outcome, output: Path, folders: Sequence[Path]
    ) -> list[Result]:
        stems = {stem_of(name) for job in launch for name in job.batch.names}
        sheet = inspection.read_answers(output / ANSWERS, stems, launch[0].conditions.space)
        return [judging.answered(job, launch, outcome, sheet) for job in launch]
