"""Have the kit train a model, in a process of its own, and keep it as a defense folder."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from caad import places
from caad.contents import digest_of
from caad.data.source import descriptor, locate
from caad.data.training_set import Part, TrainingSet, load_training_set
from caad.errors import CaadError
from caad.options import Options
from caad.reporter import Reporter
from caad.tournament import Tournament, Training

RECORD = "training.json"
IN_LEVELS = ("epsilon", "sigma")
# The largest side at which a network takes images as they are, and the size for larger ones.
SMALL_SIDES, OTHER_SIDES = (64, 32), (299, 224)


class Trainer:
    """Trains on the tournament's data set. What is under way, or done, lies in the cache."""

    def __init__(self, tournament: Tournament, options: Options, reporter: Reporter) -> None:
        self._tournament, self._reporter = tournament, reporter
        self._device = f"cuda:{options.gpus[0]}" if options.gpus else options.device

    def for_contest(self, name: str) -> Path:
        """The folder of the tournament's `[trained.NAME]`, trained now if the cache lacks it."""
        with self.trained(name, self._tournament.rules.trained[name], "trained") as folder:
            return folder

    @contextmanager
    def trained(self, name: str, asked: Training, shelf: str) -> Iterator[Path]:
        """The same settings and images lead to the same folder, where a stopped run goes on."""
        root = places.cache() / shelf
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root, prefix=".scratch-") as scratch:
            data = self._load(Path(scratch), in_contest=shelf == "trained")
            settings = descriptor(data.kind).get("training", {}) if data.kind else {}
            settings |= asked.model_dump(exclude_none=True)
            data = replace(data, training=data.training.sample(asked.limit, asked.seed))
            settings["network"] = self._anchored(asked.network)
            key = digest_of(settings, asdict(data.space), data.training.digest)
            folder = root / f"{asked.recipe}-{key[:16]}"
            with self._lock(folder, name):
                if not (folder / RECORD).exists():
                    record = self._train(name, settings, data, Path(scratch), folder)
                    _write_defense(record, folder)
                yield folder

    def _load(self, scratch: Path, in_contest: bool) -> TrainingSet:
        rules = self._tournament.rules
        note = (lambda text: None) if in_contest else self._reporter.note
        source = locate(self._tournament, scratch, self._reporter.note)
        data = load_training_set(source, rules, note)
        if in_contest and not data.separate:
            raise CaadError(
                f"This tournament trains its models, but {rules.dataset} has no images for that "
                "apart from those that it plays. Give a folder that holds train/ and test/."
            )
        return data

    def _anchored(self, network: str) -> str:
        folder = self._tournament.folder / places.expanded(network)
        return str(folder.resolve()) if (folder / "config.json").is_file() else network

    @contextmanager
    def _lock(self, folder: Path, name: str) -> Iterator[None]:
        lock = FileLock(folder.with_name(f".{folder.name}.lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            self._reporter.note(f"Another run is training {name}. Waiting for it.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _train(
        self, name: str, settings: dict[str, Any], data: TrainingSet, scratch: Path, folder: Path
    ) -> dict[str, Any]:
        shape = _shape(settings, data)
        colour = [part.save(scratch / stem, shape) for stem, part in _parts(data).items()]
        plan = {"augment": any(colour)} | settings
        plan |= {key: plan[key] / 255 for key in IN_LEVELS if key in plan}
        job = {
            "plan": {key: value for key, value in plan.items() if key not in ("limit", "size")},
            "data": [str(scratch / stem) for stem in _parts(data)],
            "channels": 3 if any(colour) else 1,
            "classes": data.space.classes,
            "folder": str(folder),
            "device": self._device,
        }
        images = len(data.training.labels)
        title = f"Training {name} on {images:,} images of {shape[1]}x{shape[0]} pixels"
        with self._reporter.training(title) as report:
            for news in _news_from_kit(job, name):
                report(news["done"], news["total"], news["epochs"])
        plan = news["plan"] | {key: round(255 * news["plan"][key], 3) for key in IN_LEVELS}
        dataset = data.kind or Path(self._tournament.rules.dataset).name
        return {"dataset": dataset, "images": images, "plan": plan, "epochs": news["epochs"]}


def _parts(data: TrainingSet) -> dict[str, Part]:
    return {"training": data.training, "held_out": data.held_out}


def _shape(settings: dict[str, Any], data: TrainingSet) -> tuple[int, int]:
    height, width = data.training.image(0).shape[:2]
    most, usual = SMALL_SIDES if settings["network"] == "small" else OTHER_SIDES
    side = settings.get("size") or (usual if max(height, width) > most else None)
    return (side, side) if side else (height, width)


def _news_from_kit(job: dict[str, Any], name: str) -> Iterator[dict[str, Any]]:
    command = [sys.executable, "-P", "-m", "caadkit.training_job", json.dumps(job)]
    # In a session of its own, Ctrl-C reaches us alone. If we die, its next line ends it.
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as kit:
        assert kit.stdout
        try:
            for news in map(json.loads, kit.stdout):
                if "error" in news:
                    raise CaadError(f"{name} cannot be trained. {news['error']}")
                yield news
            code = kit.wait()
        finally:
            kit.kill()
    if code:
        raise CaadError(f"The training of {name} ended with code {code}. Run again to go on.")


def _write_defense(record: dict[str, Any], folder: Path) -> None:
    """Beside the model, a copy of the baseline that plays it. The record comes last."""
    plan = record["plan"]
    baseline = places.BASELINES["smoothing" if plan["recipe"] == "noise" else "classifier"]
    shutil.copyfile(baseline / "main.py", folder / "main.py")
    metadata = json.loads((baseline / "metadata.json").read_bytes())
    del metadata["needs_models"]
    metadata["models"] = ["."]
    metadata["description"] = f"Trained on {record['dataset']} by the {plan['recipe']} recipe"
    if "sigma" in metadata["params"]:
        metadata["params"]["sigma"] = float(plan["sigma"])
    for name, value in {"metadata.json": metadata, RECORD: record}.items():
        (folder / "part").write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")
        (folder / "part").replace(folder / name)
