"""Find or fetch the models that entries name, before any job starts."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from caad import places
from caad.contents import Contents, inside
from caad.entry import Entry
from caad.errors import CaadError, EntryError
from caad.store import Store

SAFE_WEIGHTS = ("*.safetensors",)
PICKLED_WEIGHTS = ("*.bin", "*.pth", "*.pth.tar")


@dataclass(frozen=True, eq=False)
class Model:
    """A hub model has a `repository` and a `revision`. `contents` are all that an entry sees."""

    name: str
    contents: Contents
    repository: str | None = None
    revision: str | None = None


class _Unavailable(Exception):
    """There is no such model to be had. Whose fault that is depends on who named it."""


class ModelShelf:
    """Fetches and hashes each model once. `base` anchors the organiser's relative paths."""

    def __init__(
        self, store: Store, base: Path, replacements: Mapping[str, str], note: Callable[[str], None]
    ) -> None:
        self._note = note
        self._store = store
        self._base = base
        self._replacements = replacements
        self._found: dict[tuple[str | Path, bool], Model] = {}

    def for_entry(self, entry: Entry) -> tuple[Model, ...]:
        if entry.models is not None:
            return tuple(map(self._organisers, entry.models))
        return tuple(self._teams(name, entry) for name in entry.metadata.models)

    def _organisers(self, name: str) -> Model:
        source = self._replacements.get(name, name)
        folder = self._base / Path(source).expanduser()
        try:
            if _is_local(source, folder):
                return self._get(folder.resolve(), organisers=True)
            return self._get(source, organisers=True)
        except _Unavailable as error:
            raise CaadError(_how_to_supply(name, error)) from None

    def _teams(self, name: str, entry: Entry) -> Model:
        if name in self._replacements:
            return self._organisers(name)
        try:
            folder = entry.folder / name
            if not _is_local(name, folder):
                return self._get(name, organisers=False)
            if not inside(folder, entry.folder) or not all(
                inside(path, entry.folder) for path in folder.glob("*")
            ):
                raise _Unavailable("it lies outside the entry's folder")
            return self._get(folder.resolve(), organisers=False)
        except (_Unavailable, ValueError) as error:
            raise EntryError(f"its model {name} cannot be had: {error}") from None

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
        if not pinned:
            self._note(f"Fetching {name}")
        snapshot = _download(repository, pinned or asked or None, organisers, bool(pinned))
        if not pinned:
            self._store.pin_revision(pin, snapshot.name)
        return Model(name, Contents.of(_model_files(snapshot)), repository, snapshot.name)


def _is_local(name: str, folder: Path) -> bool:
    return os.path.isdir(folder) or name.startswith((".", "/", "~"))  # noqa: PTH112 (never raises)


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file()]


def _model_files(folder: Path) -> dict[str, Path]:
    """The configuration and the weights. Whatever else lies in the folder reaches no entry."""
    weights = _matching(folder, SAFE_WEIGHTS) or _matching(folder, PICKLED_WEIGHTS)
    if not weights or not (folder / "config.json").is_file():
        raise _Unavailable(f"{folder} does not hold both a config.json and weights")
    try:
        json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise _Unavailable(f"{folder / 'config.json'} is not valid JSON: {error}") from None
    return {path.name: path.resolve() for path in _matching(folder, ("*config.json",)) + weights}


def _download(repository: str, revision: str | None, organisers: bool, pinned: bool) -> Path:
    from huggingface_hub import constants, errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    # The hub's shared cache may hold private models, which no team's metadata may reach.
    cache = places.cache() / "hub-public"
    if organisers:
        chosen = places.chosen_cache()
        cache = chosen / "hub" if chosen else Path(constants.HF_HUB_CACHE)

    def snapshot(weights: tuple[str, ...], offline: bool) -> Path:
        return Path(
            snapshot_download(
                repository,
                revision=revision,
                allow_patterns=["*config.json", *weights],
                ignore_patterns=["*/*"],
                cache_dir=cache,
                token=None if organisers else False,
                local_files_only=offline,
            )
        )

    if pinned:
        try:
            folder = snapshot(SAFE_WEIGHTS, offline=True)
            _model_files(folder)
            return folder
        except (OSError, _Unavailable):
            pass  # It has left the cache since; fetch the same revision again.
    try:
        folder = snapshot(SAFE_WEIGHTS, offline=False)
        return folder if _matching(folder, SAFE_WEIGHTS) else snapshot(PICKLED_WEIGHTS, False)
    except errors.HFValidationError:
        raise _Unavailable("it is neither a folder nor a hub name such as timm/NAME") from None
    except Exception as error:
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        code = getattr(response, "status_code", None)
        if code in (401, 403, 404):
            raise _Unavailable(f"the hub has no such model, or refuses it (HTTP {code})") from None
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise CaadError(_how_to_supply(repository, f"its download failed ({cause})")) from None


def _how_to_supply(name: str, reason: object) -> str:
    return (
        f"The model {name} cannot be had: {reason}.\n"
        "To supply it, put its config.json and model.safetensors in a folder and add\n"
        f"  --model {name}=FOLDER"
    )
