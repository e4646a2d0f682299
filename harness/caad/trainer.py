"""Have the kit train a model, in a process of its own, and keep it as a defense folder."""

import json
import math
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from caad import hub, places
from caad.contents import digest_of, file_digest
from caad.data.source import descriptor, locate
from caad.data.training_set import Part, TrainingSet, load_training_set
from caad.errors import CaadError
from caad.options import Options
from caad.reporter import Reporter
from caad.store import remove_tree
from caad.tournament import Tournament, Training

RECORD = "training.json"
IN_LEVELS = ("epsilon", "sigma")
# The largest side at which a network takes images as they are, and the size for larger ones.
SMALL_SIDES, OTHER_SIDES = (64, 32), (299, 224)


class Trainer:
    """Trains on the tournament's data set. What is under way, or done, lies in the cache."""

    def __init__(self, tournament: Tournament, options: Options, reporter: Reporter) -> None:
        self._tournament, self._reporter = tournament, reporter
        self._may_train = options.train
        self._device = f"cuda:{options.gpus[0]}" if options.gpus else options.device

    def for_contest(self, name: str) -> Path | None:
        """The folder of the tournament's `[trained.NAME]`, trained now if the cache lacks it."""
        with self.trained(name, self._tournament.rules.trained[name], in_contest=True) as folder:
            if (folder / RECORD).exists():
                return folder
        self._reporter.note(f"The model {name} has to be trained first. That is not counted here.")
        return None

    @contextmanager
    def trained(self, name: str, asked: Training, in_contest: bool = False) -> Iterator[Path]:
        """The same settings and images lead to the same folder, where a stopped run goes on."""
        root = places.cache() / ("trained" if in_contest else "training")
        root.mkdir(parents=True, exist_ok=True)
        with _scratch(root) as scratch:
            data = self._load(scratch, in_contest)
            settings = descriptor(data.kind).get("training", {}) if data.kind else {}
            settings |= asked.model_dump(exclude_none=True)
            data = replace(data, training=data.training.sample(asked.limit, asked.seed))
            start = self._tournament.folder / places.expanded(asked.network)
            weights = hub.weights_in(start) if (start / "config.json").is_file() else []
            settings["network"] = str(start.resolve()) if weights else asked.network
            inputs = data.training.digest, [file_digest(path) for path in weights]
            key = digest_of(settings, asdict(data.space), inputs)
            folder = root / f"{asked.recipe}-{key[:16]}"
            with self._lock(folder, name):
                if self._may_train and not (folder / RECORD).exists():
                    record = self._train(name, settings, data, scratch, folder)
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
        needed = 3 * math.prod(shape) * sum(len(part.labels) for part in _parts(data).values())
        if needed > shutil.disk_usage(scratch).free:
            raise CaadError(
                f"The decoded images need {needed / 2**30:.1f} GB in {places.cache()}. Free some, "
                "set CAAD_CACHE, or lower the size or the limit."
            )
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
        return {
            "format": 1,
            "dataset": dataset,
            "images": images,
            "has_test_split": data.separate,
            "plan": plan,
            "epochs": news["epochs"],
        }


@contextmanager
def _scratch(root: Path) -> Iterator[Path]:
    """A folder whose lock is free was left by a run that was killed, and may be large."""
    for stale in root.glob(".scratch-*.lock"):
        with suppress(Timeout), FileLock(stale, timeout=0):
            remove_tree(stale.with_suffix(""))
            stale.unlink(missing_ok=True)
    folder = root / f".scratch-{uuid.uuid4().hex}"
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            remove_tree(folder)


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
