"""What a non-targeted or targeted attack receives, and how its images are checked."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from caad import images, inspection, judging
from caad.data.labels import label_rows
from caad.errors import CaadError
from caad.job import Job, Layout, Result
from caad.runtimes.supervision import Outcome
from caad.status import Status


@dataclass(frozen=True, eq=False)
class AttackJob(Job):
    """Only targeted attacks have `targets`."""

    epsilon: int
    targets: dict[str, int] | None = None

    OUTPUT = "output_images"
    LINKS = True

    @property
    def may_share(self) -> bool:
        return False

    @property
    def given(self) -> object:
        return self.targets

    def arguments(self, output: Path) -> list[str]:
        return [str(output), str(self.epsilon)]

    @classmethod
    def layout(cls, launch: Sequence[Self]) -> Layout:
        (job,) = launch
        targets = {"target_class.csv": label_rows(job.targets)} if job.targets else {}
        return {**job.batch.paths, **targets}

    @classmethod
    def judge(
        cls, launch: Sequence[Self], outcome: Outcome, output: Path, folders: Sequence[Path]
    ) -> list[Result]:
        (job,), (folder,) = launch, folders
        clipping = inspection.clip_outputs(job.batch, output, job.epsilon, folder / "images")
        faults: list[judging.Fault] = []
        if reasons := " or ".join(clipping.faults):
            faults.append((Status.MISSING_IMAGES, f"an output image {reasons}"))
        if clipping.repeated:
            faults.append((Status.EXTRA_IMAGES, "wrote an image twice, and one counts"))
        if clipping.unknown:
            faults.append((Status.EXTRA_IMAGES, "wrote images under names that no input has"))
        result = replace(
            judging.result_of(job, launch, outcome, faults),
            images=clipping.names,
            replaced=clipping.faults.total(),
            clipped=len(clipping.excesses),
            largest_excess=max(clipping.excesses, default=0),
        )
        return [judging.with_sizes(result, clipping.changes)]

    def amendments(self, result: Result, folder: Path) -> dict[str, object]:
        """Before caad 0.5, a result was stored without its sizes."""
        if result.rms is not None:
            return {}
        files = zip(result.images, self.batch.sorted_names, strict=True)
        pairs = ((folder / "images" / theirs, self.batch.folder / clean) for theirs, clean in files)
        try:
            changes = [images.change(*map(images.decode, pair)) for pair in pairs]
        except images.BadImage as error:
            name = shlex.quote(self.player.entry.name)
            raise CaadError(f"An image in {folder} {error}. Add --rerun {name}.") from None
        measured = judging.with_sizes(result, changes)
        return {"linf": measured.linf, "rms": measured.rms}
