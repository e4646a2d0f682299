"""`caad doctor`: what works on this machine. Each limit is tried with a program that breaks it."""

import shutil
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from caad import hub, places
from caad.devices import Gpu, device_problem, visible_gpus
from caad.errors import CaadError
from caad.findings import Finding, Verdict
from caad.models import whereabouts
from caad.runtimes.choice import choose_runtime
from caad.runtimes.probe import PROBE_LIMITS, run_probe
from caad.runtimes.runtime import Limits, Runtime, Slot
from caad.status import Status
from caad.tournament import Tournament

OK, NOTE, FAIL = Verdict
RUNTIMES = ("docker", "sandbox", "process")
LIMITS = replace(PROBE_LIMITS, seconds=10)
# Each limit with a small allowance, a program that exceeds it, and how that must end.
BREACHES = {
    "time": (replace(LIMITS, seconds=0.3), "", Status.TIMEOUT),
    "memory": (replace(LIMITS, memory=64 << 20), "held = b'x' * (128 << 20)", Status.MEMORY),
    "processes": (
        replace(LIMITS, processes=8),
        "for _ in range(20): subprocess.Popen(['sleep', '3'])",
        Status.PROCESSES,
    ),
    "disk": (
        replace(LIMITS, disk=1 << 20),
        "open('f', 'wb').write(os.urandom(1 << 22))",
        Status.DISK,
    ),
    "log": (replace(LIMITS, log=1 << 10), "print('x' * 20000, flush=True)", Status.LOG),
}


def examine(tournaments: Sequence[Tournament], images: Mapping[str, str]) -> Iterator[Finding]:
    """It builds no image and downloads no model."""
    cache = places.cache()
    cache.mkdir(parents=True, exist_ok=True)
    yield Finding(
        OK,
        "machine",
        f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB of memory, "
        f"{shutil.disk_usage('.').free / 2**30:.0f} GB free here; the cache is {cache}",
    )
    complaints: list[str] = []
    gpus = visible_gpus(complaints.append)
    if not gpus:
        yield Finding(
            NOTE, "GPUs", "".join(complaints) or "none is visible, so jobs run on the CPU"
        )

    usable = []
    with tempfile.TemporaryDirectory(dir=cache, prefix="doctor-") as scratch:
        folder = Path(scratch)
        for name in RUNTIMES:
            try:
                runtime = choose_runtime(
                    name, [], out=folder, secrets=[], images=images, command_line=[], note=print
                )
                usable.append(name)
                yield from _try_runtime(runtime, gpus, folder)
                yield from (Finding(NOTE, name, caveat) for caveat in runtime.caveats)
            except CaadError as error:
                yield Finding(FAIL, name, str(error))
    if usable[0] == "process":
        yield Finding(FAIL, "auto", "nothing can isolate an entry, so only trusted ones can play")
    else:
        yield Finding(OK, "auto", f"takes {usable[0]}")
    yield from _models(tournaments)


def _try_runtime(runtime: Runtime, gpus: Sequence[Gpu], folder: Path) -> Iterator[Finding]:
    if not runtime.has_ours():
        text = "answers; its limits are untried until a run has built our image"
        yield Finding(NOTE, runtime.name, text)
        return
    yield from try_limits(runtime, folder)
    for gpu in gpus:
        problem = device_problem(runtime, _fresh(folder), "cuda", gpu)
        text = f"GPU {gpu.index} ({gpu.name}): {problem or 'PyTorch computes on it'}"
        yield Finding(FAIL if problem else OK, runtime.name, text)


def _fresh(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder))


def try_limits(runtime: Runtime, folder: Path) -> Iterator[Finding]:
    slot = Slot(tuple(runtime.cores[:1]))

    def ending(code: str, limits: Limits = LIMITS) -> Status:
        program = f"import os, socket, subprocess, time\n{code}"
        return run_probe(runtime, program, _fresh(folder), slot, limits).status

    sound = run_probe(runtime, "open('f', 'w')", _fresh(folder), slot, LIMITS)
    if sound.status is not Status.OK:
        raise CaadError(f"a program cannot start and write a file: {sound.detail}\n{sound.log}")
    holds = {
        name: ending(f"{code}\ntime.sleep(3)", limits) is expected
        for name, (limits, code, expected) in BREACHES.items()
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        escapes = {
            "cores": "os.sched_setaffinity(0, range(os.cpu_count())); "
            "assert len(os.sched_getaffinity(0)) > 1",
            "network": f"socket.create_connection({listener.getsockname()}, 1)",
            "files": f"os.listdir({str(_fresh(folder))!r})",
        }
        holds |= {name: ending(code) is Status.CRASHED for name, code in escapes.items()}
    yield Finding(OK, runtime.name, f"works, and limits {', '.join(n for n in holds if holds[n])}")
    if open_ones := [name for name in holds if not holds[name]]:
        verdict = FAIL if runtime.isolated else NOTE
        yield Finding(verdict, runtime.name, f"does not limit {', '.join(open_ones)}")


def _models(tournaments: Sequence[Tournament]) -> Iterator[Finding]:
    for tournament in tournaments:
        rules = tournament.rules
        enrolments = [each for side in rules.enrolments().values() for each in side.values()]
        names = [*rules.models, *(name for each in enrolments for name in each.models or [])]
        for name in dict.fromkeys(names):
            if name in rules.trained:
                yield Finding(OK, tournament.name, f"{name} is trained on first use")
                continue
            try:
                where = whereabouts(name, tournament.folder)
                yield Finding(OK, tournament.name, f"{name} {where}")
            except (hub.Unavailable, hub.Unreachable) as error:
                yield Finding(FAIL, tournament.name, f"{name} cannot be had: {error}")
