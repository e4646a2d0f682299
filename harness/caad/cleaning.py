"""`caad clean`: free what the tournament no longer uses, and keep what past runs show."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from caad.errors import CaadError
from caad.output.export import foreign_files
from caad.report.pictures import files_of
from caad.results import RECORD, load, past_runs
from caad.runtimes import usage
from caad.store import Store, open_store


@dataclass(frozen=True)
class Freed:
    """`removed` counts whole jobs, and `thinned` those of past runs that have lost images."""

    removed: int
    thinned: int
    size: int


def clean(out: Path, dry_run: bool) -> Freed:
    """The tournament is the one that was last started in `out`, finished or not."""
    if not (out / "store" / "format").is_file():
        raise CaadError(f"{out} holds no caad store. Name a run's --out.")
    with open_store(out, foreign_files) as store:
        in_use = store.in_use()
        if in_use is None:
            raise CaadError(
                f"The store in {out} does not say what its tournament uses. Run that once more "
                f"with --out {shlex.quote(str(out))}, which reuses the stored jobs, and then clean."
            )
        listed, shown = _past(out, store)
        removed = thinned = size = 0
        for folder in [store.folder(key) for key in store.keys() - in_use]:
            images = set(folder.glob("images/*"))
            if folder.name not in listed and images.isdisjoint(shown):
                removed, size = removed + 1, size + int(usage.of_folder(folder))
                if not dry_run:
                    store.remove(folder.name)
            elif unseen := images - shown:
                thinned, size = thinned + 1, size + sum(_free(unseen, dry_run))
    return Freed(removed, thinned, size)


def _past(out: Path, store: Store) -> tuple[set[str], set[Path]]:
    """The keys of the jobs that finished runs list, and the images that their reports show."""
    listed: set[str] = set()
    shown: set[Path] = set()
    for folder in [*past_runs(out), *[out] * (out / RECORD).is_file()]:
        record = load(folder).record
        listed.update(job["key"] for job in record.get("jobs", []))
        shown.update(file for each in record.get("examples", []) for file in files_of(each, store))
    return listed, shown


def _free(images: set[Path], dry_run: bool) -> Iterator[int]:
    """A record whose images are not all there counts as absent, so such a job can run again."""
    for image in images:
        yield image.stat().st_blocks * 512
        if not dry_run:
            image.unlink()
