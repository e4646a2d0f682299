"""Bubblewrap: this machine's system and Python, read-only, in namespaces of their own."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from caad.errors import CaadError
from caad.runtimes import host, host_python, inside, nvidia, seccomp
from caad.runtimes.runtime import Command, Mount, Recipe, Running

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d"),
)
# In a user namespace of its own, an entry would have capabilities again. From bubblewrap 0.8 on.
NO_NESTING = ["--unshare-user", "--disable-userns"]


class SandboxRuntime:
    """`secrets` are covered up, should they lie inside the system or the Python prefix."""

    name = "sandbox"
    isolated = True

    def __init__(self, secrets: Sequence[Path]) -> None:
        self.cores: Sequence[int] = host.available_cores()
        self._view = _view(secrets)
        program = shutil.which("bwrap")
        if program is None:
            raise CaadError("bubblewrap (bwrap) is not installed")
        caveats = [host_python.CAVEAT]
        self._program = [program, *NO_NESTING]
        if self._probe():
            self._program = [program]
            if reason := self._probe():
                raise CaadError(f"bubblewrap does not work here ({reason})")
            caveats.append("This bubblewrap cannot keep an entry from making user namespaces.")
        if not seccomp.program():
            caveats.append("On this processor, the sandbox cannot hold an entry to its cores.")
        self.caveats: Sequence[str] = caveats

    def prepare(self, container: str | None, recipe: Recipe | None = None) -> str:
        return host_python.identity()

    def has_ours(self) -> bool:
        return True

    def root(self, workspace: Path) -> Path:
        return Path("/")

    @contextmanager
    def start(self, command: Command) -> Iterator[Running]:
        workspace = command.workspace
        environment = host_python.make_layer(command, Path("/"), "/usr/local/bin:/usr/bin:/bin")
        environment |= inside.isolated_environment(command)
        layer = Mount(workspace / host_python.LAYER, host_python.LAYER, writable=True)
        mounts = [*inside.private_mounts(workspace), layer, *command.mounts]
        with tempfile.TemporaryFile() as report, tempfile.TemporaryFile() as calls:
            argv = self._sandbox(mounts, calls, command.slot.gpu)
            argv += ["--json-status-fd", str(report.fileno()), "--chdir", f"/{command.directory}"]
            argv += ["--", *inside.isolated_argv(command)]
            files = [report, calls]
            with host.spawn(argv, workspace, environment, command, shared_files=files) as child:
                yield child
            # Bubblewrap reports an exit code only if it got as far as starting the command.
            report.seek(0)
            if child.wait(0) == 1 and b"exit-code" not in report.read():
                raise CaadError(f"Bubblewrap failed: {child.log.text()}")

    def _probe(self) -> str | None:
        """Why the sandbox cannot start Python, or None if it can."""
        with tempfile.TemporaryFile() as calls:
            argv = [*self._sandbox([], calls, None), sys.executable, "-S", "-c", ""]
            done = subprocess.run(argv, capture_output=True, env={}, pass_fds=[calls.fileno()])
        reason = done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"
        return reason if done.returncode else None

    def _sandbox(self, mounts: Sequence[Mount], calls: IO[bytes], gpu: str | None) -> list[str]:
        """`calls` is an empty file, through which bubblewrap gets the seccomp program."""
        argv = [*self._program, "--unshare-all", "--die-with-parent", "--new-session"]
        argv += ["--cap-drop", "ALL", "--hostname", "entry", "--proc", "/proc", "--dev", "/dev"]
        if program := seccomp.program():
            calls.write(program)
            calls.seek(0)
            argv += ["--seccomp", str(calls.fileno())]
        for node in nvidia.device_nodes(gpu) if gpu else ():
            argv += ["--dev-bind", str(node), str(node)]
        # The command's mounts come first, since a Python under /tmp must lie on top of them.
        for mount in mounts:
            flag = "--bind" if mount.writable else "--ro-bind"
            argv += [flag, str(mount.source), f"/{mount.target}"]
        return [*argv, *self._view, "--remount-ro", "/dev", "--remount-ro", "/"]


def _view(secrets: Sequence[Path]) -> list[str]:
    """The system and Python, then covers over the secrets, then the Python that those hide."""
    python = _python_paths()
    visible = _outermost([*map(Path, SYSTEM), *python])
    needed = {path.resolve() for path in python}
    covers = _covers([secret for secret in secrets if secret.resolve() not in needed], visible)
    folders = [cover for cover in covers if cover.is_dir()]

    def shown(paths: Sequence[Path]) -> list[str]:
        return [word for path in paths for word in ("--ro-bind-try", str(path), str(path))]

    argv = shown(visible)
    for cover in covers:
        argv += (
            ["--tmpfs", str(cover)] if cover in folders else ["--ro-bind", os.devnull, str(cover)]
        )
    argv += shown(_outermost([path for path in python if set(path.parents) & set(folders)]))
    # From 3.15 on, Python complains in every log of a folder that is missing. These stay empty.
    argv += [word for folder in host_python.linked_folders() for word in ("--dir", folder)]
    return argv + [word for folder in folders for word in ("--remount-ro", str(folder))]


def _python_paths() -> list[Path]:
    """Not the whole of a venv: `python -m venv .` makes one of the contest's own folder."""
    paths = [Path(sys.prefix, name) for name in ("pyvenv.cfg", "bin", "lib", "lib64")]
    paths += [Path(sys.base_prefix), Path(sys.base_prefix).resolve()]
    paths += map(Path, host_python.package_folders())
    # A venv may be reached through links, so each step on the way to the interpreter is needed.
    interpreter = Path(sys.executable)
    while interpreter.is_symlink():
        interpreter = interpreter.parent / interpreter.readlink()
        paths.append(interpreter.parent)
    return paths


def _outermost(paths: Sequence[Path]) -> list[Path]:
    return [path for path in dict.fromkeys(paths) if not set(paths) & set(path.parents)]


def _covers(secrets: Sequence[Path], visible: Sequence[Path]) -> list[Path]:
    exposed = {
        folder / secret.relative_to(folder.resolve())
        for secret in map(Path.resolve, secrets)
        for folder in visible
        if secret.exists() and folder.resolve() in secret.parents
    }
    return _outermost(sorted(exposed))
