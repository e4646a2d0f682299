"""An image from one daemon to another, as an archive. It keeps its ID, and so the jobs' keys."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

import docker
from docker.errors import ImageNotFound

from caad.errors import CaadError
from caad.runtimes.docker import daemon_errors

TRANSFER_SECONDS = 3600


def save(image: str, archive: Path) -> None:
    with daemon_errors(), _client() as client, archive.open("wb") as file:
        file.writelines(client.api.get_image(image))


def load_if_lacking(image: str, archive: Callable[[], Path]) -> None:
    with daemon_errors(), _client() as client:
        if not _has(client, image):
            with archive().open("rb") as file:
                client.images.load(file)
            if not _has(client, image):
                raise CaadError(
                    f"Docker has loaded the image {image} under another ID. Give it the same kind "
                    "of image store as the referee's daemon, classic or containerd."
                )


def _client() -> AbstractContextManager[docker.DockerClient]:
    return closing(docker.from_env(timeout=TRANSFER_SECONDS))


def _has(client: docker.DockerClient, image: str) -> bool:
    with suppress(ImageNotFound):
        return bool(client.images.get(image))
    return False
