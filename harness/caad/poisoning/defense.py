"""What a training defense receives, and how its answers are checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from caad import inspection, judging
from caad.data.labels import label_rows, stem_of
from caad.images import mark_in
from caad.job import Job, Layout, Result
from caad.poisoning.case_job import CaseJob
from caad.poisoning.material import Samples
from caad.runtimes.runtime import Limits
from caad.runtimes.supervision import Outcome

ANSWERS = "answers.csv"


@dataclass(frozen=True, eq=False, kw_only=True)
class UpdateJob(CaseJob):
    """Its batch is the test images. Clean samples fill the room that the `poisons` leave."""

    poisons: Samples

    @property
    def images(self) -> int:
        return self.settings.samples(self.budget)

    @property
    def limits(self) -> Limits:
        return self.conditions.limits(self.images + len(self.batch.names))

    def samples(self) -> list[tuple[str, int, Path]]:
        """In the order of their pixels' hashes, so that nothing but the pixels marks a poison."""
        listed = [
            (mark_in(name), label, part.batch.folder / name)
            for part in (self.poisons, self.case.clean)
            for name, label in part.by_name.items()
        ]
        return sorted(listed[: self.images])

    @property
    def given(self) -> object:
        return self.brief, [(mark, label) for mark, label, _ in self.samples()]

    def common_files(self) -> Layout:
        return {f"test/{name}": path for name, path in self.batch.paths.items()}

    def own_files(self) -> Layout:
        named = {f"{number:05}.png": sample for number, sample in enumerate(self.samples())}
        labels = label_rows({name: label for name, (_, label, _) in named.items()})
        return {"labels.csv": labels, **{name: path for name, (_, _, path) in named.items()}}

    def judge_case(
        self, launch: Sequence[Job], outcome: Outcome, output: Path | None, folder: Path
    ) -> Result:
        sheet = inspection.AnswerSheet({}, [])
        if output:
            stems = set(map(stem_of, self.batch.names))
            sheet = inspection.read_answers(output / ANSWERS, stems, self.conditions.space)
        return judging.answered(self, launch, outcome, sheet)
