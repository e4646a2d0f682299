"""Mistakes of the organiser's that stop a run before its first attack."""

from typing import Any

from caad import places
from caad.contents import inside
from caad.entry import Entry
from caad.errors import CaadError
from caad.evasion import plan
from caad.job import Player
from caad.lineup import Lineup, check_known
from caad.options import Options
from caad.play import Arena
from caad.scores import agreed_shift, label_shift
from caad.tournament import Tournament
from caad.venue import Note, Venue


def check_lineup(lineup: Lineup, tournament: Tournament, options: Options) -> None:
    defenses = [entry.name for entry in lineup if entry.track.defends]
    if not defenses or len(defenses) == len(lineup):
        side, folder = ("attack", "submissions") if defenses else ("defense", "defenses")
        raise CaadError(
            f"There is no {side} to play. Put one in ./{folder}, name it with --entries, or add it "
            "to the tournament file."
        )
    check_known("judges", tournament.rules.judges or [], defenses)
    check_known("--rerun", options.rerun, ["failed", *(entry.name for entry in lineup)])
    check_entries(lineup, tournament, options)


def check_entries(lineup: Lineup, tournament: Tournament, options: Options) -> None:
    entries = [entry for entry in lineup if isinstance(entry, Entry)]
    models = [name for entry in entries for name in entry.models or entry.metadata.models]
    check_known("--model", options.models, models + tournament.rules.common_models)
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


def check_labels(venue: Venue[Any], defenses: list[Player], arena: Arena, note: Note) -> None:
    """Before any attack, let `defenses` classify clean images, to see if the labels are off by one.

    The lightest baseline is enough. With none, the teams' defenses are heard, unless the organiser
    has vouched for the first label: those that disagree are then named on the leaderboard.
    """
    dataset, shard = venue.dataset, venue.shards[0]
    if dataset.public:
        return
    vouched = venue.rules.first_label is not None
    baselines = sorted((d for d in defenses if d.entry.baseline), key=lambda d: d.effort)
    witnesses = baselines[:1] or ([] if vouched else defenses)
    games = plan.plan_clean_games(witnesses, [shard], venue.terms)
    arena.play("Checking the labels", [game.job for game in games])
    labels = [dataset.examples[index].label for index in shard.indices]
    shifts = {g.job.player.entry.name: label_shift(g.answers(arena.results), labels) for g in games}
    if shift := agreed_shift(shifts.values()):
        names = ", ".join(name for name in shifts if shifts[name] == shift)
        first = dataset.space.first_label
        advice = f"{'Add 1 to' if shift > 0 else 'Take 1 from'} each label"
        if first - shift in (0, 1) and baselines:
            advice = f"Add --first-label {first - shift}"
        elif not baselines:
            advice += f"; or, if the labels are right, say so with --first-label {first}"
        raise CaadError(
            f"The labels of {dataset.name} look off by one: far more of the answers of {names} on "
            f"clean images are right if the labels count from {first - shift}, not {first}. "
            f"{advice}."
        )
    if baselines and shift is None:
        note(
            f"{baselines[0].entry.name} gets few of the clean images right. Check that the labels "
            "are those of its model, in the same order."
        )
