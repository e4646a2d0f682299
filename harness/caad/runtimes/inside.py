"""What surrounds a command inside its runtime: private folders, variables and a parent shell.

A fault that shows only at the command's end is left as a mark: an empty file in its `/tmp`. An
entry could forge one, but only against itself.
"""

from pathlib import Path

from caad.runtimes.runtime import Command, Mount
from caad.status import Status

# Helpers such as multiprocessing's resource tracker end just after their parent.
GRACE_SECONDS = 0.3


def mark_path(root: Path, status: Status) -> Path:
    return root / "tmp" / f".caad-{status}"


def private_mounts(workspace: Path) -> list[Mount]:
    """`/tmp` and `/dev/shm`. They lie on disk in the workspace, where they count as output."""
    mounts = [Mount(workspace / name, name, writable=True) for name in ("tmp", "dev/shm")]
    for mount in mounts:
        mount.source.mkdir(parents=True, exist_ok=True)
    return mounts


def isolated_environment(command: Command) -> dict[str, str]:
    # PyTorch wants a user name, and there is no passwd entry to give it one.
    return {"HOME": "/tmp", "USER": "entry", "LANG": "C.UTF-8", **command.environment}


def isolated_argv(command: Command, cgroup: bool = False) -> list[str]:
    """The command as a shell's child, in a namespace whose other processes are all its own.

    Through a shell, a script that cannot start is the entry's exit code, not the host's error.
    With `cgroup`, a fork that the kernel refused is marked too.
    """
    refused_forks = f"""
        for file in /sys/fs/cgroup/pids.events /sys/fs/cgroup/pids/pids.events; do
            [ -r $file ] && read -r _ count < $file && [ "$count" != 0 ] &&
                : > {mark_path(Path("/"), Status.PROCESSES)}
        done"""
    script = f"""
        ulimit -c 0
        PATH=$PATH:$HOME/.local/bin
        "$@"
        code=$?
        {refused_forks if cgroup else ""}
        others() {{ [ $PPID -le 1 ] && kill -s 0 -- -1 2> /dev/null; }}
        others && sleep {GRACE_SECONDS} && others && : > {mark_path(Path("/"), Status.LEFTOVERS)}
        exit $code"""
    return ["/bin/sh", "-c", script, "entry", *command.argv]
