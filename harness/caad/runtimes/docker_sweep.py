"""Remove the containers and volumes that carry a label, even after the referee was killed."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

import docker
from docker.errors import APIError, NotFound

ATTEMPTS = 100


def sweep(client: docker.DockerClient, label: str) -> None:
    """`label` is KEY=VALUE."""
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            for container in client.api.containers(all=True, filters={"label": label}):
                with suppress(NotFound):
                    client.api.remove_container(container["Id"], force=True, v=True)
            for volume in client.volumes.list(filters={"label": label}):
                with suppress(NotFound):
                    volume.remove()
            return
        except APIError as error:
            # A conflict means that another sweep is half-way through the same container.
            if error.status_code != HTTPStatus.CONFLICT or not attempts_left:
                raise
            time.sleep(0.1)


@contextmanager
def swept_if_killed(label: str) -> Iterator[None]:
    """A shell waits for a line from us. If our end closes without one, it runs this module."""
    argv = [
        "/bin/sh",
        "-c",
        'read -r _ || exec "$@"',
        "sweep",
        sys.executable,
        "-P",
        "-m",
        __name__,
    ]
    quiet = subprocess.DEVNULL
    watcher = subprocess.Popen(
        [*argv, label], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    try:
        yield
    finally:
        watcher.communicate(b"\n")


if __name__ == "__main__":
    # A container that was still being created has not started, and the next run removes it.
    sweep(docker.from_env(), sys.argv[1])
