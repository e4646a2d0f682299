"""An entry's `metadata.json`."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator

from caad.contents import inside
from caad.errors import EntryError, explain
from caad.schema import Names, OneOrMore
from caad.track import Kind

OUR_IMAGE = "caad-entry"
MAX_BYTES = 1 << 16
MAX_MODELS = 64


class Metadata(BaseModel):
    """Other keys are ignored, since entries of 2017 carry their own."""

    model_config = ConfigDict(frozen=True)

    type: Annotated[list[Kind], OneOrMore] = Field(min_length=1)
    entry_point: str = Field(pattern=r"^[^\x00]+$")
    container: str | None = None
    container_gpu: str | None = None
    description: str | None = None
    models: Names = Field(default=[], max_length=MAX_MODELS)
    needs_models: bool = False
    uses_deadline: bool = False
    params: dict[str, JsonValue] = {}

    @field_validator("type")
    @classmethod
    def _one_side(cls, kinds: list[Kind]) -> list[Kind]:
        if len({kind.defends for kind in kinds}) > 1:
            raise ValueError("an entry cannot both attack and defend")
        return list(dict.fromkeys(kinds))

    @field_validator("params")
    @classmethod
    def _fit_a_variable(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if len(json.dumps(params)) > MAX_BYTES:
            raise ValueError(f"they take more than {MAX_BYTES >> 10} KB")
        return params

    def image(self, gpu: bool) -> str | None:
        preferred = self.container_gpu if gpu else self.container
        return preferred or self.container or self.container_gpu or None


def read_metadata(folder: Path) -> Metadata:
    path = folder / "metadata.json"
    try:
        if not path.is_file() or not inside(path, folder):
            raise EntryError("it has no metadata.json")
        if path.stat().st_size > MAX_BYTES:
            raise EntryError(f"metadata.json is larger than {MAX_BYTES >> 10} KB")
        return Metadata.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise EntryError(f"metadata.json cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise EntryError("metadata.json is not UTF-8 text") from None
    except ValidationError as error:
        raise EntryError(f"metadata.json: {explain(error)}") from None


def check_parameters(metadata: Metadata, given: dict[str, Any]) -> None:
    """Raise ValueError unless each parameter is declared, and of the kind of its default."""
    for name, value in given.items():
        if name not in metadata.params:
            known = ", ".join(metadata.params) or "none"
            raise ValueError(f"unknown parameter {name!r}; this entry's parameters: {known}")
        default = metadata.params[name]
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError(f"{name} is {value}, which JSON cannot carry to the entry") from None
        widened = type(value) is int and type(default) is float
        if default is not None and type(value) is not type(default) and not widened:
            raise ValueError(f"{name} is {value!r}, but must be of the same kind as {default!r}")
