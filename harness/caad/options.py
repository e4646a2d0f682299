"""The options of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run a tournament, as opposed to its rules. See `caad run --help`."""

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
    rerun: Sequence[str] = ()
    command_line: Sequence[str] = ("caad", "run")
