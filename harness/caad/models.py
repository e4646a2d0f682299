"""Find or fetch the models that entries name, before any job starts."""

import json
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from caad import hub, places
from caad.contents import Contents, inside
from caad.entry import Entry
from caad.errors import CaadError, EntryError
from caad.hub import Unavailable
from caad.store import Store

MAX_FILES = 32


@dataclass(frozen=True, eq=False)
class Model:
    """A hub model has a `repository` and a `revision`. `contents` are all that an entry sees."""

    name: str
    contents: Contents
    repository: str | None = None
    revision: str | None = None

    @property
    def classes(self) -> object:
        """The size of its head, if its configuration says."""
        path = self.contents.paths.get("config.json")
        config = path and json.loads(path.read_bytes())
        if not isinstance(config, dict):
            return None
        names = config.get("id2label")  # As transformers has it.
        return config.get("num_classes", len(names) if isinstance(names, dict) else None)


class ModelShelf:
    """Fetches and hashes each model once. `base` anchors the organiser's relative paths.

    `trained` gives the folder of each model that the tournament trains, or None in a dry run.
    """

    def __init__(
        self, store: Store, base: Path, replacements: Mapping[str, str],
        note: Callable[[str], None], trained: Mapping[str, Callable[[], Path | None]],
    ) -> None:  # fmt: skip
        self._trained = {name: cache(train) for name, train in trained.items()}
        self._note = note
        self._store = store
        self._base = base
        self._replacements = replacements
        self._found: dict[tuple[str | Path, bool], Model] = {}

    def for_entry(self, entry: Entry) -> tuple[Model, ...]:
        if entry.models is not None:
            return tuple(map(self.organisers, entry.models))
        return tuple(self._teams(name, entry) for name in entry.metadata.models)

    def organisers(self, name: str) -> Model:
        source = self._replacements.get(name, name)
        folder = self._base / places.expanded(source)
        try:
            if source in self._trained:
                if (trained := self._trained[source]()) is None:
                    return Model(source, Contents({}, source, {}))
                return replace(self._get(trained, organisers=True), name=source)
            if _is_local(source, folder):
                return self._get(folder.resolve(), organisers=True)
            return self._get(source, organisers=True)
        except Unavailable as error:
            raise CaadError(_how_to_supply(name, error)) from None

    def _teams(self, name: str, entry: Entry) -> Model:
        if name in self._replacements:
            return self.organisers(name)
        try:
            folder = entry.folder / name
            if not _is_local(name, folder):
                return _mountable(self._get(name, organisers=False))
            is_folder = os.path.isdir(folder)  # noqa: PTH112 (never raises)
            paths = [folder, *(folder.glob("*") if is_folder else ())]
            if not all(inside(path, entry.folder) for path in paths):
                raise Unavailable("it lies outside the entry's folder")
            if not is_folder:
                raise Unavailable("it is no folder")
            return _mountable(self._get(folder.resolve(), organisers=False))
        except (Unavailable, ValueError) as error:
            raise EntryError(f"its model {name:.200} cannot be had: {error}") from None

    def _get(self, source: str | Path, organisers: bool) -> Model:
        key = source, organisers
        if key not in self._found:
            self._found[key] = (
                Model(str(source), Contents.of(_model_files(source)))
                if isinstance(source, Path)
                else self._from_hub(source, organisers)
            )
        return self._found[key]

    def _from_hub(self, name: str, organisers: bool) -> Model:
        repository, _, asked = name.partition("@")
        pin = f"{'organiser' if organisers else 'team'} {name}"
        pinned = self._store.revisions().get(pin)
        snapshot = hub.cached(repository, pinned, organisers) if pinned else None
        if snapshot is None:
            self._note(f"Fetching {name}")
            try:
                snapshot = hub.download(repository, pinned or asked or None, organisers)
            except hub.Unreachable as error:
                raise CaadError(_how_to_supply(name, error)) from None
        if not pinned:
            self._store.pin_revision(pin, snapshot.name)
        return Model(name, Contents.of(_model_files(snapshot)), repository, snapshot.name)


def whereabouts(name: str, base: Path) -> str:
    """Where the organiser's model is, without fetching it. Raises the errors of `hub`."""
    folder = base / places.expanded(name)
    if _is_local(name, folder):
        _model_files(folder)
        return "is a model folder"
    repository, _, revision = name.partition("@")
    if hub.cached(repository, revision or None, organisers=True):
        return "is in the cache"
    hub.ask_for(repository, revision or None)
    return "can be downloaded"


def _mountable(model: Model) -> Model:
    """Each file becomes a mount, and a runtime that refuses one would stop the whole run."""
    paths = model.contents.paths
    if len(paths) > MAX_FILES:
        raise Unavailable(f"it has more than {MAX_FILES} files of weights")
    if not all(f"{name}{path}".isprintable() for name, path in paths.items()):
        raise Unavailable("the name of one of its files is not plain text")
    return model


def _is_local(name: str, folder: Path) -> bool:
    return os.path.exists(folder) or name.startswith((".", "/", "~"))  # noqa: PTH110 (never raises)


def _model_files(folder: Path) -> dict[str, Path]:
    """The configuration and the weights. Whatever else lies in the folder reaches no entry."""
    weights = hub.weights_in(folder)
    if not weights or not (folder / "config.json").is_file():
        raise Unavailable(f"{folder} does not hold both a config.json and weights")
    try:
        json.loads((folder / "config.json").read_bytes())
    except (ValueError, RecursionError) as error:
        raise Unavailable(f"{folder / 'config.json'} is not valid JSON: {error}") from None
    return {path.name: path.resolve() for path in hub.matching(folder, ("*config.json",)) + weights}


def _how_to_supply(name: str, reason: object) -> str:
    return (
        f"The model {name} cannot be had: {reason}.\n"
        "To supply it, put its config.json and model.safetensors in a folder, or make one from a "
        "checkpoint with `caad model`, and add\n"
        f"  --model {shlex.quote(f'{name}=FOLDER')}"
    )
