"""What a poisoning attack receives, and how its poisons are checked.

Poisons that break a rule are not mended. The whole case is played without them.
"""

import os
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from caad import images, inspection, judging
from caad.data.labels import NO_ANSWER, label_rows, stem_of
from caad.images import Pixels
from caad.job import Job, Layout, Result
from caad.poisoning.case_job import CaseJob
from caad.poisoning.material import Samples
from caad.poisoning.rules import Goal
from caad.runtimes.supervision import Outcome
from caad.status import Status
from caad.store import remove_tree
from caad.track import Track

LABELS = "labels.csv"


class _Refusal(Exception):
    """Its arguments are a status and the reason."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PoisonJob(CaseJob):
    """Its batch is the pool's."""

    epsilon: int
    pool: Samples

    @property
    def may_share(self) -> bool:
        """One case tells an attack nothing of another's clean samples."""
        return True

    @property
    def goal(self) -> Goal:
        generic = self.player.entry.track is Track.GENERIC
        return Goal(supplanter=self.case.goal.supplanter) if generic else self.case.goal

    @property
    def brief(self) -> dict[str, Any]:
        clean = self.settings.samples(self.budget) - self.budget
        budget = {"count": self.budget, "epsilon": self.epsilon, "clean_samples": clean}
        return self.goal.model_dump() | budget | super().brief

    @property
    def given(self) -> object:
        return self.brief, self.pool.digest

    @property
    def images(self) -> int:
        return self.budget

    def common_files(self) -> Layout:
        files: Layout = {**self.batch.paths, LABELS: label_rows(self.pool.by_name)}
        return {f"pool/{name}": source for name, source in files.items()}

    def judge_case(
        self, launch: Sequence[Job], outcome: Outcome, output: Path | None, folder: Path
    ) -> Result:
        changes: list[tuple[int, float]] = []
        try:
            if output is None:
                raise _Refusal(Status.BAD_POISONS, "a case's output folder is a link")
            written = inspection.images_by_stem(output)
            labels = self._labels(output, written)
            names = images.write_batch(self._poisons(output, written, changes), folder / "images")
        except _Refusal as refusal:
            remove_tree(folder / "images")
            result = judging.result_of(self, launch, outcome, [refusal.args])
            return replace(result, replaced=self.budget)
        result = judging.result_of(self, launch, outcome, [])
        result = replace(result, images=names, answers=array("i", labels))
        return judging.with_sizes(result, changes) if changes else result

    def _labels(self, output: Path, written: dict[str, list[str]]) -> list[int]:
        space = self.conditions.space
        if (count := sum(map(len, written.values()))) > self.budget:
            raise _Refusal(
                Status.OVER_COUNT, f"wrote {count} poisons for a budget of {self.budget}"
            )
        if not os.path.lexists(output / LABELS):
            raise _Refusal(Status.BAD_LABELS, f"wrote no {LABELS}")
        sheet = inspection.read_answers(output / LABELS, written, space)
        labels = [sheet.labels.get(stem, NO_ANSWER) for stem in sorted(written)]
        if sheet.faults or any(label < space.first_label for label in labels):
            raise _Refusal(
                Status.BAD_LABELS, "; ".join([f"in {LABELS}, {space.row_rule}", *sheet.faults])
            )
        return labels

    def _poisons(
        self, output: Path, written: dict[str, list[str]], changes: list[tuple[int, float]]
    ) -> Iterator[Pixels]:
        sources = {stem_of(name): name for name in self.batch.names}
        for stem, files in sorted(written.items()):
            if stem not in sources:
                raise _Refusal(Status.BAD_POISONS, "a poison is not named as an image of the pool")
            source = images.read_stored(self.batch.folder, sources[stem])
            try:
                pixels = inspection.read_output(output, files, source)
            except images.BadImage as error:
                raise _Refusal(Status.BAD_POISONS, f"a poison {error}") from None
            changes.append(images.change(pixels, source))
            if (distance := changes[-1][0]) > self.epsilon:
                reason = f"a poison is {distance} levels from its source, at epsilon {self.epsilon}"
                raise _Refusal(Status.OVER_DISTANCE, reason)
            yield pixels
