"""What surrounds a command inside its runtime: private folders, variables and a parent shell.

A fault that shows only at the command's end is left as a mark: an empty file in its `/tmp`. An
entry could forge one, but only against itself.
"""

from collections.abc import Collection
from pathlib import Path

from caad.runtimes.runtime import Command, Mount
from caad.status import Status

# Helpers such as multiprocessing's resource tracker end just after their parent.
GRACE_SECONDS = 0.5
# The counter's name, and its file under cgroup v2 and v1.
CGROUP_COUNTERS = {
    Status.PROCESSES: ("max", "pids.events", "pids/pids.events"),
    Status.MEMORY: ("oom_kill", "memory.events", "memory/memory.oom_control"),
}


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


def isolated_argv(command: Command, cgroups: Collection[Status] = ()) -> list[str]:
    """The command as a shell's child, in a namespace whose other processes are all its own.

    Through a shell, a script that cannot start is the entry's exit code, not the host's error.
    `cgroups` are the limits that the command's own cgroup enforces. It counts each breach, which
    the exit code may not show, and those counts are gone once the container has ended.
    """

    def mark(status: Status) -> str:
        return f": > {mark_path(Path('/'), status)}"

    lines = ["ulimit -c 0", "PATH=$PATH:$HOME/.local/bin"]
    if command.uses_pip:  # Only from version 20 on does pip turn to $HOME by itself.
        old = '"pip "[0-9].* | "pip 1"[0-9].*'
        lines += [f"case $(pip -V 2> /dev/null) in {old}) export PIP_USER=1 ;; esac"]
    lines += ['"$@"', "code=$?"]
    for status in cgroups:
        counter, *files = CGROUP_COUNTERS[status]
        lines += [
            f"[ -r /sys/fs/cgroup/{file} ] && while read -r name count; do "
            f'[ "$name" = {counter} ] && [ "$count" != 0 ] && {mark(status)}; '
            f"done < /sys/fs/cgroup/{file}"
            for file in files
        ]
    lines += [
        "others() { [ $PPID -le 1 ] && kill -s 0 -- -1 2> /dev/null; }",
        f"others && sleep {GRACE_SECONDS} && others && {mark(Status.LEFTOVERS)}",
        "exit $code",
    ]
    return ["/bin/sh", "-c", "\n".join(lines), "entry", *command.argv]
