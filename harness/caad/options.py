"""The options of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from caad import places
from caad.errors import CaadError


class RuntimeName(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    SANDBOX = "sandbox"
    PROCESS = "process"


class DeviceName(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class ExecutorName(StrEnum):
    LOCAL = "local"
    RAY = "ray"


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run a tournament, as opposed to its rules. See `caad run --help`.

    A run that Python started has a `call` in place of a `command_line`. Without `train`, a model
    that the tournament has yet to train is left empty.
    """

    out: Path
    entries: Sequence[Path] = ()
    baselines: bool = True
    runtime: str = "auto"
    images: Mapping[str, str] = field(default_factory=dict)
    models: Mapping[str, str] = field(default_factory=dict)
    trust: Sequence[str] = ()
    build: Sequence[str] = ()
    device: str = "auto"
    gpus: Sequence[int] = ()
    jobs: int | None = None
    executor: str = "local"
    address: str | None = None
    rerun: Sequence[str] = ()
    all_classifications: bool = False
    train: bool = True
    command_line: Sequence[str] = ("caad", "run")
    call: str | None = None

    def __post_init__(self) -> None:
        choices = {"runtime": RuntimeName, "device": DeviceName, "executor": ExecutorName}
        for key, names in choices.items():
            if (value := getattr(self, key)) not in list(names):
                raise CaadError(f"The {key} is one of {', '.join(names)}; got {value!r}.")
        if self.jobs is not None and self.jobs < 1:
            raise CaadError(f"jobs is at least 1; got {self.jobs}.")
        if self.address is not None and self.executor != ExecutorName.RAY:
            raise CaadError("An address is that of a Ray cluster. Add --executor ray.")


def dataset_name(given: str) -> str:
    named = given in places.dataset_descriptors()
    return given if named else str(places.expanded(given).absolute())


def anchored(model: str) -> str:
    """A folder in an option is relative to here, not to the tournament file."""
    path = places.expanded(model)
    return str(path.absolute()) if path.exists() or model.startswith(".") else model
