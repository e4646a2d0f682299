"""The `caad` command. Each subcommand imports what it needs, so that the light ones start fast."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from typer import Argument, Option

from caad.errors import CaadError
from caad.output import views
from caad.output.terminal import say, show_leaderboards
from caad.track import Track

app = typer.Typer(
    help="Adversarial-robustness contests: every attack against every defense.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _start() -> None:
    # A name that the terminal's encoding lacks must not cost the user the leaderboard.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


class RuntimeName(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    SANDBOX = "sandbox"
    PROCESS = "process"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"


# fmt: off
@app.command()
def run(
    tournament: Annotated[str, Argument(
        metavar="[PRESET | FILE.toml]", help="What to play; see `caad list`.")] = "quick",
    entries: Annotated[list[Path] | None, Option(
        metavar="PATH", help="An entry or a folder of entries, in place of ./submissions and "
        "./defenses. Repeatable.")] = None,
    no_baselines: Annotated[bool, Option(
        "--no-baselines", help="Leave out the tournament's baselines.")] = False,
    dataset: Annotated[str | None, Option(
        metavar="NAME|DIR", help="A named data set, or a folder of images with a CSV.")] = None,
    first_label: Annotated[int | None, Option(
        metavar="0|1", help="The lowest label in your folder's CSV (default 1).")] = None,
    epsilon: Annotated[str | None, Option(
        metavar="16 | 4,8,12,16", help="The bound on each pixel, in levels of 0-255.")] = None,
    seed: Annotated[int | None, Option(
        metavar="N", help="For samples, drawn targets and the entries' randomness.")] = None,
    limit: Annotated[int | None, Option(
        metavar="N", help="Play a seeded sample of N images.")] = None,
    runtime: Annotated[RuntimeName, Option(
        help="auto takes Docker, else bubblewrap. process isolates nothing.")] = RuntimeName.AUTO,
    image: Annotated[list[str] | None, Option(
        metavar="OLD=NEW", help="Replace a Docker image; ours is caad-entry. Repeatable.")] = None,
    model: Annotated[list[str] | None, Option(
        metavar="OLD=NEW", help="Replace a model by a folder or hub name. Repeatable.")] = None,
    trust: Annotated[list[str] | None, Option(
        metavar="NAME", help="Let this entry run without isolation. Repeatable.")] = None,
    device: Annotated[Device, Option(
        help="auto takes the GPUs that work in the runtime, else the CPU.")] = Device.AUTO,
    gpus: Annotated[str | None, Option(
        metavar="0,1", help="Which of the visible GPUs to use.")] = None,
    jobs: Annotated[int | None, Option(
        metavar="N", min=1, help="How many entries run at once.")] = None,
    rerun: Annotated[list[str] | None, Option(
        metavar="NAME|failed", help="Run stored jobs again. Repeatable.")] = None,
    time_limit: Annotated[float | None, Option(
        metavar="SECONDS", help="Per job, in place of the allowance per image.")] = None,
    out: Annotated[Path | None, Option(
        metavar="DIR", help="For results and stored jobs (default results/<tournament>).")] = None,
) -> None:
    # fmt: on
    """Play a tournament, print its leaderboards and write them as CSV."""
    from caad import places
    from caad.options import Options
    from caad.output.progress import ProgressReporter
    from caad.referee import run_tournament
    from caad.tournament import load_tournament

    for number in (signal.SIGTERM, signal.SIGHUP):  # Stop the entries too, as Ctrl-C does.
        if signal.getsignal(number) is not signal.SIG_IGN:  # Under nohup, play on.
            signal.signal(number, signal.default_int_handler)
    with _plain_errors():
        if dataset is not None and dataset not in places.dataset_descriptors():
            dataset = str(Path(dataset).expanduser().absolute())
        overrides = {
            "dataset": dataset,
            "first_label": first_label,
            "epsilon": None if epsilon is None else _numbers("--epsilon", epsilon),
            "seed": seed,
            "limit": limit,
            "limits": None if time_limit is None else {"job_seconds": time_limit},
        }
        chosen = load_tournament(tournament, {k: v for k, v in overrides.items() if v is not None})
        options = Options(
            out=out or Path("results", chosen.name),
            entries=entries or (),
            baselines=not no_baselines,
            runtime=runtime.value,
            images=_pairs("--image", image),
            models={old: _anchored(new) for old, new in _pairs("--model", model).items()},
            trust=trust or (),
            device=device.value,
            gpus=() if gpus is None else _numbers("--gpus", gpus),
            jobs=jobs,
            rerun=rerun or (),
            command_line=sys.orig_argv if sys.argv[0].endswith("__main__.py") else sys.argv,
        )
        contest = run_tournament(chosen, options, ProgressReporter(Console(stderr=True)))
        console = Console()
        show_leaderboards(console, *views.read_run(options.out))
        say(console, f"Results: {options.out / 'leaderboard.csv'}, with the other CSVs beside it")
        if not contest.judges.any():
            raise CaadError("No defense qualifies as a judge, so the attacks are unscored.")
        if not contest.attacks:
            raise CaadError("No attack could play, so the defenses are unscored.")


@app.command()
def leaderboard(
    out: Annotated[Path, Argument(metavar="OUT", help="A run's --out, or a folder in its runs/.")],
    track: Annotated[Track | None, Option(help="Only this track.")] = None,
    form: Annotated[Format, Option("--format")] = Format.TABLE,
) -> None:
    """Print the leaderboards of a finished run."""
    with _plain_errors():
        standings, summary = views.read_run(out)
    standings = [row for row in standings if track in (None, row.track)]
    if form is Format.TABLE:
        show_leaderboards(Console(), standings, summary)
    else:
        render = {"csv": views.as_csv, "json": views.as_json, "markdown": views.as_markdown}[form]
        typer.echo(render(standings), nl=False)


@app.command(name="list")
def list_() -> None:
    """List the presets, data sets, baselines and team folders."""
    from caad.output.catalogue import show_catalogue

    with _plain_errors():
        show_catalogue(Console())


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (CaadError, OSError) as error:
        say(Console(stderr=True), f"Error: {error}", "red")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        say(Console(stderr=True), "Stopped. Finished jobs are stored: run again to go on.")
        raise typer.Exit(130) from None


def _numbers(option: str, text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise CaadError(f"{option} takes whole numbers, joined by commas; got {text!r}.") from None


def _pairs(option: str, words: list[str] | None) -> dict[str, str]:
    pairs = {old: new for old, _, new in (word.partition("=") for word in words or [])}
    for old, new in pairs.items():
        if not old or not new:
            raise CaadError(f"{option} takes OLD=NEW; got {old or new!r}.")
    return pairs


def _anchored(model: str) -> str:
    """A folder on the command line is relative to here, not to the tournament file."""
    path = Path(model).expanduser()
    return str(path.absolute()) if path.is_dir() or model.startswith(".") else model
