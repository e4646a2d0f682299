"""Tournament files and presets."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import psutil
from pydantic import (
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from caad import places
from caad.errors import CaadError, explain
from caad.poisoning.rules import Poisoning
from caad.recipe import Recipe
from caad.schema import Amount, Names, OneOrMore, StrictTable
from caad.sweep import variants
from caad.track import EVASION_TRACKS, Kind, Track

CAAD_TRIO = (
    "timm/inception_v3.tf_in1k",
    "timm/inception_v3.tf_adv_in1k",
    "timm/inception_resnet_v2.tf_ens_adv_in1k",
)


class Enrolment(StrictTable):
    """One `[attacks.NAME]` table, or its like. The keys that are not listed here are parameters."""

    model_config = ConfigDict(extra="allow")

    entry: str | None = None
    models: Names | None = None
    team: str | None = None
    trusted: bool = False
    sweep: dict[str, list[Any]] | None = None


def _default_memory_gb() -> float:
    return min(24.0, round(0.8 * psutil.virtual_memory().total / 2**30, 1))


class Allowances(StrictTable):
    """The `[limits]` table."""

    seconds_per_image: Amount = 5.0
    cpu_seconds_per_image: Amount | None = None
    startup_seconds: Amount = 60.0
    job_seconds: Amount | None = None
    memory_gb: Amount = Field(default_factory=_default_memory_gb)
    disk_gb: Amount = 8.0
    log_mb: Amount = 16.0
    processes: int = Field(default=4096, gt=0)


class Training(StrictTable):
    """A `[trained.NAME]` table, or the options of `caad train`. Sizes are in levels of 0-255.

    What is left out comes from the data set's descriptor, or else from the kit's `Plan`.
    """

    recipe: Recipe = Field(strict=False)
    network: str = "small"
    size: int | None = Field(default=None, gt=0, le=1024)
    limit: int | None = Field(default=None, ge=2)
    epochs: int | None = Field(default=None, gt=0)
    epsilon: float | None = Field(default=None, ge=0, le=255)
    steps: int | None = Field(default=None, gt=0)
    sigma: float | None = Field(default=None, ge=0, le=2550)
    batch_size: int | None = Field(default=None, ge=2)
    learning_rate: Amount | None = None
    augment: bool | None = None
    seed: int = Field(default=0, ge=0, lt=1 << 63)

    @field_validator("epsilon", "sigma")
    @classmethod
    def _in_levels(cls, value: float | None) -> float | None:
        if value and value < 1:
            raise ValueError(f"it is counted in levels of 0-255, where {value} is {value * 255:g}")
        return value


class Rules(StrictTable):
    """A tournament file's keys."""

    description: str = ""
    dataset: str = "sample"
    classes: int | None = Field(default=None, ge=2, le=1_000_000)
    first_label: int | None = Field(default=None, ge=0, le=1)
    size: int | None = Field(default=None, gt=0, le=4096)
    limit: int | None = Field(default=None, gt=0)
    epsilon: Annotated[list[int], OneOrMore] = Field(default=[16], min_length=1)
    seed: int = 0
    models: Names = Field(default=list(CAAD_TRIO), min_length=1)
    judges: Names | None = Field(default=None, min_length=1)
    build: Names = []
    trained: dict[str, Training] = {}
    limits: Allowances = Field(default_factory=Allowances)
    attacks: dict[str, Enrolment] = {}
    targeted_attacks: dict[str, Enrolment] = {}
    defenses: dict[str, Enrolment] = {}
    poisoning: Poisoning | None = None
    poisoning_attacks: dict[str, Enrolment] = {}
    training_defenses: dict[str, Enrolment] = {}

    @field_validator("epsilon")
    @classmethod
    def _distinct_levels(cls, epsilons: list[int]) -> list[int]:
        if not all(0 <= epsilon <= 255 for epsilon in epsilons):
            raise ValueError("it is counted in pixel levels, from 0 to 255")
        return sorted(set(epsilons))

    @model_validator(mode="after")
    def _one_discipline(self) -> Self:
        for kind, enrolled in self.enrolments().items():
            if enrolled and kind.poisoning != bool(self.poisoning):
                need = (
                    "need a" if kind.poisoning else "do not go with --budget, --learning-rate or a"
                )
                raise ValueError(f"{kind.table} {need} [poisoning] table")
        if self.poisoning and len(self.models) > 1:
            raise ValueError("poisoning needs `models` to name the one model that is updated")
        if self.poisoning and len(self.epsilon) > 1:
            raise ValueError("poisoning has one epsilon; it is `budget` that may have several")
        return self

    def enrolments(self) -> dict[Kind, dict[str, Enrolment]]:
        return {kind: getattr(self, kind.table) for kind in Kind}

    @property
    def tracks(self) -> list[Track]:
        """Those that are played. The defenses' is the last."""
        return self.poisoning.tracks if self.poisoning else list(EVASION_TRACKS)

    @property
    def common_models(self) -> list[str]:
        """Those that every entry gets, ahead of any that it names."""
        return self.models if self.poisoning else []


@dataclass(frozen=True)
class Tournament:
    """Paths in `rules` are relative to `folder`. `text` is that of its `file`."""

    name: str
    folder: Path
    rules: Rules
    file: Path | None = None
    text: str | None = None

    @property
    def dataset_path(self) -> Path:
        """Where the data set lies, unless it is a named one."""
        return (self.folder / places.expanded(self.rules.dataset)).resolve()


def load_tournament(source: str | dict[str, Any], overrides: dict[str, Any]) -> Tournament:
    """A preset, a file or its keys. `overrides` replace keys; one that is a table is merged in."""
    if isinstance(source, dict):
        written = Tournament("tournament", Path.cwd(), validated(Rules, source))
    else:
        written = _read(source)
    table = written.rules.model_dump()
    for key, value in overrides.items():
        merges = isinstance(value, dict) and isinstance(table.get(key), dict)
        table[key] = table[key] | value if merges else value
    swept = _swept_out(validated(Rules, table), written.name)
    try:
        return replace(written, rules=Rules.model_validate(swept))
    except ValidationError as error:
        raise CaadError(f"{written.file or written.name}: {explain(error)}") from None


def _read(source: str) -> Tournament:
    presets = places.presets()
    path = presets.get(source, places.expanded(source))
    if not path.is_file():
        raise CaadError(f"{source} is neither a preset ({', '.join(presets)}) nor a file.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        rules = Rules.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise CaadError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise CaadError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise CaadError(f"{path}: {explain(error)}") from None
    return Tournament(path.stem, path.resolve().parent, rules, path, text)


def from_options[Table](kind: type[Table], given: dict[str, Any], *keys: str) -> Table:
    """From those of `keys` that the command line has set."""
    return validated(kind, {key: given[key] for key in keys if given[key] is not None})


def validated[Table](kind: type[Table], table: dict[str, Any]) -> Table:
    """A fault in `table` is in the user's options."""
    try:
        return TypeAdapter(kind).validate_python(table)
    except ValidationError as error:
        raise CaadError(f"Bad option: {explain(error)}") from None


def _swept_out(rules: Rules, tournament: str) -> dict[str, Any]:
    """With a table for each variant. In `judges` and `build`, a sweep's name means all of them."""
    keys = rules.model_dump()
    members: dict[str, list[str]] = {}
    for kind in Kind:
        tables: dict[str, Any] = {}
        for name, table in keys[kind.table].items():
            try:
                found = variants(name, table)
                if taken := sorted(found.keys() & tables.keys()):
                    raise ValueError(f"two entries are named {taken[0]}")
            except ValueError as error:
                raise CaadError(f"[{kind.table}.{name}] in {tournament}: {error}") from None
            tables |= found
            members.setdefault(name, []).extend(found)
            if kind.defends and name in (keys["judges"] or []):
                keys["judges"] = [*(judge for judge in keys["judges"] if judge != name), *found]
        keys[kind.table] = tables
    keys["build"] = list({each: 0 for name in rules.build for each in members.get(name, [name])})
    return keys
