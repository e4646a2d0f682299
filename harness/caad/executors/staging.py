"""Lay out what an entry sees in one launch, and the command that starts it."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from caad.entry import as_unix
from caad.job import Job
from caad.launches import Launch
from caad.models import Model
from caad.runtimes.runtime import Command, Mount, Runtime, Slot

# The original toolkit's paths, which some entries have written into them.
CODE = "code"
INPUT = "input_images"


def stage(
    launch: Launch, workspace: Path, given: int, runtime: Runtime
) -> Callable[[Slot], Command]:
    """All but the input folder, of `given` bytes. The command is made once it has a slot."""
    job = launch[0]
    player, entry, root = job.player, job.player.entry, runtime.root(workspace)
    output = job.OUTPUT

    entry.contents.copy_to(workspace / CODE)
    for name in entry.traits.windows_scripts:
        copy = workspace / CODE / name
        copy.write_bytes(as_unix(copy.read_bytes()))
    for name in ("", *job.output_folders(launch)):
        (workspace / output / name).mkdir()
    mounts = [
        Mount(workspace / name, name, writable=name != INPUT) for name in (CODE, INPUT, output)
    ]

    model_folders = []
    for number, model in enumerate(player.models):
        folder, model_mounts = _mount_model(model, number, workspace)
        model_folders.append(str(root / folder))
        mounts += model_mounts

    limits = replace(job.limits, seconds=sum(each.limits.seconds for each in launch))
    environment = {
        "CAAD_MODELS": json.dumps(model_folders),
        "HF_HUB_CACHE": str(root / "caad/hub"),
    }
    if player.kit:
        mounts.append(Mount(player.kit.paths["__init__.py"].parent, "caad/kit/caadkit"))
        mounts += [Mount(each, f"caad/kit/{each.name}") for each in player.packages]
        environment["PYTHONPATH"] = str(root / "caad/kit")

    script = f"./{entry.metadata.entry_point}"
    argv = ["python3", script] if script.endswith(".py") else [script]
    argv += [str(root / INPUT), *job.arguments(root / output)]
    unique = list({mount.target: mount for mount in mounts}.values())
    image, uses_pip = player.image, entry.traits.uses_pip

    def command(slot: Slot) -> Command:
        deadline = {"CAAD_DEADLINE": f"{time.time() + limits.seconds:.3f}"}
        variables = _environment(job, slot) | environment | deadline
        return Command(
            argv, CODE, variables, workspace, unique, image, slot, limits, uses_pip, {INPUT: given}
        )

    return command


def _environment(job: Job, slot: Slot) -> dict[str, str]:
    space, threads = job.conditions.space, str(len(slot.cores))
    return {
        "CAAD_PARAMS": json.dumps(job.player.entry.params),
        "CAAD_SEED": str(job.seed),
        "CAAD_CLASSES": str(space.classes),
        "CAAD_FIRST_LABEL": str(space.first_label),
        "CAAD_DEVICE": job.conditions.device,
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": threads,
        "MKL_NUM_THREADS": threads,
        "OPENBLAS_NUM_THREADS": threads,
        "PIP_NO_INDEX": "1",  # Or pip would wait for the network before it takes a bundled wheel.
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PYTHONUNBUFFERED": "1",
    }


def _mount_model(model: Model, number: int, workspace: Path) -> tuple[str, list[Mount]]:
    """A hub model is laid out as in the hub's cache, so that loading it by name works offline."""
    folder, mounts = f"caad/models/{number}", []
    if model.repository and model.revision:
        cached = f"caad/hub/models--{model.repository.replace('/', '--')}"
        folder = f"{cached}/snapshots/{model.revision}"
        reference = Mount(workspace / cached / "refs/main", f"{cached}/refs/main")
        reference.source.parent.mkdir(parents=True, exist_ok=True)
        reference.source.write_text(model.revision, encoding="ascii")
        mounts.append(reference)
    mounts += [Mount(path, f"{folder}/{name}") for name, path in model.contents.paths.items()]
    return folder, mounts
