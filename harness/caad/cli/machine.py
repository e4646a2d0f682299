"""The commands about what this machine has: presets, runtimes and models."""

import os
import sys
from typing import Annotated

import typer
from rich.console import Console
from typer import Argument

from caad import places
from caad.cli import arguments as shared
from caad.cli.arguments import pairs, plain_errors
from caad.output.terminal import show_findings


def list_() -> None:
    """List the presets, data sets, baselines and team folders."""
    from caad.output.catalogue import show_catalogue

    with plain_errors():
        show_catalogue(Console())


# fmt: off
def doctor(
    tournament: Annotated[str | None, Argument(
        metavar="[PRESET | FILE.toml]", help="Look for its models, not the presets'.")] = None,
    image: shared.Image = None,
) -> None:
    # fmt: on
    """Say which runtimes, limits, GPUs and models work here."""
    from caad.doctor import examine
    from caad.tournament import load_tournament

    with plain_errors():
        sources = [tournament] if tournament else places.presets()
        tournaments = [load_tournament(source, {}) for source in sources]
        show_findings(Console(), examine(tournaments, pairs("--image", image)))


def model(context: typer.Context) -> None:
    """Make a model folder from a checkpoint."""
    # It needs PyTorch, which the referee never imports.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "caadkit.checkpoint", *context.args])
