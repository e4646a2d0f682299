"""Docker or Podman, through the Docker SDK."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException
from docker.types import DeviceRequest, LogConfig
from docker.types import Mount as DockerMount
from requests import RequestException

from caad.contents import digest_of
from caad.errors import CaadError
from caad.runtimes import host, inside
from caad.runtimes.docker_container import start_container
from caad.runtimes.docker_images import DockerImages
from caad.runtimes.docker_sweep import sweep, swept_if_killed
from caad.runtimes.runtime import Command, Recipe, Running
from caad.runtimes.supervision import OUR_PROCESSES
from caad.status import Status

OWNER_LABEL, LAUNCH_LABEL = "caad.store", "caad.launch"
CGROUPS = {"MemoryLimit": Status.MEMORY, "PidsLimit": Status.PROCESSES}
PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "no_proxy")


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
        self._owner = digest_of(str(owner))[:16]
        self._podman = "BuildahVersion" in self._info
        self._security = " ".join(self._info.get("SecurityOptions") or [])
        # A daemon in a virtual machine has cores of its own, and may have fewer.
        count = self._info["NCPU"]
        ours = host.available_cores()
        self.cores: Sequence[int] = ours if len(ours) <= count else range(count)
        watched = "caad checks twice a second instead, if the daemon is local, and can miss a peak."
        features = {
            "MemoryLimit": f"memory; {watched}",
            "PidsLimit": f"processes; {watched}",
            "CPUSet": "cores, so one entry can slow another. --jobs 1 avoids that.",
        }
        # Without cgroup v2, a rootless engine accepts limits and drops them.
        powerless = "rootless" in self._security and self._info.get("CgroupVersion") != "2"
        self._enforced = {name for name in features if self._info.get(name) and not powerless}
        self.caveats: Sequence[str] = [
            f"This Docker daemon cannot limit an entry's {what}"
            for feature, what in features.items()
            if feature not in self._enforced
        ]
        if self._podman:
            self.caveats = [*self.caveats, "Podman lets an entry make user namespaces of its own."]
        with daemon_errors():
            sweep(self._client, f"{OWNER_LABEL}={self._owner}")

    def prepare(self, container: str | None, recipe: Recipe | None = None) -> str:
        with daemon_errors():
            return self._images.identify(container, recipe)

    def has_ours(self) -> bool:
        with daemon_errors():
            return self._images.ours_is_built()

    def root(self, workspace: Path) -> Path:
        return Path("/")

    @contextmanager
    def start(self, command: Command) -> Iterator[Running]:
        for mount in command.mounts:
            if not mount.source.exists():  # Podman would make a folder in its place.
                raise CaadError(f"{mount.source} is gone. Run again.")
        launch = uuid.uuid4().hex
        label = f"{LAUNCH_LABEL}={launch}"
        with daemon_errors(), ThreadPoolExecutor(1) as waiter, swept_if_killed(label):
            try:
                yield start_container(self._client, self.options(command, launch), command, waiter)
            finally:
                sweep(self._client, label)

    def options(self, command: Command, launch: str) -> dict[str, Any]:
        slot, limits = command.slot, command.limits
        labels = {OWNER_LABEL: self._owner, LAUNCH_LABEL: launch}
        mounts = [
            DockerMount(f"/{m.target}", str(m.source), type="bind", read_only=not m.writable)
            for m in (*inside.private_mounts(command.workspace), *command.mounts)
        ]
        # Left to the daemon, an image's VOLUME would be writable, and outside the disk limit.
        volumes = self._images.volumes(command.image)
        mounts += [
            DockerMount(path, f"caad-{launch}-{number}", read_only=True, labels=labels)
            for number, path in enumerate(volumes - {mount["Target"] for mount in mounts})
        ]
        environment = inside.isolated_environment(command)
        cgroups = [status for name, status in CGROUPS.items() if name in self._enforced]
        options: dict[str, Any] = {
            "image": command.image,
            "command": inside.isolated_argv(command, cgroups),
            "working_dir": f"/{command.directory}",
            "environment": environment,
            "mounts": mounts,
            # A rootless daemon maps its root to the user who runs it.
            "user": "0:0" if "rootless" in self._security else f"{os.getuid()}:{os.getgid()}",
            "labels": labels,
            "network_mode": "none",
            "read_only": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "healthcheck": {"test": ["NONE"]},
            "log_config": LogConfig(type="none"),  # The referee reads the output as it comes.
            "use_config_proxy": False,  # The organiser's proxy address may hold a password.
        }
        if self._podman:  # It would hand on the proxies of its own environment.
            environment |= dict.fromkeys([*PROXIES, *map(str.upper, PROXIES)], "")
        # Under either of these, the entry could not use its mounts.
        if "userns" in self._security:
            options["userns_mode"] = "host"
        if "selinux" in self._security:
            options["security_opt"].append("label=disable")
        if "MemoryLimit" in self._enforced:
            options |= {"mem_limit": limits.memory, "memswap_limit": limits.memory}
        if "PidsLimit" in self._enforced:  # One more than allowed, so that the excess shows.
            options["pids_limit"] = limits.processes + OUR_PROCESSES + 1
        if "CPUSet" in self._enforced:
            options["cpuset_cpus"] = ",".join(map(str, slot.cores))
        if slot.gpu:
            options["device_requests"] = [self._gpu_request(slot.gpu)]
        else:
            # CUDA images ask for every GPU, and get them where NVIDIA's runtime is the default.
            environment["NVIDIA_VISIBLE_DEVICES"] = "void"
        return options

    def _gpu_request(self, gpu: str) -> DeviceRequest:
        if self._podman:  # It ignores Docker's kind of request, and before 5.4 this one too.
            return DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={gpu}"])
        return DeviceRequest(device_ids=[gpu], capabilities=[["gpu"]])


@contextmanager
def daemon_errors() -> Iterator[None]:
    try:
        yield
    except DockerException as error:
        raise CaadError(f"Docker failed: {getattr(error, 'explanation', None) or error}") from None
    except RequestException as error:
        raise CaadError(
            f"The Docker daemon stopped answering: {error}\nStart it and run again to go on."
        ) from None
