"""The commands that play a tournament and read its results."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from typer import Argument, Option

from caad.cli import arguments as shared
from caad.cli.arguments import plain_errors, read_setting
from caad.options import DeviceName, ExecutorName, RuntimeName
from caad.output import views
from caad.output.terminal import say, show_leaderboards
from caad.results import load
from caad.track import Track

Out = Annotated[Path, Argument(metavar="OUT", help="A run's --out, or a folder in its runs/.")]
OneTrack = Annotated[Track | None, Option(help="Only this track.")]


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"


# fmt: off
def run(
    tournament: Annotated[str, Argument(
        metavar="[PRESET | FILE.toml]", help="What to play; see `caad list`.")] = "quick",
    entries: Annotated[list[Path] | None, Option(
        metavar="PATH", help="An entry or a folder of entries, in place of ./submissions and "
        "./defenses. Repeatable.")] = None,
    no_baselines: shared.NoBaselines = False,
    dataset: shared.Dataset = None,
    classes: shared.Classes = None,
    first_label: shared.FirstLabel = None,
    size: shared.Size = None,
    epsilon: shared.Epsilon = None,
    budget: shared.Budget = None,
    learning_rate: shared.LearningRate = None,
    seed: shared.Seed = None,
    limit: shared.Limit = None,
    runtime: shared.Runtime = RuntimeName.AUTO,
    image: shared.Image = None,
    model: shared.Model = None,
    trust: shared.Trust = None,
    build: shared.Build = None,
    device: shared.Device = DeviceName.AUTO,
    gpus: shared.Gpus = None,
    jobs: shared.Jobs = None,
    executor: Annotated[ExecutorName, Option(
        help="Where jobs run: on this machine, or wherever Ray has room.")] = ExecutorName.LOCAL,
    address: Annotated[str | None, Option(
        metavar="HOST:PORT|auto", help="The Ray cluster to use, in place of a new local one.")
    ] = None,
    rerun: Annotated[list[str] | None, Option(
        metavar="NAME|failed", help="Run stored jobs again. Repeatable.")] = None,
    time_limit: shared.TimeLimit = None,
    out: Annotated[Path | None, Option(
        metavar="DIR", help="For results and stored jobs (default results/<tournament>).")] = None,
    all_classifications: Annotated[bool, Option(
        "--all-classifications", help="Write all_classification.csv however large it is.")] = False,
    dry_run: Annotated[bool, Option(
        "--dry-run", help="Play nothing: list the jobs, with their disk and time.")] = False,
) -> None:
    # fmt: on
    """Play a tournament and write its leaderboards."""
    given = dict(locals())
    with plain_errors("Stopped. Finished jobs are stored: run again to go on."):
        from caad import referee
        from caad.output.progress import ProgressReporter

        chosen, options = read_setting(given)
        reporter, console = ProgressReporter(Console(stderr=True)), Console()
        if dry_run:
            referee.dry_run(chosen, options, reporter, console)
            return
        results = referee.run_tournament(chosen, options, reporter)
        show_leaderboards(console, results.leaderboard, results.summary)
        say(console, f"Results: {options.out / 'leaderboard.csv'}, with the other CSVs beside it")
        say(console, f"Report: {options.out / 'report.html'}")
        referee.check_scored(results)


def clean(
    out: Annotated[Path, Argument(metavar="OUT", help="A run's --out.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be freed.")] = False,
) -> None:
    """Free the stored jobs that the last tournament in OUT does not use."""
    from caad import cleaning
    from caad.forecast import amount

    with plain_errors():
        freed = cleaning.clean(out, dry_run)
    console = Console()
    say(console, f"{'Would free' if dry_run else 'Freed'} {amount(freed.size)}.")
    say(console, f"  Jobs that no finished run lists, whole: {freed.removed:,}")
    say(console, f"  Jobs of past runs, all but their logs and examples: {freed.thinned:,}")


def leaderboard(
    out: Out, track: OneTrack = None, form: Annotated[Format, Option("--format")] = Format.TABLE
) -> None:
    """Print the leaderboards of a finished run."""
    with plain_errors():
        results = load(out)
    standings = [row for row in results.leaderboard if track in (None, row.track)]
    if form is Format.TABLE:
        show_leaderboards(Console(), standings, results.summary)
    else:
        render = {"csv": views.as_csv, "json": views.as_json, "markdown": views.as_markdown}[form]
        typer.echo(render(standings), nl=False)


# fmt: off
def report(
    out: Out,
    public: Annotated[bool, Option(
        "--public", help="Write OUT/public instead: a page and CSVs with no secrets.")] = False,
) -> None:
    # fmt: on
    """Write the report of a finished run, as one page that works offline."""
    with plain_errors():
        page = load(out).write_report(public)
    say(Console(), f"To publish: {page.parent}" if public else f"Report: {page}")


def logs(
    out: Out,
    entry: Annotated[str, Argument(metavar="ENTRY", help="Its name on the leaderboard.")],
    track: OneTrack = None,
    every: Annotated[bool, Option("--all", help="Also the jobs that went well.")] = False,
) -> None:
    """Show why an entry failed, and what it printed."""
    from caad.output.logs import show_logs

    with plain_errors():
        show_logs(Console(), out, entry, track, every)
