"""Try a few lines of Python inside a runtime, to see what works there."""

from pathlib import Path

from caad.runtimes.runtime import Command, Limits, Runtime, Slot
from caad.runtimes.supervision import Outcome, run

PROBE_LIMITS = Limits(seconds=120, memory=8 << 30, disk=1 << 30, processes=4096, log=1 << 20)


def run_probe(runtime: Runtime, code: str, workspace: Path, slot: Slot, limits: Limits) -> Outcome:
    argv, image = ["python3", "-c", code], runtime.prepare(None)
    return run(runtime, Command(argv, "tmp", {}, workspace, [], image, slot, limits))
