"""One container, from its start to its exit code."""

from collections.abc import Iterator
from concurrent.futures import Executor, wait
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError
from docker.models.containers import Container

from caad.errors import CaadError
from caad.runtimes.inside import mark_path
from caad.runtimes.log import Log
from caad.runtimes.runtime import Command, Running
from caad.status import Status

# What an image can be to blame for: it has no shell, or a file or link where a mount must go.
UNUSABLE_IMAGE = ("exec: ", "executable file", "not a directory", "cannot be mounted", "be '/'")


def start_container(
    client: docker.DockerClient, options: dict[str, Any], command: Command, waiter: Executor
) -> Running:
    """The caller removes the container, which ends `waiter`'s wait and the log's reading too."""
    try:
        container = client.containers.create(**options)
        log = Log(_until_closed(container.attach(stream=True)), command.limits.log)
        container.start()
    except APIError as error:
        if any(sign in str(error.explanation) for sign in UNUSABLE_IMAGE):
            return _FailedStart(str(error.explanation))
        raise
    return _RunningContainer(container, command, log, waiter)


def _until_closed(stream: Any) -> Iterator[Any]:
    # The stream's own `close` leaves the response open, and Python complains as it collects that.
    with closing(stream._response):
        yield from stream


class _FailedStart:
    def __init__(self, message: str) -> None:
        self.pid: int | None = None
        self.log = Log([message.encode()], len(message.encode()))

    def wait(self, seconds: float) -> int:
        return 127

    def stop(self) -> None:
        pass


class _RunningContainer:
    def __init__(self, container: Container, command: Command, log: Log, waiter: Executor) -> None:
        self._container = container
        self._workspace = command.workspace
        self._exit = waiter.submit(container.wait)
        self.log = log
        self.pid = self._pid_here()

    def wait(self, seconds: float) -> int | None:
        if not wait([self._exit], seconds).done:
            return None
        code = int(self._exit.result()["StatusCode"])
        self._container.reload()
        if self._container.attrs["State"]["OOMKilled"]:
            with suppress(OSError):  # It is there already, or the exit code will tell.
                mark_path(self._workspace, Status.MEMORY).touch(exist_ok=False)
        elif code and self._was_killed():
            raise CaadError(
                "A container was stopped from outside, or the Docker daemon is shutting down. "
                "Run again to go on."
            )
        return code

    def stop(self) -> None:
        if not self._exit.done():
            with suppress(APIError):  # It may have ended just now.
                self._container.kill()
            self._exit.result()

    def _pid_here(self) -> int | None:
        """The daemon's number means nothing here if the daemon runs in a virtual machine."""
        self._container.reload()
        pid = int(self._container.attrs["State"]["Pid"])
        with suppress(OSError):
            if self._workspace.name.encode() in Path(f"/proc/{pid}/mountinfo").read_bytes():
                return pid
        return None

    def _was_killed(self) -> bool:
        """An entry can exit with any code, but it cannot put a kill into the daemon's events."""
        assert self._container.client
        finished = datetime.fromisoformat(self._container.attrs["State"]["FinishedAt"]).timestamp()
        finished += 0.5  # The daemon may log a kill after the end that it has caused.
        kills = {"container": str(self._container.id), "event": "kill"}
        # A daemon that is shutting down still serves its old connections, but no new one.
        with closing(docker.from_env(version=self._container.client.api.api_version)) as client:
            until: Any = f"{finished:.6f}"  # The daemon takes fractions; the SDK's types do not.
            return bool([*_until_closed(client.events(since=1, until=until, filters=kills))])
