"""All that has to be at hand before the first job: store, runtime, models, images and data."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from caad import places
from caad.batch import Material, Shard
from caad.contents import Contents
from caad.data.dataset import Dataset
from caad.entry import Barred, Entry
from caad.errors import CaadError, EntryError
from caad.executors.choice import open_executor
from caad.executors.executor import Executor
from caad.job import Conditions, Player
from caad.lineup import Lineup
from caad.models import Model, ModelShelf
from caad.options import Options
from caad.output.export import foreign_files
from caad.reporter import Reporter
from caad.runtimes.choice import choose_runtime
from caad.runtimes.runtime import Recipe, Runtime
from caad.store import Store, open_store
from caad.tournament import Rules, Tournament
from caad.trainer import Trainer

Note = Callable[[str], None]
type Gather[M: Material] = Callable[[Tournament, Path, Store, Note], M]
"""Reads the tournament's images into the store, with a scratch folder for what it unpacks."""


@dataclass(frozen=True, eq=False)
class Venue[M: Material]:
    """Each entry of the line-up is among `attacks`, `defenses`, `officials` or `barred`."""

    rules: Rules
    store: Store
    runtime: Runtime
    executor: Executor
    material: M
    terms: Conditions
    attacks: list[Player]
    defenses: list[Player]
    officials: list[Player]
    barred: list[Barred]

    @property
    def dataset(self) -> Dataset:
        return self.material.dataset

    @property
    def shards(self) -> list[Shard]:
        return self.material.shards

    @property
    def field(self) -> dict[str, Any]:
        """What any `Contest` takes from its venue."""
        sides = {"attacks": self.attacks, "defenses": self.defenses, "barred": self.barred}
        terms = {"panel": self.rules.judges, "isolated": self.runtime.isolated}
        return {"dataset": self.dataset, **sides, **terms}

    @property
    def description(self) -> str:
        isolation = "" if self.runtime.isolated else " (not isolated)"
        return f"runtime {self.runtime.name}{isolation}, on {self.executor.where}"


@contextmanager
def open_venue[M: Material](
    tournament: Tournament,
    options: Options,
    lineup: Lineup,
    gather: Gather[M],
    reporter: Reporter,
    note: Note,
) -> Iterator[Venue[M]]:
    """`note` takes what belongs on the run's record, and `reporter` the passing news."""
    rules = tournament.rules
    entries = [entry for entry in lineup if isinstance(entry, Entry)]
    barred = [entry for entry in lineup if isinstance(entry, Barred)]
    secrets = [tournament.dataset_path, tournament.folder, *filter(None, [tournament.file])]
    with open_store(options.out, foreign_files) as store, ExitStack() as stack:
        runtime = choose_runtime(
            options.runtime,
            entries,
            out=options.out,
            secrets=secrets,
            images=options.images,
            command_line=options.command_line,
            note=note,
        )
        trainer = Trainer(tournament, options, reporter)
        trained = {name: partial(trainer.for_contest, name) for name in rules.trained}
        shelf = ModelShelf(store, tournament.folder, options.models, reporter.note, trained)
        models = _fetch_models(entries, shelf, rules.common_models, barred)
        with store.scratch() as scratch:
            try:
                material = gather(tournament, scratch, store, note)
            except CaadError as error:  # Name a file by its archive, not by where we unpacked it.
                raise CaadError(str(error).replace(f"{scratch}/", "")) from None
        dataset = material.dataset
        # No team is to blame for the models that the tournament gives it.
        given = [entry for entry in models if entry.models and entry.traits.uses_kit]
        check_heads([model for entry in given for model in models[entry]], dataset)
        hidden = [options.out, *secrets, *(entry.folder for entry in entries)]
        executor = stack.enter_context(open_executor(options, runtime, store, hidden, note))
        players = _equip(models, runtime, executor.device, barred)
        ranked = [player for player in players if player.entry.track in rules.tracks]
        yield Venue(
            rules=rules,
            store=store,
            runtime=runtime,
            executor=executor,
            material=material,
            terms=Conditions(
                rules.seed, dataset.space, executor.device, runtime.name, rules.limits
            ),
            attacks=[player for player in ranked if not player.entry.track.defends],
            defenses=[player for player in ranked if player.entry.track.defends],
            officials=[player for player in players if player not in ranked],
            barred=barred,
        )


def _fetch_models(
    entries: list[Entry], shelf: ModelShelf, common: list[str], barred: list[Barred]
) -> dict[Entry, tuple[Model, ...]]:
    """An entry whose own model does not exist joins `barred`."""
    models, first = {}, tuple(map(shelf.organisers, common))
    for entry in entries:
        try:
            own = shelf.for_entry(entry)
            models[entry] = (*first, *(m for m in own if m.name not in {f.name for f in first}))
        except EntryError as error:
            barred.append(Barred(entry.name, entry.track, entry.folder, str(error)))
    return models


def check_heads(models: Iterable[Model], dataset: Dataset) -> None:
    """The kit refuses a head of another size."""
    for model in dict.fromkeys(models):
        if model.classes not in (None, dataset.space.classes):
            raise CaadError(
                f"The model {model.name} has {model.classes} classes, but the data set has "
                f"{dataset.space.classes}. If the model is right, add its --dataset or "
                f"--classes {model.classes}; if not, name `models` for this data set in a "
                "tournament file."
            )


def _equip(
    models: dict[Entry, tuple[Model, ...]], runtime: Runtime, device: str, barred: list[Barred]
) -> list[Player]:
    """An entry whose own image does not exist joins `barred`. One error names all the others."""
    kit = Contents.of_folder(places.KIT)
    players, troubles = [], []
    for entry, its_models in models.items():
        container = entry.metadata.image(gpu=device == "cuda")
        has_recipe = (entry.folder / "Dockerfile").is_file()
        recipe = Recipe(entry.name, entry.contents, entry.may_build) if has_recipe else None
        try:
            image = runtime.prepare(container, recipe)
            players.append(Player(entry, its_models, image, kit if entry.traits.uses_kit else None))
        except EntryError as error:
            barred.append(Barred(entry.name, entry.track, entry.folder, str(error)))
        except CaadError as error:
            if container is None:
                raise
            troubles.append(str(error))
    if troubles:
        raise CaadError("\n".join(dict.fromkeys(troubles)))
    return players
