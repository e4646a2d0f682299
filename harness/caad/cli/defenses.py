"""The commands that train a defense and audit one."""

import json
import shlex
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Option

from caad.cli import arguments as shared
from caad.cli.arguments import plain_errors
from caad.options import DeviceName, Options, RuntimeName, anchored, dataset_name
from caad.output.terminal import say
from caad.recipe import Recipe

SPACE = ("classes", "first_label")


# fmt: off
def train(
    recipe: Annotated[Recipe, Argument(metavar="|".join(Recipe))],
    dataset: Annotated[str, Option(
        metavar="NAME|DIR", help="mnist, cifar10, or a folder or archive of classes.")] = "mnist",
    classes: shared.Classes = None,
    first_label: shared.FirstLabel = None,
    network: Annotated[str | None, Option(
        metavar="NAME", help="small (the default), a timm architecture, or a timm model's hub "
        "name or folder to start from.")] = None,
    size: Annotated[int | None, Option(
        metavar="PIXELS", help="Resize the images to this side.")] = None,
    limit: Annotated[int | None, Option(
        metavar="N", help="Train on a seeded sample of N images.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Default 10; on MNIST, 3.")] = None,
    epsilon: Annotated[float | None, Option(
        metavar="LEVELS", help="Of 0-255. Default 8; on MNIST, 76.")] = None,
    steps: Annotated[int | None, Option(
        metavar="N", help="Of the attack in training (default 5).")] = None,
    sigma: Annotated[float | None, Option(
        metavar="LEVELS", help="The noise recipe's deviation. Default 64; on MNIST, 128.")] = None,
    batch_size: Annotated[int | None, Option(
        metavar="N", help="Default 32; on MNIST and CIFAR-10, 128.")] = None,
    learning_rate: Annotated[float | None, Option(
        metavar="RATE", help="AdamW's, at its peak. Default 0.005; for timm's, 0.001.")] = None,
    augment: Annotated[bool | None, Option(
        help="Shift and mirror the images. By default, those in colour.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default 0.")] = None,
    device: shared.Device = DeviceName.AUTO,
    out: Annotated[Path | None, Option(
        metavar="DIR", help="The defense's folder (default defenses/<dataset>_<recipe>).")] = None,
    replace: Annotated[bool, Option(
        "--replace", help="Take the place of the defense there, which is kept.")] = False,
) -> None:
    # fmt: on
    """Train a model, and write a defense that is ready to enter."""
    given = dict(locals())
    with plain_errors("Stopped. Run the same command to go on from here."):
        from caad import enrol
        from caad.archive import archive_stem
        from caad.output.progress import ProgressReporter
        from caad.tournament import Rules, Tournament, Training, from_options
        from caad.trainer import RECORD, Trainer

        source = dataset_name(dataset)
        rules = from_options(Rules, given | {"dataset": source}, "dataset", *SPACE)
        asked = from_options(Training, given, *Training.model_fields)
        stem = archive_stem(Path(source)) or Path(source).resolve().name
        folder = out or Path("defenses", f"{stem.lower().strip('._')}_{recipe}")
        enrol.check_place(folder, replace)

        options = Options(out=folder, device=device.value)
        reporter = ProgressReporter(Console(stderr=True))
        trainer = Trainer(Tournament("train", Path.cwd(), rules), options, reporter)
        with trainer.trained(folder.name, asked) as trained:
            enrol.check_place(folder, replace)
            previous = enrol.install(lambda place: shutil.copytree(trained, place), folder)
            record = json.loads((trained / RECORD).read_bytes())
            shutil.rmtree(trained)
    console = Console()
    if previous:
        say(console, f"The version before is kept in {previous}.")
    # Its own training images would flatter it.
    unseen = dataset if record["has_test_split"] else "OTHER_IMAGES"
    words = ["caad", "audit", str(folder), "--dataset", unseen]
    words += [f"--{key.replace('_', '-')}={given[key]}" for key in SPACE if given[key] is not None]
    words += ["--epsilon", str(int(record["plan"]["epsilon"]))]
    say(console, f"Wrote {folder}: a defense to enter, and a model for attacks to name. Next:")
    say(console, f"  {shlex.join(words)}")


# fmt: off
def audit(
    defense: Annotated[str, Argument(
        metavar="DEFENSE", help="A folder or archive, a baseline, or a tournament's defense.")],
    tournament: Annotated[str, Option(
        metavar="PRESET|FILE", help="The contest whose data, epsilon and models apply.")] = "quick",
    models: Annotated[list[str] | None, Option(
        metavar="NAME|DIR", help="The defense's model, in place of its own. Repeatable.")] = None,
    param: Annotated[list[str] | None, Option(
        metavar="NAME=VALUE", help="One of the defense's parameters, in JSON. Repeatable.")] = None,
    dataset: shared.Dataset = None,
    classes: shared.Classes = None,
    first_label: shared.FirstLabel = None,
    size: shared.Size = None,
    epsilon: Annotated[str | None, Option(
        metavar="16 | 4,8,12,16", help="In levels of 0-255. The largest is audited, and the rest "
        "are points of the curve.")] = None,
    seed: shared.Seed = None,
    limit: Annotated[int, Option(metavar="N", help="A seeded sample of N images.")] = 100,
    steps: Annotated[int | None, Option(
        metavar="N", min=1, help="Of BIM and PGD. Default 10; up to 64 px, 40.")] = None,
    queries: Annotated[int | None, Option(
        metavar="N", min=1, help="Of the attack that needs no gradient.")] = None,
    runtime: shared.Runtime = RuntimeName.AUTO,
    image: shared.Image = None,
    model: shared.Model = None,
    trust: shared.Trust = None,
    build: shared.Build = None,
    device: shared.Device = DeviceName.AUTO,
    gpus: shared.Gpus = None,
    jobs: shared.Jobs = None,
    time_limit: shared.TimeLimit = None,
    out: Annotated[Path | None, Option(
        metavar="DIR", help="For audit.json and jobs (default results/audit-<name>).")] = None,
) -> None:
    # fmt: on
    """Attack a defense with its own weights, and look for masked gradients."""
    given = dict(locals())
    with plain_errors("Stopped. Finished attacks are stored: run again to go on."):
        from caad.audit import REPORT, audit_defense, only_defense
        from caad.enrol import entry_name, opened_entry
        from caad.output.audit_view import show_audit
        from caad.output.progress import ProgressReporter

        is_path = Path(defense).exists()
        name = entry_name(Path(defense)) if is_path else defense
        given |= {"no_baselines": False, "out": out or Path("results", f"audit-{name}")}
        chosen, options = shared.read_setting(given)
        changes = {key: _value(text) for key, text in shared.pairs("--param", param).items()}
        changes |= {"models": list(map(anchored, models))} if models else {}
        with opened_entry(Path(defense)) if is_path else nullcontext() as folder:
            result = audit_defense(
                only_defense(chosen, name, folder, changes), options,
                {"steps": steps, "queries": queries}, ProgressReporter(Console(stderr=True)),
            )  # fmt: skip
    show_audit(Console(), result)
    say(Console(), f"Each image's results: {options.out / REPORT}")


def _value(text: str) -> object:
    """A word that is no JSON is a string."""
    try:
        return json.loads(text)
    except ValueError:
        return text
