"""`caad new` and `caad add`: put an entry into ./submissions or ./defenses."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from caad import places, teams
from caad.archive import MAX_GB, archive_stem, checked_archive
from caad.contents import Contents
from caad.discovery import entries_below, team_folders
from caad.entry import read_contents
from caad.errors import CaadError, EntryError
from caad.metadata import read_metadata
from caad.tournament import load_tournament
from caad.track import Kind

STARTERS = {
    Kind.ATTACK: "bim",
    Kind.TARGETED: "bim",
    Kind.DEFENSE: "classifier",
    Kind.POISONING: "coes",
    Kind.TRAINING_DEFENSE: "plain_update",
}
FIRST_STEPS = 3  # So that the first try takes seconds on a CPU.
REPLACED = ".replaced"


@dataclass(frozen=True)
class Added:
    """`previous` is where the version that it replaced is kept."""

    folder: Path
    kinds: list[Kind]
    previous: Path | None


def new_entry(kind: Kind, name: str, baseline: str | None) -> Path:
    """A copy of a baseline, for `kind` alone."""
    fitting = [n for n, folder in places.BASELINES.items() if kind in read_metadata(folder).type]
    chosen, baseline = baseline, baseline or STARTERS[kind]
    if baseline not in fitting:
        raise CaadError(f"--from {baseline}: the baselines of this type are {', '.join(fitting)}.")
    folder = _destination([kind], name, advice="Choose another name.")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "entry")
        Contents.of_folder(places.BASELINES[baseline]).copy_to(draft)
        metadata = json.loads((draft / "metadata.json").read_bytes())
        metadata |= {"type": kind, "description": f"Started from {baseline}"}
        if not chosen and baseline == "bim":
            metadata["params"]["steps"] = FIRST_STEPS
        (draft / "metadata.json").write_text(
            json.dumps(metadata, indent=2) + "\n", encoding="utf-8"
        )
        _spell_out(baseline, draft / "main.py")
        for path in draft.iterdir():
            path.chmod(0o644)
        install(partial(shutil.move, draft), folder)
    return folder


def _spell_out(baseline: str, main: Path) -> None:
    """Where a baseline calls one of the kit's methods, the copy gets its source to edit."""
    for method in places.KIT.glob(f"*/{baseline}.py"):
        imports, _, body = method.read_text(encoding="utf-8").partition("\n\n\n")
        *_, own_imports, launch = main.read_text(encoding="utf-8").split("\n\n")
        runner = own_imports.splitlines()[-1]
        main.write_text(f"{imports}\n{runner}\n\n\n{body}\n\n{launch}", encoding="utf-8")


def usual_preset(folder: Path) -> str:
    """The one that has a track for this entry."""
    with suppress(EntryError):
        return preset_for(read_metadata(folder).type[0])
    return "quick"


def preset_for(kind: Kind) -> str:
    return "poisoning" if kind.poisoning else "quick"


def add_entry(
    source: Path, *, name: str | None, team: str | None, replace: bool, max_gb: float
) -> Added:
    """A folder that is in its place already only gets its `team`."""
    if team is not None and not team.strip():
        raise CaadError("--team needs a name.")
    with opened_entry(source, max_gb) as origin:
        try:
            metadata = read_metadata(origin)
            contents = read_contents(origin, metadata)
        except EntryError as error:
            raise CaadError(f"{source} is refused: {error}.") from None
        lies = Path(os.path.relpath(origin))
        previous = None
        if lies.absolute() in team_folders([]) and name in (None, lies.name):
            folder = lies
        else:
            name = entry_name(source) if name is None else name
            advice = "Add --replace, which keeps the old version, or choose another --name."
            folder = _destination(metadata.type, name, advice=advice, replace=replace)
            teams.read(folder.parent)  # A damaged roster stops us before anything has changed.
            put = partial(shutil.move, origin) if source.is_file() else contents.copy_to
            previous = install(put, folder)
    if team:
        side, *below = folder.parts
        teams.assign(Path(side), "/".join(below), team.strip())
    return Added(folder, metadata.type, previous)


def entry_name(source: Path) -> str:
    """An archive's own name goes before that of its wrapping folder, often just `submission`."""
    return archive_stem(source) or (source.resolve() if source.name in ("", "..") else source).name


@contextmanager
def opened_entry(source: Path, max_gb: float = MAX_GB) -> Iterator[Path]:
    """The folder of the one entry in a folder or an archive, however deeply it is wrapped."""
    if source.is_dir():
        yield _only_entry(source, source)
    elif source.is_file():
        # Beside the entries rather than in /tmp, which may be small and held in memory.
        with (
            checked_archive(source, max_gb) as unpack,
            tempfile.TemporaryDirectory(dir=Path.cwd(), prefix=".caad-") as scratch,
        ):
            folder = Path(scratch, entry_name(source).strip(".") or "entry")
            unpack(folder)
            yield _only_entry(folder, source)
    else:
        raise CaadError(f"{source} is neither a folder nor an archive.")


def _only_entry(folder: Path, source: Path) -> Path:
    found = [path for path in entries_below(folder) if path == folder or not path.is_symlink()]
    if not found:
        raise CaadError(f"{source} holds no metadata.json.")
    if len(found) > 1:
        names = ", ".join(str(path.relative_to(folder)) for path in found)
        raise CaadError(f"{source} holds several entries: {names}. Give each folder by itself.")
    return found[0]


def check_place(folder: Path, replace: bool) -> None:
    """Whether a trained defense can go to `folder`."""
    advice = "Add --replace, which keeps the old version, or choose another --out."
    if folder.parent.resolve() == _side([Kind.DEFENSE]).resolve():
        _destination([Kind.DEFENSE], folder.name, advice=advice, replace=replace)
    if os.path.lexists(folder) and not (replace and (folder / "metadata.json").is_file()):
        advice = "It is no entry to replace, so choose another --out." if replace else advice
        raise CaadError(f"{folder} exists already. {advice}")
    if folder.name in ("", ".."):
        raise CaadError(f"--out {folder} names no folder of its own.")


def _side(kinds: list[Kind]) -> Path:
    return Path("defenses" if kinds[0].defends else "submissions")


def _destination(kinds: list[Kind], name: str, *, advice: str, replace: bool = False) -> Path:
    """Refuses a name that would hide the entry, or stop a run by clashing with another."""
    unfit = not name.strip() or not name.isprintable() or len(name.encode()) > 200
    if unfit or "/" in name or name.startswith(places.HIDDEN):
        raise CaadError(
            f"{name!r:.60} cannot name an entry. A name is a short line of text with no /, and "
            "does not start with . or __."
        )
    presets = [load_tournament(preset, {}).rules.enrolments() for preset in places.presets()]
    ours = {each for preset in presets for kind in kinds for each in preset.get(kind, {})}
    if name.casefold() in {*ours, "baselines", "failed", teams.ROSTER}:
        raise CaadError(f"The name {name} is taken by caad or its presets. Choose another.")
    folder = _side(kinds) / name
    beside = [path.absolute() for path in folder.parent.glob("*")]
    nested = [path for path in team_folders([]) if path.is_relative_to(folder.parent.absolute())]
    for other in beside + nested:
        if other.name.casefold() == name.casefold():
            if not other.is_relative_to(folder.absolute()):
                raise CaadError(f"The name {name} is taken by {other}. Choose another.")
            if not replace:
                raise CaadError(f"{folder} exists already. {advice}")
    return folder


def install(put: Callable[[Path], object], folder: Path) -> Path | None:
    """The entry appears whole, by a rename. Returns where its earlier version is kept."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    previous = None
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".caad-") as scratch:
        put(Path(scratch, "entry"))
        if folder.exists():
            previous = places.dated_folder(folder.parent / REPLACED / folder.name)
            previous.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(previous)
        Path(scratch, "entry").rename(folder)
    return previous
