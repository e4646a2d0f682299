"""Models on the Hugging Face hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from caad import places
from caad.archive import MAX_GB

SAFE_WEIGHTS = ("*.safetensors",)
PICKLED_WEIGHTS = ("*.bin", "*.pth", "*.pth.tar")

# A huge value, set to mean no limit, overflows in the hub's client as it connects.
if os.environ.get("HF_HUB_ETAG_TIMEOUT", "").isdecimal():
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ["HF_HUB_ETAG_TIMEOUT"]), 86_400))


class Unavailable(Exception):
    """There is no such model to be had. Whose fault that is depends on who named it."""


class Unreachable(Exception):
    """The hub or the way to it has failed, which is no team's fault."""


def weights_in(folder: Path) -> list[Path]:
    return matching(folder, SAFE_WEIGHTS) or matching(folder, PICKLED_WEIGHTS)


def matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file()]


def cached(repository: str, revision: str | None, organisers: bool) -> Path | None:
    """The model's folder, if the cache has it whole."""
    from huggingface_hub import snapshot_download

    try:
        request = _request(repository, revision, organisers, SAFE_WEIGHTS)
        folder = Path(snapshot_download(**request, local_files_only=True))
    except (OSError, ValueError):
        return None
    return folder if weights_in(folder) and (folder / "config.json").is_file() else None


def download(repository: str, revision: str | None, organisers: bool) -> Path:
    """Safetensors if there are any, and else pickled weights."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    with _hub_errors():
        for weights in (SAFE_WEIGHTS, PICKLED_WEIGHTS):
            request = _request(repository, revision, organisers, weights)
            if not organisers and not cached(repository, revision, organisers):
                files = snapshot_download(**request, dry_run=True)
                if sum(file.file_size for file in files) > MAX_GB * 2**30:
                    raise Unavailable(f"it is larger than {MAX_GB:g} GB")
            folder = Path(snapshot_download(**request))
            if weights_in(folder):
                break
    return folder


def ask_for(repository: str, revision: str | None) -> None:
    """Raise as `download` would for the organiser, without fetching anything."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    with _hub_errors():
        get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision))


def _request(
    repository: str, revision: str | None, organisers: bool, weights: tuple[str, ...]
) -> dict[str, Any]:
    from huggingface_hub import constants

    # The hub's shared cache may hold private models, which no team's metadata may reach.
    cache = places.cache() / "hub-public"
    if organisers:
        chosen = places.chosen_cache()
        cache = chosen / "hub" if chosen else Path(constants.HF_HUB_CACHE)
    return {
        "repo_id": repository,
        "revision": revision,
        "allow_patterns": ["*config.json", *weights],
        "ignore_patterns": ["*/*"],
        "cache_dir": cache,
        "token": None if organisers else False,
    }


@contextmanager
def _hub_errors() -> Iterator[None]:
    from huggingface_hub.errors import HFValidationError

    try:
        yield
    except Unavailable:
        raise
    except HFValidationError:
        raise Unavailable("it is neither a folder nor a hub name such as timm/NAME") from None
    except Exception as error:
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        code = getattr(response, "status_code", None)
        if code in (401, 403, 404):
            raise Unavailable(f"the hub has no such model, or refuses it (HTTP {code})") from None
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise Unreachable(f"its download failed ({cause})") from None
