"""Who plays: the tournament's own entries, and the folders that teams dropped in."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from caad import places
from caad.entry import Barred, Entry, mentions_kit, read_contents
from caad.errors import CaadError, EntryError
from caad.metadata import check_parameters, read_metadata
from caad.tournament import Enrolment, Tournament
from caad.track import Track

DROP_FOLDERS = ("submissions", "defenses")


def assemble(
    tournament: Tournament, paths: Sequence[Path], *, baselines: bool, trust: Collection[str]
) -> list[Entry | Barred]:
    """Every entry of the run. With no `paths`, team folders come from the working directory."""
    lineup: list[Entry | Barred] = []
    for track, enrolments in tournament.rules.enrolments().items():
        for name, enrolment in enrolments.items():
            try:
                folder = _locate(enrolment.entry or name, tournament.folder)
                if baselines or folder not in places.BASELINES.values():
                    lineup += _enter(folder, name, track, enrolment, tournament)
            except ValueError as error:
                raise CaadError(f"[{track}s.{name}] in {tournament.name}: {error}") from None

    enrolled = {(entry.folder, entry.track) for entry in lineup}
    barred = {entry.folder for entry in lineup if isinstance(entry, Barred)}
    for path in team_folders(paths):
        found = _enter(path.resolve(), path.name, None, Enrolment(), tournament)
        lineup += [
            e for e in found if (e.folder, e.track) not in enrolled and e.folder not in barred
        ]

    _check_names(lineup)
    check_known("--trust", trust, [entry.name for entry in lineup])
    return [
        replace(entry, trusted=True) if isinstance(entry, Entry) and entry.name in trust else entry
        for entry in lineup
    ]


def team_folders(paths: Sequence[Path]) -> list[Path]:
    """The entries at or below `paths`, or else those in ./submissions and ./defenses."""
    folders: list[Path] = []
    for path in paths:
        found = list(_search(path.resolve(), set())) if path.is_dir() else []
        if not found:
            raise CaadError(f"--entries {path}: there is no metadata.json at or below this path.")
        folders += found
    if not paths:
        for side in filter(Path.is_dir, map(Path, DROP_FOLDERS)):
            for folder in _subfolders(side.absolute()):
                # A dropped folder with no metadata is listed as invalid, not passed over.
                folders += list(_search(folder, set())) or [folder]
    return list(dict.fromkeys(folders))


def check_known(what: str, names: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(names) - set(known)):
        choices = ", ".join(sorted(set(known)))
        raise CaadError(f"{what} names {', '.join(unknown)}, which is not among: {choices}.")


def _search(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (folder / "metadata.json").exists():
        yield folder
    elif folder.resolve() not in seen:
        seen.add(folder.resolve())
        for child in _subfolders(folder):
            yield from _search(child, seen)


def _subfolders(folder: Path) -> list[Path]:
    """Baselines enter through a tournament, so a search from above passes over them."""
    ours = {"baselines"} if folder.name in DROP_FOLDERS else set()
    return [
        child
        for child in sorted(folder.iterdir())
        if child.is_dir() and not child.name.startswith((".", "__")) and child.name not in ours
    ]


def _locate(entry: str, base: Path) -> Path:
    folder = places.BASELINES.get(entry) or (base / Path(entry).expanduser()).resolve()
    if not folder.is_dir():
        raise ValueError(
            f"{entry!r} is neither a baseline ({', '.join(places.BASELINES)}) nor a folder. "
            'Give entry = "PATH", relative to the tournament file.'
        )
    return folder


def _enter(
    folder: Path, name: str, track: Track | None, enrolment: Enrolment, tournament: Tournament
) -> list[Entry | Barred]:
    """The folder in `track`, or in each that it declares. ValueError is the tournament's fault."""
    tracks = [track or (Track.DEFENSE if "defense" in folder.parent.name else Track.ATTACK)]
    try:
        metadata = read_metadata(folder)
        if track and track not in metadata.type:
            raise ValueError(f"the type of {folder} is {' and '.join(metadata.type)}, not {track}")
        tracks = [track] if track else metadata.type
        contents = read_contents(folder, metadata)
    except EntryError as error:
        return [Barred(name, track, folder, str(error)) for track in tracks]

    params = enrolment.model_extra or {}
    check_parameters(metadata, params)
    models = enrolment.models
    if not models and metadata.needs_models and not metadata.models:
        models = tournament.rules.models
    uses_kit = mentions_kit(contents)
    baseline = folder in places.BASELINES.values()
    return [
        Entry(
            name=name,
            track=track,
            folder=folder,
            metadata=metadata,
            contents=contents,
            uses_kit=uses_kit,
            params=metadata.params | params,
            models=models or None,
            team=enrolment.team,
            baseline=baseline,
            trusted=baseline or enrolment.trusted,
        )
        for track in tracks
    ]


def _check_names(lineup: list[Entry | Barred]) -> None:
    taken: dict[tuple[Track, str], Entry | Barred] = {}
    for entry in lineup:
        first = taken.setdefault((entry.track, entry.name.casefold()), entry)
        if first is not entry:
            raise CaadError(
                f"Two entries in the {entry.track} track are named {entry.name}: "
                f"{first.folder} and {entry.folder}. Rename one."
            )
