"""Plain processes: limits, but no isolation."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from caad.runtimes import host, host_python
from caad.runtimes.inside import GRACE_SECONDS
from caad.runtimes.runtime import Command, Recipe, Running


class ProcessRuntime:
    name = "process"
    isolated = False

    def __init__(self) -> None:
        self.cores: Sequence[int] = host.available_cores()
        self.caveats: Sequence[str] = [
            host_python.CAVEAT,
            "Not isolated: entries can reach your files, the labels and the network.",
        ]
        if sys.platform != "linux":
            self.caveats = [*self.caveats, "This system cannot hold an entry to its cores."]

    def prepare(self, container: str | None, recipe: Recipe | None = None) -> str:
        return host_python.identity()

    def has_ours(self) -> bool:
        return True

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
            **host_python.make_layer(command, workspace, ":".join(os.get_exec_path())),
            **command.environment,
        }
        # Through a shell, a script that cannot start is the entry's exit code.
        argv = ["/bin/sh", "-c", 'exec "$@"', "entry", *command.argv]
        directory = workspace / command.directory
        return host.spawn(argv, directory, environment, command, grace=GRACE_SECONDS)
