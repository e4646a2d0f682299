"""Bubblewrap: this machine's system and Python, read-only, in namespaces of their own."""

import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from caad.errors import CaadError
from caad.runtimes import host
from caad.runtimes.runtime import Command, Mount, Running, isolated_environment, private_mounts

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d"),
)
USER_SITE = "/tmp/.local"


class SandboxRuntime:
    """`secrets` are folders to cover up, should they lie inside the system or the Python prefix."""

    name = "sandbox"
    isolated = True

    def __init__(self, secrets: Sequence[Path]) -> None:
        self.cores: Sequence[int] = host.available_cores()
        self.caveats: Sequence[str] = [host.OWN_PYTHON]
        self._visible = _visible_folders()
        self._covers = _covers(secrets, self._visible)
        program = shutil.which("bwrap")
        if program is None:
            raise CaadError("bubblewrap (bwrap) is not installed")
        self._program = program
        probe = [*self._sandbox([], gpu=False), sys.executable, "-c", ""]
        if (result := subprocess.run(probe, capture_output=True, env={})).returncode:
            reason = result.stderr.decode(errors="replace").strip()
            raise CaadError(f"bubblewrap does not work here ({reason})")

    def prepare(self, container: str) -> str:
        return host.python_identity()

    def root(self, workspace: Path) -> Path:
        return Path("/")

    @contextmanager
    def start(self, command: Command) -> Iterator[Running]:
        mounts = [*private_mounts(command.workspace), *command.mounts]
        sandbox = self._sandbox(mounts, gpu=command.slot.gpu is not None)
        path = f"{host.PYTHON_BIN}:/usr/local/bin:/usr/bin:/bin"
        environment = {"PATH": path, **isolated_environment(command)}
        with tempfile.TemporaryFile() as report:
            argv = [*sandbox, "--json-status-fd", str(report.fileno())]
            argv += ["--chdir", f"/{command.directory}", "--", *command.argv]
            with host.spawn(argv, command.workspace, environment, command, [report]) as child:
                yield child
            # Bubblewrap reports an exit code only if it got as far as starting the command.
            report.seek(0)
            if child.wait(0) == 1 and b"exit-code" not in report.read():
                raise CaadError(f"Bubblewrap failed: {child.stop().decode(errors='replace')}")

    def _sandbox(self, mounts: Sequence[Mount], gpu: bool) -> list[str]:
        argv = [self._program, "--unshare-all", "--die-with-parent", "--new-session"]
        argv += ["--cap-drop", "ALL", "--hostname", "entry", "--proc", "/proc", "--dev", "/dev"]
        for node in Path("/dev").glob("nvidia*") if gpu else ():
            argv += ["--dev-bind", str(node), str(node)]
        # The command's mounts come first, since a Python under /tmp must lie on top of them.
        for mount in mounts:
            flag = "--bind" if mount.writable else "--ro-bind"
            argv += [flag, str(mount.source), f"/{mount.target}"]
        for folder in self._visible:
            argv += ["--ro-bind-try", str(folder), str(folder)]
        if site.ENABLE_USER_SITE:  # After `pip install --user`, and with HOME moved to /tmp.
            packages = Path(site.getusersitepackages())
            target = USER_SITE / packages.relative_to(site.getuserbase())
            argv += ["--ro-bind-try", str(packages), str(target)]
        for cover in self._covers:
            argv += ["--tmpfs", str(cover), "--remount-ro", str(cover)]
        return [*argv, "--remount-ro", "/dev", "--remount-ro", "/"]


def _visible_folders() -> list[Path]:
    # A venv may be reached through links, so each step on the way to the interpreter is needed.
    interpreter = Path(sys.executable)
    python = [Path(sys.prefix), Path(sys.base_prefix)]
    while interpreter.is_symlink():
        interpreter = interpreter.parent / interpreter.readlink()
        python.append(interpreter.parent)
    folders = [*map(Path, SYSTEM), *python]
    return [
        folder
        for folder in dict.fromkeys(folders)
        if not any(folder != other and folder.is_relative_to(other) for other in folders)
    ]


def _covers(secrets: Sequence[Path], visible: Sequence[Path]) -> list[Path]:
    exposed = {
        folder / secret.relative_to(folder.resolve())
        for secret in map(Path.resolve, secrets)
        for folder in visible
        if secret.is_dir() and folder.resolve() in secret.parents
    }
    return sorted(path for path in exposed if not exposed.intersection(path.parents))
