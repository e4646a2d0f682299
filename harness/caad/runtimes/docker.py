"""Docker, through its SDK."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.models.containers import Container
from docker.types import DeviceRequest, LogConfig
from docker.types import Mount as DockerMount
from requests import RequestException

from caad.contents import digest_of
from caad.errors import CaadError
from caad.runtimes import host
from caad.runtimes.docker_images import DockerImages
from caad.runtimes.runtime import Command, Running, isolated_environment, private_mounts
from caad.status import Status

OWNER_LABEL = "caad.store"


class DockerRuntime:
    """Containers are labelled with `owner`, so that a run can clear away a killed run's."""

    name = "docker"
    isolated = True

    def __init__(self, owner: Path, images: Mapping[str, str], note: Callable[[str], None]) -> None:
        try:
            self._client = docker.from_env(timeout=120, max_pool_size=256)
            self._info = self._client.info()
        except (DockerException, RequestException) as error:
            denied = "Permission denied" in str(error)
            reason = "you may not use the Docker daemon" if denied else "no Docker daemon answers"
            raise CaadError(reason) from None
        self._images = DockerImages(self._client, images, note)
        self._label = digest_of(str(owner))[:16]
        # A daemon in a virtual machine has cores of its own, and may have fewer.
        count = self._info["NCPU"]
        ours = host.available_cores()
        self.cores: Sequence[int] = ours if len(ours) <= count else range(count)
        features = {"MemoryLimit": "memory", "PidsLimit": "processes", "CPUSet": "cores"}
        self.caveats: Sequence[str] = [
            f"This Docker daemon cannot limit an entry's {what}."
            for feature, what in features.items()
            if not self._info.get(feature)
        ]
        with _daemon_errors():
            ours_only: dict[str, Any] = {"label": f"{OWNER_LABEL}={self._label}"}
            for left in self._client.containers.list(all=True, filters=ours_only, sparse=True):
                with suppress(NotFound):
                    left.remove(force=True, v=True)

    def prepare(self, container: str) -> str:
        with _daemon_errors():
            return self._images.identify(container)

    def root(self, workspace: Path) -> Path:
        return Path("/")

    @contextmanager
    def start(self, command: Command) -> Iterator[Running]:
        with _daemon_errors(), ThreadPoolExecutor(1) as waiter:
            container = self._client.containers.create(**self.options(command))
            try:
                yield _start(container, waiter)
            finally:
                container.remove(force=True, v=True)

    def options(self, command: Command) -> dict[str, Any]:
        slot, limits, info = command.slot, command.limits, self._info
        # A rootless daemon maps its root to the user who runs it.
        rootless = any("rootless" in option for option in info.get("SecurityOptions") or [])
        options: dict[str, Any] = {
            "image": command.image,
            "command": list(command.argv),
            "working_dir": f"/{command.directory}",
            "environment": isolated_environment(command),
            "mounts": [
                DockerMount(f"/{m.target}", str(m.source), type="bind", read_only=not m.writable)
                for m in (*private_mounts(command.workspace), *command.mounts)
            ],
            "user": "0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
            "labels": {OWNER_LABEL: self._label},
            "network_mode": "none",
            "read_only": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "healthcheck": {"test": ["NONE"]},
            "log_config": LogConfig(type="json-file", config={"max-size": "1m", "max-file": "2"}),
        }
        if info.get("MemoryLimit"):
            options |= {"mem_limit": limits.memory, "memswap_limit": limits.memory}
        if info.get("PidsLimit"):
            options["pids_limit"] = limits.processes
        if info.get("CPUSet"):
            options["cpuset_cpus"] = ",".join(map(str, slot.cores))
        if slot.gpu:
            request = DeviceRequest(device_ids=[slot.gpu], capabilities=[["gpu"]])
            options["device_requests"] = [request]
        else:
            # CUDA images ask for every GPU, and get them where NVIDIA's runtime is the default.
            options["environment"]["NVIDIA_VISIBLE_DEVICES"] = "void"
        return options


def _start(container: Container, waiter: ThreadPoolExecutor) -> Running:
    try:
        container.start()
    except APIError as error:
        # Docker records 126 or 127, like a shell, if the image lacks the program to start.
        container.reload()
        if "exec: " in str(error) and container.attrs["State"]["ExitCode"] in (126, 127):
            return _FailedStart(container.attrs["State"]["ExitCode"], str(error.explanation))
        raise
    return _RunningContainer(container, waiter)


@dataclass(frozen=True)
class _FailedStart:
    code: int
    message: str

    def wait(self, seconds: float) -> int:
        return self.code

    def breach(self) -> None:
        return None

    def stop(self) -> bytes:
        return self.message.encode()


class _RunningContainer:
    def __init__(self, container: Container, waiter: ThreadPoolExecutor) -> None:
        self._container = container
        self._exit = waiter.submit(container.wait)

    def wait(self, seconds: float) -> int | None:
        done, _ = wait([self._exit], seconds)
        return int(self._exit.result()["StatusCode"]) if done else None

    def breach(self) -> Status | None:
        if not self._exit.done() or self._exit.result()["StatusCode"] == 0:
            return None
        self._container.reload()
        return Status.MEMORY if self._container.attrs["State"]["OOMKilled"] else None

    def stop(self) -> bytes:
        if not self._exit.done():
            with suppress(APIError):  # It may have ended just now.
                self._container.kill()
            self._exit.result()
        return self._container.logs()


@contextmanager
def _daemon_errors() -> Iterator[None]:
    try:
        yield
    except DockerException as error:
        raise CaadError(f"Docker failed: {getattr(error, 'explanation', None) or error}") from None
    except RequestException as error:
        raise CaadError(
            f"The Docker daemon stopped answering: {error}\nStart it and run again to go on."
        ) from None
