"""`caad check`: try one entry on a few images, and find what a contest would hold against it."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from caad import places
from caad.entry import Barred, Entry
from caad.errors import CaadError
from caad.findings import Finding, Verdict
from caad.lineup import Lineup, assemble, without_rivals
from caad.metadata import Metadata
from caad.options import Options
from caad.play import Arena
from caad.referee import discipline_of
from caad.reporter import Reporter
from caad.tournament import Tournament
from caad.venue import open_venue

OK, NOTE, FAIL = Verdict


def check_entry(
    folder: Path, tournament: Tournament, options: Options, reporter: Reporter
) -> Iterator[Finding]:
    """`options.out` is not used: a check stores nothing."""
    tournament = without_rivals(tournament, folder)
    everyone = assemble(tournament, replace(options, entries=[folder]))
    ours = [entry for entry in everyone if entry.folder == folder.resolve()]
    entries = [entry for entry in ours if isinstance(entry, Entry)]
    if not ours:
        raise CaadError(
            f"{tournament.name} has no track for an entry of the type of {folder.name}. Choose "
            "another with --tournament."
        )
    if not entries:
        yield from _barred(ours, "entry")
        return
    yield from _files(entries[0])

    discipline = discipline_of(tournament.rules)
    short = replace(tournament, rules=discipline.shorten(tournament.rules))
    partners = discipline.partners(entries, everyone, tournament)
    lineup: Lineup = [*entries, *partners, *discipline.officials(tournament)]
    places.cache().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=places.cache(), prefix="check-") as out,
        open_venue(
            short, replace(options, out=Path(out)), lineup, discipline.gather, reporter,
            reporter.note,
        ) as venue,
    ):  # fmt: skip
        yield from _barred([*venue.barred], "image and models")
        if venue.barred:
            return
        images = len(venue.dataset.examples)
        yield Finding(
            OK, "setting", f"{images} images of {venue.dataset.name}, {venue.description}"
        )
        yield from (Finding(NOTE, "setting", caveat) for caveat in venue.runtime.caveats)

        arena = Arena(venue.store, venue.executor, reporter, trial=True)
        players = [
            player for player in (*venue.attacks, *venue.defenses) if player.entry in entries
        ]
        for player, finding in discipline.try_out(players, venue, arena, tournament.rules):
            topic = f"{player.entry.track}: {finding.topic}" if len(players) > 1 else finding.topic
            yield replace(finding, topic=topic)


def _barred(lineup: Lineup, topic: str) -> Iterator[Finding]:
    reasons = dict.fromkeys(entry.reason for entry in lineup if isinstance(entry, Barred))
    return (Finding(FAIL, topic, reason) for reason in reasons)


def _files(entry: Entry) -> Iterator[Finding]:
    metadata = entry.metadata
    kinds = " and ".join(metadata.type)
    yield Finding(OK, "metadata", f"{entry.name}: {kinds}, started by {metadata.entry_point}")
    written = json.loads((entry.folder / "metadata.json").read_bytes())
    if ignored := [key for key in written if key not in Metadata.model_fields]:
        yield Finding(NOTE, "metadata", f"these keys mean nothing to caad: {', '.join(ignored)}")
    if scripts := entry.traits.windows_scripts:
        yield Finding(NOTE, "files", f"run without their BOM and CRLF: {', '.join(scripts)}")
