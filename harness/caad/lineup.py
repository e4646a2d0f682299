"""Who plays: the tournament's own entries, and the folders that teams dropped in."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from caad import places, teams
from caad.contents import Contents
from caad.data.labels import some
from caad.discovery import is_teams_link, team_folders
from caad.entry import Barred, Entry, Traits, read_contents, read_traits
from caad.errors import CaadError, EntryError
from caad.metadata import check_parameters, read_metadata
from caad.options import Options
from caad.tournament import Enrolment, Tournament
from caad.track import Kind, Track

Lineup = list[Entry | Barred]


def assemble(
    tournament: Tournament, options: Options, dropped: bool = True,
    note: Callable[[str], None] = lambda text: None,
) -> Lineup:  # fmt: skip
    """Every entry of the run. With no `entries`, the `dropped` team folders are those here."""
    lineup: Lineup = []
    read = cache(_read)  # A sweep enters one folder many times, and its weights are hashed once.
    for kind, enrolments in tournament.rules.enrolments().items():
        for name, enrolment in enrolments.items():
            try:
                folder = _locate(enrolment.entry or name, tournament.folder)
                if options.baselines or folder not in places.BASELINES.values():
                    lineup += _enter(folder, name, kind, enrolment, tournament, read)
            except ValueError as error:
                raise CaadError(f"[{kind.table}.{name}] in {tournament.name}: {error}") from None

    enrolled = {(entry.folder, entry.track) for entry in lineup}
    barred = {entry.folder for entry in lineup if isinstance(entry, Barred)}
    for path in team_folders(options.entries) if dropped else ():
        found = _enter(path.resolve(), path.name, None, Enrolment(), tournament, read)
        if is_teams_link(path, options.entries):
            reason = "it is a link inside a team's folder, and may lead to another's entry"
            found = [Barred(path.name, entry.track, path, reason) for entry in found]
        lineup += [
            e for e in found if (e.folder, e.track) not in enrolled and e.folder not in barred
        ]
    check_known("build", tournament.rules.build, [entry.name for entry in lineup])
    lineup = _with_consents(_with_teams(lineup, tournament), tournament, options)
    playing = [entry for entry in lineup if entry.track in tournament.rules.tracks]
    active = {entry.folder for entry in playing}
    if idle := {entry.folder: entry.name for entry in lineup if entry.folder not in active}:
        note(f"Not playing, as this tournament has no track for them: {some([*idle.values()])}")
    _check_names(playing)
    return playing


def baseline_entry(name: str, track: Track, tournament: Tournament) -> Lineup:
    """With its defaults, whether or not the tournament lists it."""
    found = _enter(places.BASELINES[name], name, track.kind, Enrolment(), tournament, _read)
    return [entry for entry in found if entry.track is track]


def without_rivals(tournament: Tournament, folder: Path) -> Tournament:
    """As a team has it, which lacks the other teams' folders."""

    def stays(name: str, enrolment: Enrolment) -> bool:
        entry = enrolment.entry or name
        path = tournament.folder / places.expanded(entry)
        return entry in places.BASELINES or path.resolve() == folder.resolve()

    tables = {
        kind.table: {name: each for name, each in enrolments.items() if stays(name, each)}
        for kind, enrolments in tournament.rules.enrolments().items()
    }
    names = {folder.resolve().name}.union(*tables.values())
    build = [name for name in tournament.rules.build if name in names]
    return replace(tournament, rules=tournament.rules.model_copy(update=tables | {"build": build}))


def _with_consents(lineup: Lineup, tournament: Tournament, options: Options) -> Lineup:
    check_known("--trust", options.trust, [entry.name for entry in lineup])
    check_known("--build", options.build, [entry.name for entry in lineup])

    def consented(entry: Entry) -> Entry:
        may_build = entry.name in (*options.build, *tournament.rules.build)
        if may_build and "Dockerfile" not in entry.contents.paths:
            raise CaadError(f"{entry.name} is to be built, but has no Dockerfile.")
        trusted = entry.trusted or entry.name in options.trust
        return replace(entry, trusted=trusted, may_build=may_build)

    return [consented(entry) if isinstance(entry, Entry) else entry for entry in lineup]


def check_known(what: str, names: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(names) - set(known)):
        choices = ", ".join(sorted(set(known)))
        raise CaadError(f"{what} names {', '.join(unknown)}, which is not among: {choices}.")


def _with_teams(lineup: Lineup, tournament: Tournament) -> Lineup:
    """The tournament file's word goes before that of `caad add --team`."""
    roster = teams.by_folder(tournament.folder)

    def team(entry: Entry) -> str | None:
        listed = map(roster.get, (entry.folder, *entry.folder.parents))
        return entry.team or next(filter(None, listed), None)

    return [replace(e, team=team(e)) if isinstance(e, Entry) else e for e in lineup]


def _locate(entry: str, base: Path) -> Path:
    folder = places.BASELINES.get(entry) or (base / places.expanded(entry)).resolve()
    if not folder.is_dir():
        raise ValueError(
            f"{entry!r} is neither a baseline ({', '.join(places.BASELINES)}) nor a folder. "
            'Give entry = "PATH", relative to the tournament file.'
        )
    return folder


def _read(folder: Path) -> tuple[Contents, Traits]:
    metadata = read_metadata(folder)
    contents = read_contents(folder, metadata)
    return contents, read_traits(contents, metadata)


def _enter(
    folder: Path, name: str, kind: Kind | None, enrolment: Enrolment, tournament: Tournament,
    read: Callable[[Path], tuple[Contents, Traits]],
) -> Lineup:  # fmt: skip
    """The folder as a `kind`, or as each that it declares. ValueError is the tournament's fault."""
    likeliest = tournament.rules.tracks[-1 if "defense" in folder.parent.name else 0]
    tracks = kind.tracks if kind else [likeliest]
    try:
        metadata = read_metadata(folder)
        if kind and kind not in metadata.type:
            raise ValueError(f"the type of {folder} is {' and '.join(metadata.type)}, not {kind}")
        tracks = [track for each in ([kind] if kind else metadata.type) for track in each.tracks]
        contents, traits = read(folder)
    except EntryError as error:
        return [Barred(name, track, folder, str(error)) for track in tracks]

    params = enrolment.model_extra or {}
    check_parameters(metadata, params)
    models = enrolment.models
    if not models and metadata.needs_models and not metadata.models:
        models = tournament.rules.models
    baseline = folder in places.BASELINES.values()
    return [
        Entry(
            name=name,
            track=track,
            folder=folder,
            metadata=metadata,
            contents=contents,
            traits=traits,
            params=metadata.params | params,
            models=models or None,
            team=enrolment.team,
            baseline=baseline,
            trusted=baseline or enrolment.trusted,
        )
        for track in tracks
    ]


def _check_names(lineup: Lineup) -> None:
    taken: dict[tuple[Track, str], Entry | Barred] = {}
    for entry in lineup:
        first = taken.setdefault((entry.track, entry.name.casefold()), entry)
        if first is not entry:
            raise CaadError(
                f"Two entries in the {entry.track} track are named {entry.name}: "
                f"{first.folder} and {entry.folder}. Rename one, or enter it with caad add --name."
            )
