"""Which team an entry belongs to. The organiser keeps that beside the entries, never in them."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from pydantic import TypeAdapter, ValidationError

from caad.errors import CaadError, explain
from caad.places import DROP_FOLDERS

ROSTER = "teams.json"


def by_folder(tournament_folder: Path) -> dict[Path, str]:
    """The team of each entry's real path."""
    sides = _sides(tournament_folder)
    return {(side / name).resolve(): team for side in sides for name, team in read(side).items()}


def unread(folders: Iterable[Path], tournament_folder: Path) -> list[Path]:
    others = set(folders) - set(_sides(tournament_folder))
    return sorted(folder / ROSTER for folder in others if os.path.lexists(folder / ROSTER))


def _sides(tournament_folder: Path) -> list[Path]:
    """A roster anywhere else may have come in a team's own folder."""
    roots = Path.cwd(), tournament_folder
    return [(root / side).resolve() for root in roots for side in DROP_FOLDERS]


def same(one: str | None, other: str | None) -> bool:
    """However the name was typed. Entries without a team are nobody's team-mates."""

    def plain(name: str) -> list[str]:
        return normalize("NFKC", name).casefold().split()

    return bool(one and other and plain(one) == plain(other))


def read(side: Path) -> dict[str, str]:
    path = side / ROSTER
    if not path.is_file():
        return {}
    try:
        return TypeAdapter(dict[str, str]).validate_python(json.loads(path.read_bytes()))
    except ValueError as error:
        problem = explain(error) if isinstance(error, ValidationError) else error
        raise CaadError(f'{path} must be like {{"entry": "team"}}: {problem}') from None


def assign(side: Path, name: str, team: str) -> None:
    text = json.dumps(read(side) | {name: team}, indent=2, sort_keys=True, ensure_ascii=False)
    (side / f".{ROSTER}").write_text(text + "\n", encoding="utf-8")
    (side / f".{ROSTER}").replace(side / ROSTER)
