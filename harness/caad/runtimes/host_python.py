"""caad's own Python, which the sandbox and process runtimes give an entry in place of an image."""

import os
import platform
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

from caad.contents import digest_of
from caad.runtimes.runtime import Command

CAVEAT = "Entries run on caad's own Python, not in the `container` or Dockerfile that they name."
PYTHON = f"python-{platform.python_version()}"
LAYER = "caad/python"
INTERPRETER = Path(sys.executable).resolve()


@cache
def software() -> frozenset[str]:
    """The version of Python, and of each installed package."""
    # Ray, once imported, adds a folder of its own with the libraries that it brings.
    folders = [Path(f) for f in sys.path if f and Path(f).name != "thirdparty_files"]
    packages = {path.name for folder in folders for path in folder.glob("*.dist-info")}
    return frozenset({PYTHON, *packages})


def identity() -> str:
    return f"{PYTHON}-{digest_of(sorted(software() - {PYTHON}))[:16]}"


def package_folders() -> list[str]:
    sites = [*site.getsitepackages(), site.getusersitepackages()]
    return [str(Path(folder).resolve()) for folder in sys.path if folder in sites]


def linked_folders() -> list[str]:
    """Those that `.pth` files add to the path, as an editable install does."""
    files = (file for folder in package_folders() for file in Path(folder).glob("*.pth"))
    lines = {line for file in files for line in os.fsdecode(file.read_bytes()).splitlines()}
    return [folder for folder in sys.path if folder and folder in lines and Path(folder).is_dir()]


def make_layer(command: Command, root: Path, path: str) -> dict[str, str]:
    """An empty venv over our packages, so that what an entry installs with pip is its own.

    Returns the variables that put it before `path`, for a command that sees it below `root`.
    """
    layer = command.workspace / LAYER
    packages = Path(sysconfig.get_path("purelib", "venv", vars={"base": str(layer)}))
    packages.mkdir(parents=True)
    (layer / "bin").mkdir()
    # pip allows --user only in a venv that includes the system's packages.
    system = "true" if command.uses_pip else "false"
    settings = f"home = {INTERPRETER.parent}\ninclude-system-site-packages = {system}\n"
    (layer / "pyvenv.cfg").write_text(settings, encoding="utf-8")
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in package_folders()]
    (packages / "caad.pth").write_text("".join(lines), encoding="ascii")
    for version in ("", "3", sysconfig.get_python_version()):
        (layer / f"bin/python{version}").symlink_to(INTERPRETER)
        pip = layer / f"bin/pip{version}"
        pip.write_text('#!/bin/sh\nexec python3 -m pip "$@"\n', encoding="ascii")
        pip.chmod(0o755)
    return {
        "PATH": f"{root / LAYER}/bin:{Path(sys.executable).parent}:{path}",
        "PYTHONUSERBASE": str(root / LAYER),
    }
