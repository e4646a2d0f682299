"""Plain processes: limits, but no isolation."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from caad.runtimes import host
from caad.runtimes.runtime import Command, Running


class ProcessRuntime:
    name = "process"
    isolated = False

    def __init__(self) -> None:
        self.cores: Sequence[int] = host.available_cores()
        self.caveats: Sequence[str] = [
            host.OWN_PYTHON,
            "Not isolated: entries can reach your files, the labels and the network.",
        ]

    def prepare(self, container: str) -> str:
        return host.python_identity()

    def root(self, workspace: Path) -> Path:
        return workspace

    def start(self, command: Command) -> AbstractContextManager[Running]:
        workspace = command.workspace
        for mount in command.mounts:
            if (link := workspace / mount.target) != mount.source:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(mount.source)
        environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("CAAD_")},
            "PATH": os.pathsep.join([host.PYTHON_BIN, *os.get_exec_path()]),
            **command.environment,
        }
        return host.spawn(command.argv, workspace / command.directory, environment, command)
