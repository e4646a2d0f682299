"""Which device the entries get: GPUs count only if they work inside the runtime."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from caad.errors import CaadError
from caad.runtimes.probe import PROBE_LIMITS, run_probe
from caad.runtimes.runtime import Runtime, Slot
from caad.status import Status
from caad.store import Store

TRIAL = "import torch; torch.ones(1, device='{}').sum().item()"


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str


@dataclass(frozen=True)
class Devices:
    """`kind` is cpu, cuda or mps. Only cuda has `gpus`."""

    kind: str
    gpus: tuple[Gpu, ...] = ()

    @property
    def description(self) -> str:
        counts = Counter(gpu.name for gpu in self.gpus)
        kinds = (name if count == 1 else f"{count} × {name}" for name, count in counts.items())
        return ", ".join(kinds) or self.kind


def choose_devices(
    asked: str, numbers: Sequence[int], runtime: Runtime, store: Store, note: Callable[[str], None]
) -> Devices:
    """`numbers` count among the visible GPUs, as CUDA programs do."""
    if numbers and asked not in ("auto", "cuda"):
        raise CaadError(f"--gpus does not go with --device {asked}.")
    if asked == "cpu":
        return Devices("cpu")
    if asked == "mps":
        if problem := _probe(runtime, store, "mps", None):
            raise CaadError(f"--device mps does not work in the {runtime.name} runtime: {problem}")
        return Devices("mps")

    insisted = asked == "cuda" or bool(numbers)
    gpus = visible_gpus(note)
    if insisted and not gpus:
        raise CaadError("No GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    if any(number not in range(len(gpus)) for number in numbers):
        raise CaadError(f"--gpus: the visible GPUs are numbered from 0 to {len(gpus) - 1}.")
    gpus, usable = [gpus[number] for number in dict.fromkeys(numbers)] or gpus, []
    if gpus:
        runtime.prepare(None)  # Or each probe would build the image.
    with ThreadPoolExecutor() as pool:
        problems = list(pool.map(lambda gpu: _probe(runtime, store, "cuda", gpu), gpus))
    for gpu, problem in zip(gpus, problems, strict=True):
        if problem:
            message = unusable(gpu, runtime)
            if insisted:
                raise CaadError(f"{message}: {problem}")
            note(f"{message}, and is left out: {problem}")
        else:
            usable.append(gpu)
    return Devices("cuda", tuple(usable)) if usable else Devices("cpu")


def unusable(gpu: Gpu, runtime: Runtime) -> str:
    return f"GPU {gpu.index} ({gpu.name}) cannot be used in the {runtime.name} runtime"


def visible_gpus(note: Callable[[str], None]) -> list[Gpu]:
    """As in CUDA, CUDA_VISIBLE_DEVICES lists indices or UUIDs, and ends at one that is unknown."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader"]
    report = subprocess.run(query, capture_output=True, text=True)
    if report.returncode:
        note(f"nvidia-smi failed, so no GPU is used: {(report.stdout + report.stderr).strip()}")
        return []
    gpus = [Gpu(*line.split(", ", 2)) for line in report.stdout.strip().splitlines()]
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return gpus
    visible = []
    for word in map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(",")):
        matches = [g for g in gpus if word == g.index or ("-" in word and g.uuid.startswith(word))]
        if word.startswith("MIG-"):
            matches = [Gpu(word, word, "MIG instance")]
        if len(matches) != 1:
            break
        visible += matches
    return visible


def device_problem(runtime: Runtime, workspace: Path, kind: str, gpu: Gpu | None) -> str | None:
    """Why PyTorch cannot compute on the device, or None if it can."""
    runtime.prepare(None)  # A failure here is not the device's.
    slot = Slot(tuple(runtime.cores), gpu.uuid if gpu else None)
    try:
        outcome = run_probe(runtime, TRIAL.format(kind), workspace, slot, PROBE_LIMITS)
    except CaadError as error:
        return str(error)
    if outcome.status is Status.OK:
        return None
    return outcome.log.strip().rpartition("\n")[2] or outcome.detail


def _probe(runtime: Runtime, store: Store, kind: str, gpu: Gpu | None) -> str | None:
    with store.scratch() as workspace:
        return device_problem(runtime, workspace, kind, gpu)
