"""One run, from a tournament to the files in `--out`."""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rich.console import Console

from caad import preflight, teams
from caad.contest import Contest
from caad.discipline import Discipline
from caad.discovery import packed_entries
from caad.errors import CaadError
from caad.evasion.schedule import EVASION
from caad.forecast import Forecast, forecast, seconds_to_run
from caad.lineup import assemble
from caad.options import Options
from caad.output.export import export
from caad.output.forecast_view import show_forecast
from caad.output.record import describe_run
from caad.play import Arena
from caad.poisoning.schedule import POISONING
from caad.reporter import Reporter
from caad.results import Results
from caad.status import Status
from caad.tournament import Rules, Tournament
from caad.track import Kind
from caad.venue import Note, Venue, open_venue


def discipline_of(rules: Rules) -> Discipline[Any]:
    return POISONING if rules.poisoning else EVASION


@contextmanager
def _prepared(
    tournament: Tournament, options: Options, reporter: Reporter, note: Note
) -> Iterator[tuple[Venue[Any], Arena, Forecast]]:
    lineup = assemble(tournament, options, note=note)
    for archive in packed_entries(options.entries):
        note(f"{archive.name} is packed, and does not play: caad add {shlex.quote(str(archive))}")
    for roster in teams.unread({entry.folder.parent for entry in lineup}, tournament.folder):
        note(f"{roster} is not read. Teams count only in this folder, or the tournament file's.")
    preflight.check_lineup(lineup, tournament, options)

    discipline = discipline_of(tournament.rules)
    lineup += discipline.officials(tournament)
    with open_venue(tournament, options, lineup, discipline.gather, reporter, note) as venue:
        reporter.note(_summary(tournament, venue))
        for caveat in _caveats(venue):
            note(caveat)
        arena = Arena(venue.store, venue.executor, reporter, options.rerun)
        yield venue, arena, forecast(discipline.programme(venue), venue, arena, options)


def dry_run(tournament: Tournament, options: Options, reporter: Reporter, console: Console) -> None:
    """All that a run does before its first job, but for training."""
    options = replace(options, train=False)
    with _prepared(tournament, options, reporter, reporter.note) as (venue, arena, ahead):
        seconds = seconds_to_run(ahead, arena, venue.executor.device)
        show_forecast(console, ahead, seconds, venue.executor.width)
        ahead.check_room()


def run_tournament(tournament: Tournament, options: Options, reporter: Reporter) -> Results:
    rules, started, clock = tournament.rules, datetime.now(UTC), time.monotonic()
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(text)
        reporter.note(text)

    with _prepared(tournament, options, reporter, note) as (venue, arena, ahead):
        venue.store.declare_use()
        ahead.check_room()
        scored = discipline_of(rules).play(venue, arena, options, note)
        for news in _news_of_jobs(scored.contest, arena, options):
            note(news)
        settings = {
            "tournament": tournament.name,
            "command": list(options.command_line),
            "call": options.call,
            "working_folder": str(Path.cwd()),
            "tournament_file": tournament.text,
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - clock, 2),
            "runtime": venue.runtime.name,
            "executor": options.executor,
            "slots": venue.executor.width,
            **rules.model_dump(exclude={"poisoning", *(kind.table for kind in Kind)}),
        }
        record = describe_run(
            scored.contest, venue.shards,
            settings=settings, executor=venue.executor, played=arena.played, notes=notes,
        )  # fmt: skip
        tables = list(scored.leaderboard), list(scored.pairs)
        results = Results(options.out, _summary(tournament, venue), *tables, record | scored.record)
        return export(results, scored.listing, venue.store, reporter.note)


def check_scored(results: Results) -> None:
    """A run in which one side has no scores has failed, although its files are written."""
    if not results.record["judges"]:
        raise CaadError("No defense qualifies as a judge, so the attacks are unscored.")
    if not results.pairs:
        raise CaadError("No attack could play, so the defenses are unscored.")


def _summary(tournament: Tournament, venue: Venue[Any]) -> str:
    return (
        f"{tournament.name}: {len(venue.dataset.examples)} images of {venue.dataset.name}, "
        f"epsilon {', '.join(map(str, venue.rules.epsilon))}, {venue.description}"
    )


def _caveats(venue: Venue[Any]) -> Iterator[str]:
    yield from venue.runtime.caveats
    entries = [player.entry for player in (*venue.attacks, *venue.defenses)]
    if venue.dataset.public and not all(entry.trusted for entry in entries):
        yield f"{venue.dataset.name} is public, so an entry may know its labels by heart."
    fixed = sorted({entry.name for entry in entries if entry.traits.fixed_paths})
    if fixed and not venue.runtime.isolated:
        yield (
            f"This machine's /tmp and /dev/shm are not private here, so {', '.join(fixed)} will "
            "run one launch at a time, and may find what an earlier launch left."
        )
    for name, reason in dict.fromkeys((entry.name, entry.reason) for entry in venue.barred):
        yield f"{name} cannot play: {reason}"


def _news_of_jobs(contest: Contest, arena: Arena, options: Options) -> Iterator[str]:
    reused = {key for jobs in contest.jobs.values() for key in jobs} - arena.played
    if reused:
        yield f"{len(arena.played)} jobs ran, and {len(reused)} came from the store."
    for player, jobs in contest.jobs.items():
        if failed := [key for key in jobs if arena.results[key].status is not Status.OK]:
            entry = player.entry
            when = " earlier (--rerun failed tries again)" if failed[0] in reused else ""
            dashes = ["--"] * entry.name.startswith("-")
            logs = shlex.join(["caad", "logs", str(options.out), *dashes, entry.name])
            yield f"{entry.name} ({entry.track}) failed{when}. To see why: {logs}"
