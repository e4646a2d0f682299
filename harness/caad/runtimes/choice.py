"""Choose the runtime, and refuse to run a stranger's code unconfined without consent."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from caad.entry import Entry
from caad.errors import CaadError
from caad.places import DROP_FOLDERS
from caad.runtimes.process import ProcessRuntime
from caad.runtimes.runtime import Runtime
from caad.runtimes.sandbox import SandboxRuntime


def choose_runtime(
    name: str,
    entries: Sequence[Entry],
    *,
    out: Path,
    secrets: Sequence[Path],
    images: Mapping[str, str],
    command_line: Sequence[str],
    note: Callable[[str], None],
) -> Runtime:
    def docker() -> Runtime:
        try:
            from caad.runtimes.docker import DockerRuntime
        except ModuleNotFoundError as error:
            raise CaadError(f"the Python package {error.name} is not installed") from None
        return DockerRuntime(out.resolve(), images, note)

    def sandbox() -> Runtime:
        # The working folder holds earlier results, and its listing would name the opponents.
        here = map(Path, (".", "results", *DROP_FOLDERS))
        return SandboxRuntime([out, *secrets, *here, *(entry.folder for entry in entries)])

    if name == "process":
        return ProcessRuntime()
    isolating = {"docker": docker, "sandbox": sandbox}
    reasons = []
    for candidate in isolating if name == "auto" else [name]:
        try:
            return isolating[candidate]()
        except CaadError as error:
            reasons.append(str(error))
    why = ", and ".join(reasons)
    if name != "auto":
        raise CaadError(f"--runtime {name} cannot be used: {why}.")
    if untrusted := sorted({entry.name for entry in entries if not entry.trusted}):
        consent = [word for entry in untrusted for word in ("--trust", entry)]
        how = f"run\n  {shlex.join([*command_line, *consent])}"
        raise CaadError(
            f"Nothing here can isolate {', '.join(untrusted)}: {why}.\n"
            "Install one of the two. Or, if you trust this code with your files and network, "
            + (how if command_line else f"add trust={untrusted}")
        )
    note(f"Every entry is trusted and runs as a plain process, since {why}.")
    return ProcessRuntime()
