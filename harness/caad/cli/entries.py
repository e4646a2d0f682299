"""The commands that start, try and enter an entry."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from typer import Argument, Option

from caad.cli import arguments as shared
from caad.cli.arguments import plain_errors, read_setting
from caad.options import DeviceName, RuntimeName
from caad.output.terminal import say, show_findings
from caad.track import Kind

Source = Annotated[Path, Argument(metavar="FOLDER|ARCHIVE", help="A folder, zip or tar.gz.")]


# fmt: off
def new(
    kind: Annotated[Kind, Argument(metavar="TYPE")],
    name: Annotated[str, Argument(metavar="NAME", help="For its folder and the leaderboard.")],
    baseline: Annotated[str | None, Option(
        "--from", metavar="BASELINE", help="What to copy; see `caad list`.")] = None,
) -> None:
    # fmt: on
    """Write a working entry to edit."""
    from caad.enrol import new_entry, preset_for

    with plain_errors():
        folder = new_entry(kind, name, baseline)
    run = f"caad run {preset_for(kind)}".removesuffix(" quick")
    steps = f"  caad check {shlex.quote(str(folder))}\n  {run}"
    say(Console(), f"Wrote {folder}. It works as it is; edit its main.py, then:\n{steps}")


# fmt: off
def check(
    source: Source,
    tournament: Annotated[str | None, Option(
        metavar="PRESET|FILE", help="The contest whose data, models and limits apply (default "
        "quick or poisoning, by the entry's type).")] = None,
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
    time_limit: shared.TimeLimit = None,
) -> None:
    # fmt: on
    """Try an entry on a few images, and report its faults."""
    given = dict(locals())
    with plain_errors():
        from caad.check import check_entry
        from caad.enrol import opened_entry, usual_preset
        from caad.output.progress import ProgressReporter

        with opened_entry(source) as folder:
            given["tournament"] = tournament or usual_preset(folder)
            chosen, options = read_setting(given)
            reporter = ProgressReporter(Console(stderr=True))
            faults = show_findings(Console(), list(check_entry(folder, chosen, options, reporter)))
    plural = "" if faults == 1 else "s"
    say(Console(), f"{faults} fault{plural} to mend." if faults else "Ready to play.", "bold")
    raise typer.Exit(min(faults, 1))


# fmt: off
def add(
    source: Source,
    name: Annotated[str | None, Option(
        "--name", metavar="NAME", help="In place of the folder's or archive's.")] = None,
    team: Annotated[str | None, Option(
        "--team", metavar="TEAM", help="Pairs within a team are not scored.")] = None,
    replace: Annotated[bool, Option(
        "--replace", help="Take the place of the entry of this name, which is kept.")] = False,
    max_gb: Annotated[float | None, Option(
        metavar="GB", min=0, help="Refuse an archive that unpacks to more (default 8).")] = None,
) -> None:
    # fmt: on
    """Enter a team's folder or archive."""
    from caad.archive import MAX_GB
    from caad.enrol import add_entry

    with plain_errors():
        most = MAX_GB if max_gb is None else max_gb
        added = add_entry(source, name=name, team=team, replace=replace, max_gb=most)
    console, of_team = Console(), f", of the team {team}" if team else ""
    say(console, f"Added {added.folder}: {' and '.join(added.kinds)}{of_team}.")
    if added.previous:
        say(console, f"The version before is kept in {added.previous}.")
