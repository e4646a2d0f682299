"""The images that entries run in: ours is built on first use, and others are pulled or built."""

import os
import re
import shlex
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from docker import DockerClient
from docker.errors import APIError, ImageNotFound
from docker.utils import parse_repository_tag
from urllib3.exceptions import ReadTimeoutError

from caad import places
from caad.contents import digest_of, file_digest
from caad.errors import CaadError, EntryError
from caad.metadata import OUR_IMAGE
from caad.runtimes.runtime import Recipe

REFERENCE = re.compile(r"[A-Za-z0-9][\w.:@-]*(/[A-Za-z0-9][\w.:@-]*)*", re.ASCII)
OWN_REGISTRY = re.compile(r"(?!(index\.)?docker\.io/)([^/]*[.:][^/]*|localhost)/")
REFUSAL = re.compile("denied|unauthorized|manifest unknown|not found|http 404", re.IGNORECASE)
HOST_TROUBLE = re.compile("no space left|toomanyrequests|docker.io/v2|dial tcp", re.IGNORECASE)
FAILED_STEP = re.compile('The command|building at STEP "RUN')  # Such an error quotes the team.
BUILD_SECONDS = 3600


class DockerImages:
    """`replacements` are the organiser's `--image OLD=NEW`."""

    def __init__(
        self, client: DockerClient, replacements: Mapping[str, str], note: Callable[[str], None]
    ) -> None:
        self._client = client
        self._replacements = replacements
        self._note = note
        self._ids: dict[str, str] = {}
        self._failures: dict[str, str] = {}
        self._volumes: dict[str, set[str]] = {}

    def identify(self, container: str | None, recipe: Recipe | None) -> str:
        """The image's ID, which keeps its meaning if the tag moves during the run."""
        if recipe is None:
            return self._named(container or OUR_IMAGE)
        if recipe.allowed:
            return self._built(recipe)
        consent = f"A build has the network. To allow it, add --build {shlex.quote(recipe.entry)}"
        if container is None:
            raise EntryError(f"it brings a Dockerfile. {consent}")
        try:
            return self._named(container)
        except EntryError as error:
            raise EntryError(f"{error}. It also brings a Dockerfile. {consent}") from None

    def volumes(self, image: str) -> set[str]:
        """The paths that the image declares as volumes."""
        if image not in self._volumes:
            paths = (self._client.images.get(image).attrs.get("Config") or {}).get("Volumes") or {}
            self._volumes[image] = {os.path.normpath(f"/{path.lstrip('/')}") for path in paths}
        return self._volumes[image]

    def ours_is_built(self) -> bool:
        name = self._replacements.get(OUR_IMAGE, OUR_IMAGE)
        return bool(self._local(_our_tag() if name == OUR_IMAGE else name))

    def _named(self, asked: str) -> str:
        name, organisers = self._replacements.get(asked, asked), asked in self._replacements
        if found := self._ids.get(name) or (
            self._ours() if name == OUR_IMAGE else self._local(name)
        ):
            return self._ids.setdefault(name, found)
        if name not in self._failures:
            self._failures[name] = self._pull(name, organisers)
            if found := self._local(name):
                return self._ids.setdefault(name, found)
        reason = self._failures[name]
        if organisers:
            raise CaadError(f"--image {asked}={name}: that image cannot be had: {reason}")
        # A registry of the team's own choosing must not be able to stop the contest.
        if _hosts_fault(reason) and not OWN_REGISTRY.match(name):
            raise CaadError(f"The image {name} cannot be pulled: {reason}\n{_how_to_map(name)}")
        problem = (
            "does not exist" if REFUSAL.search(reason) else f"cannot be pulled ({reason:.200})"
        )
        raise EntryError(f"its image {name} {problem}. {_how_to_map(name)}")

    def _local(self, name: str) -> str | None:
        try:
            return self._client.images.get(name).id if REFERENCE.fullmatch(name) else None
        except ImageNotFound:
            return None
        except APIError as error:
            if error.is_client_error() or "reference" in str(error):  # A malformed name.
                return None
            raise

    def _pull(self, name: str, organisers: bool) -> str:
        """Returns what went wrong, if anything. A team's metadata gets no use of a login."""
        if not REFERENCE.fullmatch(name) or ".." in name:
            return "not found"
        self._note(f"Pulling {name}")
        repository, tag = parse_repository_tag(name)
        login: dict[str, Any] | None = None if organisers else {}
        try:
            events = self._client.api.pull(
                repository, tag or "latest", stream=True, decode=True, auth_config=login
            )
            return " ".join(event["error"] for event in events if "error" in event)
        except APIError as error:
            return "not found" if error.status_code == 404 else str(error.explanation)

    def _ours(self) -> str:
        tag, base = _our_tag(), os.environ.get("CAAD_BASE_IMAGE")
        if found := self._local(tag):
            return found
        self._note(f"Building {tag}. This happens once, and takes some minutes and about 6 GB.")
        arguments = {"BASE": base} if base else {}
        output = self._build(places.DOCKER, tag, buildargs=arguments, network_mode="host")
        if built := self._local(tag):
            self._client.api.tag(built, OUR_IMAGE, "latest")
            return built
        raise CaadError(
            f"The entries' image could not be built:\n{''.join(output).strip()}\n"
            "With no registry at hand, set CAAD_BASE_IMAGE to a local image that has python3 and "
            "venv, or add --runtime sandbox."
        )

    def _built(self, recipe: Recipe) -> str:
        """On the daemon's default network, which leaves the organiser's loopback out of reach."""
        on_ours = OUR_IMAGE.encode() in recipe.contents.paths["Dockerfile"].read_bytes()
        base = self._named(OUR_IMAGE) if on_ours else None
        tag = f"caad-built:{digest_of(recipe.contents.digest, base)[:32]}"
        if found := self._local(tag):
            return found
        if base:
            self._client.api.tag(base, OUR_IMAGE, "latest")
        self._note(f"Building the Dockerfile of {recipe.entry}")
        with tempfile.TemporaryDirectory() as folder:
            recipe.contents.copy_to(Path(folder, "context"))
            output = self._build(Path(folder, "context"), tag, timeout=BUILD_SECONDS)
        if built := self._local(tag):
            return built
        self._note("".join(output).strip())
        reason = output[-1].strip()
        if _hosts_fault(reason) and not FAILED_STEP.match(reason):
            raise CaadError(f"The Dockerfile of {recipe.entry} cannot be built here: {reason}")
        raise EntryError(f"its Dockerfile does not build: {reason:.200}")

    def _build(self, context: Path, tag: str, **options: Any) -> deque[str]:
        """The last lines of the build's output."""
        output: deque[str] = deque([""], maxlen=8)
        deadline = time.monotonic() + options.get("timeout", float("inf"))
        try:
            events: Iterator[dict[str, str]] = self._client.api.build(
                path=str(context), tag=tag, rm=True, forcerm=True, decode=True, **options
            )
            for event in events:
                output.append(event.get("stream") or event.get("error") or "")
                if time.monotonic() > deadline:
                    raise TimeoutError
        except APIError as error:
            output.append(str(error.explanation))
        except (TimeoutError, ReadTimeoutError):
            output.append(f"it takes more than {BUILD_SECONDS // 60} minutes")
        return output


def _our_tag() -> str:
    inputs = file_digest(places.DOCKER / "Dockerfile"), os.environ.get("CAAD_BASE_IMAGE")
    return f"{OUR_IMAGE}:{digest_of(*inputs)[:12]}"


def _hosts_fault(reason: str) -> bool:
    return bool(HOST_TROUBLE.search(reason)) and not REFUSAL.search(reason)


def _how_to_map(name: str) -> str:
    if name.startswith("gcr.io/tensorflow/"):
        moved = shlex.quote(f"{name}={name.removeprefix('gcr.io/')}")
        return f"TensorFlow's images are on Docker Hub: add --image {moved}"
    return f"To play it in our image, add --image {shlex.quote(f'{name}={OUR_IMAGE}')}"
