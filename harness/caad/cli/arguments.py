"""The options that several commands share, and how the commands report an error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from typer import Option

from caad.errors import CaadError
from caad.options import DeviceName, Options, RuntimeName, anchored, dataset_name
from caad.output.terminal import say

if TYPE_CHECKING:
    from caad.tournament import Tournament


# fmt: off
NoBaselines = Annotated[bool, Option(
    "--no-baselines", help="Leave out the tournament's baselines.")]
Dataset = Annotated[str | None, Option(
    metavar="NAME|DIR", help="A named data set, or your own folder or archive.")]
Classes = Annotated[int | None, Option(
    metavar="N", help="How many classes your data set has (with a CSV, default 1000).")]
FirstLabel = Annotated[int | None, Option(
    metavar="0|1", help="Your data set's lowest label (with a CSV, default 1).")]
Size = Annotated[int | None, Option(
    metavar="PIXELS", help="Play each image's central square, at this size.")]
Epsilon = Annotated[str | None, Option(
    metavar="16 | 4,8,12,16", help="The bound on each pixel, in levels of 0-255.")]
Budget = Annotated[str | None, Option(
    metavar="40 | 10,20,40", help="Poisoning: how many poisons an attack may make.")]
LearningRate = Annotated[float | None, Option(
    metavar="RATE", help="Poisoning: that of the update.")]
Seed = Annotated[int | None, Option(
    metavar="N", help="For samples, drawn targets and the entries' randomness.")]
Limit = Annotated[int | None, Option(
    metavar="N", help="The contest plays a seeded sample of N images.")]
Runtime = Annotated[RuntimeName, Option(
    help="auto takes Docker, else bubblewrap. process isolates nothing.")]
Image = Annotated[list[str] | None, Option(
    metavar="OLD=NEW", help="Replace a Docker image; ours is caad-entry. Repeatable.")]
Model = Annotated[list[str] | None, Option(
    metavar="OLD=NEW", help="Replace a model by a folder or hub name. Repeatable.")]
Trust = Annotated[list[str] | None, Option(
    metavar="NAME", help="Let this entry run without isolation. Repeatable.")]
Build = Annotated[list[str] | None, Option(
    metavar="NAME", help="Build this entry's Dockerfile, with the network. Repeatable.")]
Device = Annotated[DeviceName, Option(
    help="auto takes the GPUs that work in the runtime, else the CPU.")]
Gpus = Annotated[str | None, Option(
    metavar="0,1", help="Which of the visible GPUs to use.")]
Jobs = Annotated[int | None, Option(
    metavar="N", min=1, help="How many entries run at once.")]
TimeLimit = Annotated[float | None, Option(
    metavar="SECONDS", help="Per job, in place of the allowance per image.")]
# fmt: on


def read_setting(given: dict[str, Any]) -> tuple["Tournament", Options]:
    """From the parameters of `run` or `check`, by name."""
    from caad.tournament import load_tournament

    rules = {key: given[key] for key in ("classes", "first_label", "size", "seed", "limit")}
    if (dataset := given["dataset"]) is not None:
        rules["dataset"] = dataset_name(dataset)
    if given["epsilon"] is not None:
        rules["epsilon"] = _numbers("--epsilon", given["epsilon"])
    if given["time_limit"] is not None:
        rules["limits"] = {"job_seconds": given["time_limit"]}
    poisoning = {"learning_rate": given.get("learning_rate"), "budget": given.get("budget")}
    if poisoning["budget"] is not None:
        poisoning["budget"] = _numbers("--budget", given["budget"])
    rules["poisoning"] = {key: v for key, v in poisoning.items() if v is not None} or None
    overrides = {key: value for key, value in rules.items() if value is not None}
    tournament = load_tournament(given["tournament"], overrides)
    return tournament, Options(
        out=given.get("out") or Path("results", tournament.name),
        entries=given.get("entries") or (),
        baselines=not given["no_baselines"],
        runtime=given["runtime"].value,
        images=pairs("--image", given["image"]),
        models={old: anchored(new) for old, new in pairs("--model", given["model"]).items()},
        trust=given["trust"] or (),
        build=given["build"] or (),
        device=given["device"].value,
        gpus=() if given["gpus"] is None else _numbers("--gpus", given["gpus"]),
        jobs=given["jobs"],
        executor=str(given.get("executor", "local")),
        address=given.get("address"),
        rerun=given.get("rerun") or (),
        all_classifications=given.get("all_classifications", False),
        command_line=sys.orig_argv if sys.argv[0].endswith("__main__.py") else sys.argv,
    )


@contextmanager
def plain_errors(interrupted: str = "Stopped.") -> Iterator[None]:
    try:
        yield
    except (CaadError, OSError) as error:
        say(Console(stderr=True), f"Error: {error}", "red")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        say(Console(stderr=True), interrupted)
        raise typer.Exit(130) from None


def pairs(option: str, words: list[str] | None) -> dict[str, str]:
    found = {old: new for old, _, new in (word.partition("=") for word in words or [])}
    for old, new in found.items():
        if not old or not new:
            raise CaadError(f"{option} takes OLD=NEW; got {old or new!r}.")
    return found


def _numbers(option: str, text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        unit = " They are levels of 0-255, so 0.3 is 76." if option == "--epsilon" else ""
        raise CaadError(
            f"{option} takes whole numbers, joined by commas; got {text!r}.{unit}"
        ) from None
