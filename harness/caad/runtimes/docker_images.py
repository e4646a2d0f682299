"""The images that entries run in: ours is built on first use, and others are pulled."""

import os
import re
from collections import deque
from collections.abc import Callable, Mapping

from docker import DockerClient
from docker.errors import APIError, ImageNotFound

from caad import places
from caad.contents import digest_of, file_digest
from caad.errors import CaadError, EntryError
from caad.metadata import OUR_IMAGE

REFERENCE = re.compile(r"[A-Za-z0-9][\w.:@-]*(/[A-Za-z0-9][\w.:@-]*)*", re.ASCII)
REFUSALS = ("denied", "unauthorized", "manifest unknown", "not found", "http 404")


class DockerImages:
    """`replacements` are the organiser's `--image OLD=NEW`."""

    def __init__(
        self, client: DockerClient, replacements: Mapping[str, str], note: Callable[[str], None]
    ) -> None:
        self._client = client
        self._replacements = replacements
        self._note = note
        self._ids: dict[str, str] = {}

    def identify(self, asked: str) -> str:
        """The image's ID, which keeps its meaning if the tag moves during the run."""
        name = self._replacements.get(asked, asked)
        if name not in self._ids:
            try:
                self._ids[name] = self._ours() if name == OUR_IMAGE else self._theirs(name)
            except EntryError as error:
                if asked in self._replacements:
                    raise CaadError(f"--image {asked}={name}: there is no such image.") from error
                raise
        return self._ids[name]

    def _local(self, name: str) -> str | None:
        try:
            return self._client.images.get(name).id
        except ImageNotFound:
            return None

    def _theirs(self, name: str) -> str:
        hint = f"To play it in our image, add --image {name}={OUR_IMAGE}"
        absent = EntryError(f"its image {name} does not exist. {hint}")
        if not REFERENCE.fullmatch(name):
            raise absent
        try:
            if not self._local(name):
                self._note(f"Pulling {name}")
                self._client.images.pull(name)
            return str(self._client.images.get(name).id)
        except APIError as error:
            reason = str(error.explanation)
            if error.is_client_error() or any(word in reason.lower() for word in REFUSALS):
                raise absent from None
            raise CaadError(f"The image {name} cannot be pulled: {reason}\n{hint}") from None

    def _ours(self) -> str:
        context = places.SHIPPED / "docker"
        base = os.environ.get("CAAD_BASE_IMAGE")
        tag = f"{OUR_IMAGE}:{digest_of(file_digest(context / 'Dockerfile'), base)[:12]}"
        if found := self._local(tag):
            return found
        self._note(f"Building {tag}. This happens once, and takes some minutes and about 6 GB.")
        output: deque[str] = deque(maxlen=8)
        events = self._client.api.build(
            path=str(context),
            tag=tag,
            buildargs={"BASE": base} if base else {},
            network_mode="host",
            forcerm=True,
            decode=True,
        )
        for event in events:
            output.append(event.get("stream") or event.get("error") or "")
        if built := self._local(tag):
            self._client.api.tag(built, OUR_IMAGE, "latest")
            return built
        raise CaadError(
            f"The entries' image could not be built:\n{''.join(output).strip()}\n"
            "With no registry at hand, set CAAD_BASE_IMAGE to a local image that has python3 and "
            "venv, or add --runtime sandbox."
        )
