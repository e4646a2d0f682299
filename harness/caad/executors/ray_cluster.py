"""The Ray executor, on the referee's side. Ray places each launch, and repeats one that is lost."""

import logging
import os
import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray.exceptions import RayError, RayTaskError

from caad.contents import digest_of
from caad.devices import Devices, choose_devices
from caad.errors import CaadError
from caad.executors import ray_node
from caad.executors.courier import Courier
from caad.executors.executor import Attempt, Machine, Order
from caad.executors.parcels import pack
from caad.executors.ray_node import Setup
from caad.executors.slots import slot_count
from caad.options import Options
from caad.runtimes import host_python
from caad.runtimes.runtime import Runtime
from caad.runtimes.supervision import POLL_SECONDS, Cancelled
from caad.store import Store

RETRIES = 5
PATIENCE_SECONDS = 30
COURIER_THREADS = 8
NODE_LABEL = "ray.io/node-id"
# A worker's children end its entry when it dies. Ray would kill them before they could.
WORKER = {"env_vars": {"RAY_kill_child_processes_on_worker_exit": "0"}}

Node = dict[str, Any]
Note = Callable[[str], None]


class RayExecutor:
    """Every launch asks for the cores of the smallest slot, so a time limit means one thing."""

    def __init__(self, setup: Setup, device: str, jobs: int | None, folder: Path, note: Note):
        self._setup, self._note, self._watching = setup, note, threading.Lock()
        self.device, self._gpus = device, int(device == "cuda")
        nodes = _workers(self._gpus)
        if not nodes:
            raise CaadError(f"No node of the Ray cluster has {'a GPU' if self._gpus else 'a CPU'}.")
        self._seen, self._last_seen = {node["NodeID"] for node in nodes}, time.monotonic()
        self.machines = _survey(setup, nodes, self._gpus)
        self._cores = min(m.cores // slot_count(m, device, jobs) for m in self.machines)
        self.width = sum(min(m.cores // self._cores, len(m.gpus) or m.cores) for m in self.machines)
        here = {NODE_LABEL: ray.get_runtime_context().get_node_id()}
        self.workspaces = self.width if here[NODE_LABEL] in self._seen else 0
        self.where = f"{len(nodes)} Ray node{'s' * (len(nodes) > 1)} ({device})"
        settings = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
        courier = ray.remote(Courier).options(
            num_cpus=0, max_concurrency=COURIER_THREADS, label_selector=here
        )
        self._courier: Any = courier.remote(folder, settings)
        # Without `max_calls`, Ray would start a new worker for each launch that has a GPU.
        self._play = ray.remote(max_calls=0, max_retries=RETRIES, runtime_env=WORKER)(ray_node.play)

    def lanes(self, alone: bool) -> int:
        """Twice the slots, so that Ray always has a launch at hand."""
        return len(self.machines) if alone else 2 * self.width

    def attempt(
        self, order: Order, kept: Path, cancelled: threading.Event, advance: Callable[[int], None]
    ) -> Attempt:
        cores = min(machine.cores for machine in self.machines) if order.alone else self._cores
        play = self._play.options(num_cpus=cores, num_gpus=self._gpus)
        task = play.remote(self._setup, self._courier, pack(order), cores, kept)
        try:
            while not ray.wait([task], timeout=POLL_SECONDS)[0]:
                if cancelled.is_set():
                    raise Cancelled
                self._watch()
                advance(0)
        except BaseException:
            ray.cancel(task, force=True)
            raise
        with _host_failures():
            attempt: Attempt
            attempt, delivered = ray.get(task)
        for folder in delivered.glob("*"):
            folder.rename(kept / folder.name)
        return attempt

    def close(self) -> None:
        ray.kill(self._courier)
        tasks = [_on(node, ray_node.tidy, self._setup) for node in _workers(self._gpus)]
        ray.wait(tasks, num_returns=len(tasks), timeout=PATIENCE_SECONDS)

    def _watch(self) -> None:
        """Ray would wait for ever for a node to come back."""
        with self._watching:
            if time.monotonic() - self._last_seen < 2 * POLL_SECONDS:
                return
            alive = {node["NodeID"] for node in _workers(self._gpus)}
            if lost := len(self._seen - alive):
                self._note(f"{lost} of the Ray nodes left. What ran there counts against nobody.")
            self._seen = alive
            if alive:
                self._last_seen = time.monotonic()
            elif time.monotonic() - self._last_seen > PATIENCE_SECONDS:
                raise CaadError(
                    "No Ray node is left to play on. Start one, and run again to go on."
                )


@contextmanager
def open_cluster(
    options: Options, runtime: Runtime, store: Store, secrets: Sequence[Path], note: Note
) -> Iterator[RayExecutor]:
    if options.device == "mps":
        raise CaadError("--device mps does not go with --executor ray.")
    software = host_python.software()
    with store.scratch() as folder, _connection(options, runtime, store, note):
        declared = bool(_workers(gpus=1))
        device = options.device if options.device != "auto" else "cuda" if declared else "cpu"
        setup = Setup(
            store=digest_of(socket.gethostname(), str(store.root))[:12],
            run=uuid.uuid4().hex[:12],
            code=ray_node.code_digest(),
            runtime=runtime.name,
            software=software,
            our_image=runtime.prepare(None) if device == "cuda" else None,
            secrets=tuple(path.resolve() for path in (Path(), *secrets)),
        )
        executor = RayExecutor(setup, str(device), options.jobs, folder, note)
        try:
            yield executor
        finally:
            with suppress(RayError):
                executor.close()


@contextmanager
def _connection(options: Options, runtime: Runtime, store: Store, note: Note) -> Iterator[None]:
    """A program that has called `ray.init` keeps its connection."""
    address = options.address or os.environ.get("RAY_ADDRESS")
    address = None if address == "local" else address
    if options.gpus and (address or ray.is_initialized()):
        raise CaadError(
            "--gpus is for this machine. A Ray node offers the GPUs it was started with."
        )
    if ray.is_initialized():
        yield
        return
    if address and "://" in address:
        raise CaadError(
            f"{address} is not HOST:PORT. The referee's machine has to be part of the cluster: "
            "join it with `ray start --address HOST:PORT --num-cpus 0 --num-gpus 0`."
        )
    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    on_term = signal.getsignal(signal.SIGTERM)
    try:
        if address:
            if (place := urlsplit(f"//{address}")).port:  # Ray would keep trying for minutes.
                socket.create_connection((place.hostname, place.port), PATIENCE_SECONDS).close()
            ray.init(address, **quiet)
        else:
            devices = choose_devices(options.device, options.gpus, runtime, store, note)
            _start_here(devices, len(runtime.cores), quiet)
    except (OSError, ValueError, RuntimeError, RayError) as error:
        raise CaadError(f"Ray at {address or 'this machine'} cannot be used: {error}") from None
    if signal.getsignal(signal.SIGTERM) is not on_term:  # Ray's would exit without a word.
        signal.signal(signal.SIGTERM, on_term)
    try:
        yield
    finally:
        ray.shutdown()


def _start_here(devices: Devices, cores: int, quiet: dict[str, Any]) -> None:
    settings = {
        "CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in devices.gpus),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_memory_monitor_refresh_ms": "0",  # It would end our worker for an entry's greed.
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # Or it would listen beyond loopback.
    }
    # Ray has read the last of those already, when it was imported.
    with patch.dict(os.environ, settings), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        ray.init(
            "local", num_cpus=cores, num_gpus=len(devices.gpus), include_dashboard=False,
            object_store_memory=256 << 20, **quiet,
        )  # fmt: skip


def _workers(gpus: int) -> list[Node]:
    alive = (node for node in ray.nodes() if node["Alive"])
    return [node for node in alive if _has(node, "CPU") and _has(node, "GPU") >= gpus]


def _has(node: Node, resource: str) -> int:
    return int(node["Resources"].get(resource, 0))


def _survey(setup: Setup, nodes: list[Node], gpus: int) -> list[Machine]:
    tasks = [
        _on(node, ray_node.survey, setup, _has(node, "CPU"), gpus * _has(node, "GPU"))
        for node in nodes
    ]
    with _host_failures():
        return list(ray.get(tasks, timeout=4 * PATIENCE_SECONDS))


def _on(node: Node, task: Callable[..., object], *arguments: object) -> Any:
    there = ray.remote(num_cpus=0, label_selector={NODE_LABEL: node["NodeID"]})
    return there(task).remote(*arguments)


@contextmanager
def _host_failures() -> Iterator[None]:
    try:
        yield
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, CaadError):
            raise error.cause from None
        reason = str(error).strip()
        advice = (
            "Install caad on every node." if "named 'caad'" in reason else "Run again to go on."
        )
        raise CaadError(
            f"Ray failed, which counts against no entry: {reason.splitlines()[-1]}\n{advice}"
        ) from None
