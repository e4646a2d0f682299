"""Mistakes of the organiser's that stop a run before its first attack."""

from caad import places, plan
from caad.batch import Shard
from caad.contents import inside
from caad.data.dataset import Dataset
from caad.entry import Barred, Entry
from caad.errors import CaadError
from caad.job import Conditions, Player
from caad.lineup import check_known
from caad.options import Options
from caad.play import Arena
from caad.scores import better_shift
from caad.tournament import Tournament
from caad.track import Track


def check_lineup(lineup: list[Entry | Barred], tournament: Tournament, options: Options) -> None:
    defenses = [entry.name for entry in lineup if entry.track is Track.DEFENSE]
    if not defenses or len(defenses) == len(lineup):
        side, folder = ("attack", "submissions") if defenses else ("defense", "defenses")
        raise CaadError(
            f"There is no {side} to play. Put one in ./{folder}, name it with --entries, or add it "
            "to the tournament file."
        )
    check_known("judges", tournament.rules.judges or [], defenses)
    check_known("--rerun", options.rerun, ["failed", *(entry.name for entry in lineup)])
    entries = [entry for entry in lineup if isinstance(entry, Entry)]
    models = [name for entry in entries for name in entry.models or entry.metadata.models]
    check_known("--model", options.models, models)
    private = {"--out": options.out}
    if tournament.rules.dataset not in places.dataset_descriptors():
        private["--dataset"] = tournament.dataset_path
    for entry in entries:
        for option, path in private.items():
            if inside(path, entry.folder):
                raise CaadError(
                    f"{path} lies inside the entry {entry.name}, which would get to read the "
                    f"labels. Give {option} a folder outside it."
                )


def check_labels(
    dataset: Dataset, shards: list[Shard], defenses: list[Player], terms: Conditions, arena: Arena
) -> None:
    """Before any attack, let the lightest baseline show whether the labels are off by one."""
    baselines = [defense for defense in defenses if defense.entry.baseline]
    if not baselines:
        return
    witness = min(baselines, key=lambda defense: defense.effort)
    (game,) = plan.plan_clean_games([witness], shards[:1], terms)
    arena.play("Checking the labels", [game.job])
    predictions = game.job.batch.in_data_order(arena.results[game.job.key].answers)
    labels = [example.label for example in dataset.examples[game.shard.span]]
    if shift := better_shift(predictions, labels):
        first = dataset.space.first_label - shift
        advice = f"Add --first-label {first}." if first in (0, 1) else "Correct the CSV."
        raise CaadError(
            f"The labels of {dataset.name} look off by one: {witness.entry.name} gets far more "
            f"clean images right if they count from {first}, not {first + shift}. {advice}"
        )
