"""Where the shipped files, the kit and the user's cache lie."""

import os
from datetime import UTC, datetime
from importlib.util import find_spec
from itertools import count
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = (_PACKAGE / "shipped").is_dir()

SHIPPED = _PACKAGE / "shipped" if _IN_WHEEL else _PACKAGE.parents[1]
KIT = _PACKAGE.parent / "caadkit" if _IN_WHEEL else SHIPPED / "kit" / "caadkit"
DOCKER = SHIPPED / "docker"

DROP_FOLDERS = ("submissions", "defenses")
HIDDEN = (".", "__")  # A folder whose name starts so is neither an entry nor a class.

# Being on this list is the only thing that makes an entry trusted without the organiser's word.
BASELINES = {
    name: SHIPPED / side / "baselines" / name
    for side, names in {
        "submissions": (
            *("noop", "random_noise", "fgsm", "bim", "pgd", "mi_fgsm", "ni_fgsm", "ensemble"),
            *("sparse", "feature", "toshi_k", "sangxia", "nwsec", "cw", "champion"),
            *("clean_update", "label_flip", "gradient_poison", "coeg", "coes"),
        ),
        "defenses": (
            *("classifier", "ensemble_vote", "jpeg", "bit_depth", "median", "resize_pad"),
            *("pipeline", "smoothing", "gradient_masking"),
            *("plain_update", "drop_high_loss", "clip_gradients"),
        ),
    }.items()
    for name in names
}


def presets() -> dict[str, Path]:
    return _toml_files("tournaments")


def dataset_descriptors() -> dict[str, Path]:
    return _toml_files("datasets")


def cache() -> Path:
    from platformdirs import user_cache_path

    return chosen_cache() or user_cache_path("caad")


def chosen_cache() -> Path | None:
    folder = os.environ.get("CAAD_CACHE")
    return Path(folder).expanduser().resolve() if folder else None


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. Unlike Path.expanduser, an unknown `~user` does not raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def package_files(package: str, pattern: str) -> list[Path]:
    """Files that an installed package ships, found without importing it."""
    spec = find_spec(package)
    return sorted(Path(spec.origin).parent.glob(pattern)) if spec and spec.origin else []


def dated_folder(parent: Path) -> Path:
    """A path in `parent` that is free, and named for the present time in UTC."""
    now = f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%SZ}"
    paths = (parent / (f"{now}-{number}" if number > 1 else now) for number in count(1))
    return next(path for path in paths if not path.exists())


def _toml_files(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED / folder).glob("*.toml"))}
