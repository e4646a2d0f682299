"""What runs on a node of a Ray cluster. Each of `survey`, `play` and `tidy` is a Ray task."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock, Timeout

from caad import places
from caad.contents import digest_of, file_digest
from caad.devices import Gpu, device_problem, unusable, visible_gpus
from caad.errors import CaadError
from caad.executors import courier as post
from caad.executors.depot import Depot
from caad.executors.executor import Attempt, Machine, memory_gb
from caad.executors.parcels import unpack
from caad.executors.station import Station
from caad.metadata import OUR_IMAGE
from caad.runtimes import host_python
from caad.runtimes.choice import choose_runtime
from caad.runtimes.runtime import Runtime, Slot
from caad.status import Status
from caad.store import remove_tree, scratch_in

SPARE_INPUTS = 8
# A machine that is going down may end an entry before it ends the task that watches it.
DYING_SECONDS = 2


@dataclass(frozen=True)
class Setup:
    """What every node is told of a run. `store` and `run` are marks, and `code` a `code_digest`.

    `software` is the referee's `host_python.software`, and `our_image` the one that tries a GPU.
    """

    store: str
    run: str
    code: str
    runtime: str
    software: frozenset[str]
    our_image: str | None
    secrets: tuple[Path, ...]


@cache
def code_digest() -> str:
    package = Path(places.__file__).parent
    files = sorted(set(package.rglob("*.py")) - set(package.glob("shipped/**/*.py")))
    return digest_of([file_digest(path) for path in files])


def survey(setup: Setup, cores: int, gpus: int) -> Machine:
    """Check that jobs can run here, and clear away what a killed run of this store has left."""
    with _named():
        for folder in _folder(setup).parent.glob(f"{setup.store}-*"):
            if setup.run not in folder.name:
                remove_tree(folder)
        runtime = _runtime(setup)
    return Machine(min(cores, len(runtime.cores)), memory_gb(), _gpu_names(gpus))


def play(
    setup: Setup, courier: Any, packed: bytes, cores: int, destination: Path
) -> tuple[Attempt, Path]:
    """Returns with the attempt the folder in the referee's `destination` that has its files.

    That is a new one each time, since Ray may start a task again that still runs elsewhere.
    """
    with _named(), ExitStack() as stack:
        folder, runtime = _folder(setup), _runtime(setup)
        depot = Depot(folder / "depot", partial(post.fetch, courier))
        order = unpack(packed, lambda parcel: stack.enter_context(depot.holding(parcel)))
        _have_image(order.launch[0].player.image, setup, courier)
        gpu = _own_gpu(setup, courier) if ray.get_gpu_ids() else None

        kept = stack.enter_context(scratch_in(folder))
        station = Station(runtime, folder, SPARE_INPUTS, str(folder.parent))
        claim = _claim(runtime.cores, cores, gpu)
        attempt = station.attempt(order, claim, kept, threading.Event(), lambda images: None)
        if any(result.status is not Status.OK for result in attempt.results):
            time.sleep(DYING_SECONDS)
        files = {str(path.relative_to(kept)): path for path in kept.rglob("*") if path.is_file()}
        post.deliver(courier, files, destination := destination / uuid.uuid4().hex)
        return attempt, destination


def tidy(setup: Setup) -> None:
    remove_tree(_folder(setup))


@contextmanager
def _named() -> Iterator[None]:
    try:
        yield
    except (CaadError, OSError) as error:
        cause = getattr(error, "cause", error)  # Ray wraps what the courier has raised.
        node = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
        raise CaadError(f"On the Ray node {node}: {cause}") from None


def _folder(setup: Setup) -> Path:
    node = ray.get_runtime_context().get_node_id()[:8]
    folder = places.cache() / "ray" / f"{setup.store}-{setup.run}-{node}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@cache
def _runtime(setup: Setup) -> Runtime:
    """A stored job says which software it ran on, so every node must have the referee's."""
    if setup.code != code_digest():
        raise CaadError("caad is not the version that the referee runs. Install the same one.")
    ours = host_python.software()
    if setup.runtime != "docker" and ours != setup.software:
        extra, lacking = (
            ", ".join(sorted(name.removesuffix(".dist-info") for name in names)) or "nothing"
            for names in (ours - setup.software, setup.software - ours)
        )
        raise CaadError(
            f"Entries would run on other software than the referee's. The node lacks {lacking}, "
            f"and has beyond it {extra}. Install the same packages, or use --runtime docker."
        )
    folder = _folder(setup)
    return choose_runtime(
        setup.runtime, [], out=folder / str(os.getpid()), secrets=[folder.parent, *setup.secrets],
        images={OUR_IMAGE: setup.our_image or OUR_IMAGE}, command_line=(), note=lambda text: None,
    )  # fmt: skip


@contextmanager
def _once(setup: Setup, task: str) -> Iterator[bool]:
    """Whether this node has yet to do the task. Its other workers wait until that is done."""
    done = _folder(setup) / digest_of(task)
    with FileLock(done.with_suffix(".lock")):
        yield not done.exists()
        done.touch()


def _have_image(image: str, setup: Setup, courier: Any) -> None:
    if setup.runtime != "docker":
        return
    from caad.runtimes.docker_transfer import load_if_lacking

    with _once(setup, image) as first, scratch_in(_folder(setup)) as scratch:

        def archive() -> Path:
            post.fetch(courier, {"image": ray.get(courier.saved_image.remote(image))}, scratch)
            return scratch / "image"

        if first:
            load_if_lacking(image, archive)


def _own_gpu(setup: Setup, courier: Any) -> Gpu:
    """Ray has put it into CUDA_VISIBLE_DEVICES. It is tried before its first launch."""
    gpus, runtime = visible_gpus(lambda text: None), _runtime(setup)
    if len(gpus) != 1:
        raise CaadError(
            f"Ray has handed out GPU {ray.get_gpu_ids()[0]}, which nvidia-smi does not show. Start "
            "the node with the --num-gpus that it has."
        )
    with _once(setup, gpus[0].uuid) as first, scratch_in(_folder(setup)) as workspace:
        if first:
            _have_image(setup.our_image or OUR_IMAGE, setup, courier)
            if problem := device_problem(runtime, workspace, "cuda", gpus[0]):
                raise CaadError(f"{unusable(gpus[0], runtime)}: {problem}")
    return gpus[0]


def _gpu_names(count: int) -> list[str]:
    """A task without GPUs is shown none, so the card's type is Ray's word for it."""
    labels = ray.get_runtime_context().get_node_labels()
    return [str(labels.get("ray.io/accelerator-type") or "GPU")] * count


@contextmanager
def _claim(cores: Sequence[int], count: int, gpu: Gpu | None) -> Iterator[Slot]:
    """Ray counts cores but assigns none, so the machine's workers tell by locks which are taken."""
    folder, count = places.cache() / "ray", min(count, len(cores))
    while True:
        with ExitStack() as held:
            own: list[int] = []
            with FileLock(folder / "cores.lock"):
                for core in cores:
                    with suppress(Timeout):
                        if len(own) < count:
                            held.enter_context(FileLock(folder / f"core{core}.lock", timeout=0))
                            own.append(core)
                if len(own) < count:
                    held.close()
            if len(own) == count:
                yield Slot(tuple(own), gpu.uuid if gpu else None)
                return
        time.sleep(0.1)
