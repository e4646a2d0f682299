"""`caad logs`: why an entry of a finished run failed, and what it printed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console

from caad.errors import CaadError
from caad.output.terminal import say
from caad.results import load
from caad.status import Status
from caad.store import Store, store_of
from caad.track import Track


def show_logs(console: Console, out: Path, name: str, track: Track | None, every: bool) -> None:
    """The logs of the jobs that failed, or else of the last. With `every`, of all."""
    results = load(out)
    standings = [row for row in results.leaderboard if track in (None, row.track)]
    rows = [row for row in standings if row.entry.casefold() == name.casefold()]
    if not rows:
        names = ", ".join(sorted({row.entry for row in standings}))
        raise CaadError(f"{out} has no entry named {name}. It has: {names}.")
    store, played = store_of(out), results.record.get("jobs", [])
    for row in rows:
        detail = f": {row.detail}" if row.detail else ""
        style = "bold" if row.status == Status.OK else "bold red"
        say(console, f"{row.entry} ({row.track}): {row.status}{detail}", style)
        jobs = [j for j in played if (j["entry"], j["track"]) == (row.entry, row.track)]
        failed = [job for job in jobs if job["status"] != Status.OK]
        for heading, log in _distinct(jobs if every else failed or jobs[-1:], store):
            say(console, f"--- {heading}", "dim")
            say(
                console,
                log.replace("\r\n", "\n").replace("\r", "\n").rstrip() or "(it printed nothing)",
            )


def _distinct(jobs: list[dict[str, Any]], store: Store) -> Iterator[tuple[str, str]]:
    """A defense that fails in one way against thirty attacks is shown once."""
    alike: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for job in jobs:
        stored = store.has(job["key"])
        log = store.log(job["key"]) if stored else "(the store no longer has this job)"
        alike.setdefault((job["status"], log), []).append(job)
    for (status, log), (job, *others) in alike.items():
        epsilon = "" if job["epsilon"] is None else f" at epsilon {job['epsilon']}"
        more = f", and {len(others)} more alike" if others else ""
        yield f"{job['images']} images{epsilon}: {status} after {job['seconds']:.1f} s{more}", log
