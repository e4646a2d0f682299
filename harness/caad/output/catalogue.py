"""`caad list`: the presets, data sets, baselines and team folders at hand."""

import json
import tomllib
from pathlib import Path

from rich.console import Console

from caad import places
from caad.discovery import team_folders
from caad.errors import EntryError
from caad.metadata import read_metadata
from caad.output.terminal import add_row, make_table, say


def show_catalogue(console: Console) -> None:
    sections = {
        "Presets": (["name", "what it is"], _described(places.presets())),
        "Data sets": (["name", "what it is"], _described(places.dataset_descriptors())),
        "Baselines": (
            ["name", "type", "what it is", "parameters"],
            [_entry_row(folder) for folder in places.BASELINES.values()],
        ),
        "Team folders in ./submissions and ./defenses": (
            ["name", "type", "what it is", "parameters"],
            [_entry_row(folder) for folder in team_folders([])],
        ),
    }
    for title, (header, rows) in sections.items():
        table = make_table(title, header)
        for row in rows:
            add_row(table, row)
        if rows:
            console.print(table)
        else:
            say(console, f"{title}: none")
        console.print()
    say(console, f"`caad new` starts an entry from a baseline. They lie in {places.SHIPPED}")


def _described(files: dict[str, Path]) -> list[list[str]]:
    return [
        [name, tomllib.loads(path.read_text(encoding="utf-8"))["description"]]
        for name, path in files.items()
    ]


def _entry_row(folder: Path) -> list[str]:
    try:
        metadata = read_metadata(folder)
    except EntryError as error:
        return [folder.name, "invalid", str(error), ""]
    params = " ".join(f"{name}={json.dumps(value)}" for name, value in metadata.params.items())
    return [folder.name, " ".join(metadata.type), metadata.description or "", params]
