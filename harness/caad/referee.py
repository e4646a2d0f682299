"""One run, from a tournament to the files in `--out`."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from caad import places, plan, preflight
from caad.batch import prepare_shards
from caad.contents import Contents
from caad.contest import Contest
from caad.data.dataset import Dataset, load_dataset
from caad.devices import Devices, choose_devices
from caad.entry import Barred, Entry
from caad.errors import EntryError
from caad.job import Conditions, Player
from caad.lineup import assemble
from caad.models import Model, ModelShelf
from caad.options import Options
from caad.output.export import export, foreign_files
from caad.output.record import describe_run
from caad.play import Arena
from caad.reporter import Reporter
from caad.runtimes.choice import choose_runtime
from caad.runtimes.runtime import Runtime
from caad.slots import LocalSlots
from caad.status import Status
from caad.store import open_store
from caad.tournament import Tournament
from caad.track import Track


def run_tournament(tournament: Tournament, options: Options, reporter: Reporter) -> Contest:
    rules, started, clock = tournament.rules, datetime.now(UTC), time.monotonic()
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(text)
        reporter.note(text)

    lineup = assemble(tournament, options.entries, baselines=options.baselines, trust=options.trust)
    preflight.check_lineup(lineup, tournament, options)
    entries = [entry for entry in lineup if isinstance(entry, Entry)]
    barred = [entry for entry in lineup if isinstance(entry, Barred)]

    with open_store(options.out, foreign_files) as store:
        runtime = choose_runtime(
            options.runtime,
            entries,
            out=options.out,
            dataset=tournament.dataset_path,
            images=options.images,
            command_line=options.command_line,
            note=note,
        )
        shelf = ModelShelf(store, tournament.folder, options.models, reporter.note)
        models = _fetch_models(entries, shelf, barred)
        dataset = load_dataset(tournament, note)
        shards = prepare_shards(dataset, store)
        devices = choose_devices(options.device, options.gpus, runtime, store, note)
        slots = LocalSlots(runtime.cores, devices, options.jobs)
        players = _equip(models, runtime, devices, barred)

        summary = _summary(tournament, dataset, runtime, devices)
        reporter.note(summary)
        for caveat in runtime.caveats:
            note(caveat)
        if dataset.public and not all(player.entry.trusted for player in players):
            note(f"{dataset.name} is public, so an entry may know its images and labels by heart.")

        attacks = [player for player in players if player.entry.track is not Track.DEFENSE]
        defenses = [player for player in players if player.entry.track is Track.DEFENSE]
        terms = Conditions(rules.seed, dataset.space, devices.kind, runtime.name, rules.limits)
        arena = Arena(store, runtime, slots, reporter, options.rerun)
        if not dataset.public:
            preflight.check_labels(dataset, shards, defenses, terms, arena)
        rounds = plan.plan_rounds(attacks, shards, rules.epsilon, terms)
        arena.play("Attacks", (round_.job for round_ in rounds))
        games = plan.plan_clean_games(defenses, shards, terms)
        games += plan.plan_games(defenses, rounds, arena.results, store)
        arena.play("Defenses", (game.job for game in games))

        contest = Contest(
            dataset, rules.epsilon, attacks, defenses, barred, rounds, games, arena.results,
            rules.judges, runtime.isolated,
        )  # fmt: skip
        _announce_jobs(contest, arena, note)
        settings = {
            "tournament": tournament.name,
            "command": list(options.command_line),
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - clock, 2),
            "runtime": runtime.name,
            "slots": slots.width,
            **rules.model_dump(exclude={"attacks", "targeted_attacks", "defenses"}),
        }
        record = describe_run(
            contest, summary=summary, settings=settings, devices=devices, played=arena.played,
            notes=notes,
        )  # fmt: skip
        export(contest, record, options.out, store)
    return contest


def _fetch_models(
    entries: list[Entry], shelf: ModelShelf, barred: list[Barred]
) -> dict[Entry, tuple[Model, ...]]:
    """An entry whose own model does not exist joins `barred`."""
    models = {}
    for entry in entries:
        try:
            models[entry] = shelf.for_entry(entry)
        except EntryError as error:
            barred.append(Barred(entry.name, entry.track, entry.folder, str(error)))
    return models


def _equip(
    models: dict[Entry, tuple[Model, ...]], runtime: Runtime, devices: Devices, barred: list[Barred]
) -> list[Player]:
    """An entry whose own image does not exist joins `barred`."""
    kit = Contents.of_folder(places.KIT)
    players = []
    for entry, its_models in models.items():
        try:
            image = runtime.prepare(entry.metadata.image(gpu=devices.kind == "cuda"))
            players.append(Player(entry, its_models, image, kit if entry.uses_kit else None))
        except EntryError as error:
            barred.append(Barred(entry.name, entry.track, entry.folder, str(error)))
    return players


def _summary(tournament: Tournament, dataset: Dataset, runtime: Runtime, devices: Devices) -> str:
    epsilons = ", ".join(map(str, tournament.rules.epsilon))
    isolation = "" if runtime.isolated else " (not isolated)"
    device = ", ".join(gpu.name for gpu in devices.gpus) or devices.kind
    return (
        f"{tournament.name}: {len(dataset.examples)} images of {dataset.name}, "
        f"epsilon {epsilons}, runtime {runtime.name}{isolation}, on {device}"
    )


def _announce_jobs(contest: Contest, arena: Arena, note: Callable[[str], None]) -> None:
    reused = {key for jobs in contest.jobs.values() for key in jobs} - arena.played
    if reused:
        note(f"{len(arena.played)} jobs ran, and {len(reused)} came from the store.")
    for player, jobs in contest.jobs.items():
        failed = [key for key in jobs if arena.results[key].status is not Status.OK]
        if failed:
            what = (
                "failed earlier (--rerun failed tries again)" if failed[0] in reused else "failed"
            )
            log = arena.store.folder(failed[0]) / "log.txt"
            note(f"{player.entry.name} ({player.entry.track}) {what}. Its log: {log}")
