"""What the referee tells an entry, through `CAAD_*` variables."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class Settings:
    """`models` are hub names or folders; `deadline` is a Unix time; `device` is a torch name."""

    params: dict[str, Any]
    models: list[str]
    seed: int
    classes: int
    first_label: int
    device: str
    deadline: float

    @classmethod
    def from_environment(cls) -> Self:
        """Read the variables. An entry run by hand gets the defaults in its `metadata.json`."""
        path = Path(sys.argv[0]).with_name("metadata.json")
        metadata = json.loads(path.read_bytes()) if path.exists() else {}
        variable = os.environ.get
        return cls(
            params=metadata.get("params", {}) | json.loads(variable("CAAD_PARAMS", "{}")),
            models=json.loads(variable("CAAD_MODELS", "[]")) or metadata.get("models", []),
            seed=int(variable("CAAD_SEED", "0")),
            classes=int(variable("CAAD_CLASSES", "1000")),
            first_label=int(variable("CAAD_FIRST_LABEL", "1")),
            device=variable("CAAD_DEVICE", "auto"),
            deadline=float(variable("CAAD_DEADLINE", "inf")),
        )
