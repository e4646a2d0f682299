"""Put a run's files into `--out`, and lose nothing that was there."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from caad import places
from caad.contents import file_digest
from caad.errors import CaadError
from caad.output.tables import CLASSIFICATIONS, NAMES, write_tables
from caad.report import page
from caad.results import RECORD, Results, load
from caad.store import Store

OUTPUTS = [*NAMES, CLASSIFICATIONS, page.NAME, RECORD]
NOT_IN_0_1 = ("by_epsilon.csv", "by_budget.csv", "updates.csv", "pairs.csv", page.NAME)


def foreign_files(out: Path) -> list[str]:
    """The files in `out` that are in a run's way, unless an earlier run wrote them."""
    if _last_run(out) is not None:
        return []
    return [name for name in OUTPUTS if (out / name).exists()] + ["runs"] * (out / "runs").is_file()


def export(
    results: Results, listing: Callable[[Path], None] | None, store: Store,
    note: Callable[[str], None],
) -> Results:  # fmt: skip
    """Write all in scratch first, so that a failure leaves the last run's files as they were.

    `listing` adds a table that is too large to be kept under `runs/`.
    """
    out = results.folder
    with store.scratch() as fresh, store.scratch() as copy:
        tables = write_tables(results, fresh)
        if listing:
            listing(fresh)
        digests = {path.name: file_digest(path) for path in sorted(fresh.iterdir())}
        results = replace(results, record=results.record | {"files": digests})
        (fresh / RECORD).write_text(_as_json(results), encoding="utf-8")
        (fresh / page.NAME).write_bytes(page.render(results, store))

        for name in (*tables, RECORD):
            shutil.copyfile(fresh / name, copy / name)
        (out / "runs").mkdir(exist_ok=True)
        kept = places.dated_folder(out / "runs")
        copy.rename(kept)
        for name in _not_as_written(out, digests):
            (kept / "found").mkdir(exist_ok=True)
            (out / name).rename(kept / "found" / name)
            note(f"{out / name} was not as caad wrote it. It is kept in {kept / 'found'}.")
        for name in OUTPUTS:
            if (fresh / name).exists():
                (fresh / name).replace(out / name)
            else:  # An earlier run's would pass for this one's.
                (out / name).unlink(missing_ok=True)
    return results


def _as_json(results: Results) -> str:
    rows = {
        "leaderboard": [asdict(row) for row in results.leaderboard],
        "pairs": [vars(pair) for pair in results.pairs],
    }
    return json.dumps({"summary": results.summary} | results.record | rows, indent=2) + "\n"


def _last_run(out: Path) -> dict[str, Any] | None:
    try:
        return load(out).record
    except CaadError:
        return None


def _not_as_written(out: Path, coming: dict[str, str]) -> list[str]:
    """The outputs that somebody has edited, or put there."""
    last = _last_run(out)

    def ours(name: str) -> bool:
        if name == page.NAME:
            return page.is_untouched(out / name)
        if last is not None and "files" not in last:  # caad 0.1 kept no digests.
            return name not in NOT_IN_0_1
        if name == RECORD:
            return last is not None
        known = coming.get(name), last and last["files"].get(name)
        return (out / name).is_file() and file_digest(out / name) in known

    return [name for name in OUTPUTS if os.path.lexists(out / name) and not ours(name)]
