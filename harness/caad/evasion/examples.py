"""Choose the images that the report shows of each attack, and note where the store has them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from caad.batch import Batch
from caad.evasion.contest import EvasionContest
from caad.scores import Flags
from caad.track import Track

MOST_EXAMPLES = 320
MOST_EACH = 3


def choose_examples(contest: EvasionContest) -> dict[str, Any]:
    """For run.json. Answers are in the order of the defenses among its `entries`."""
    examples = list(_examples(contest)) if contest.defenses else []
    said = (label for each in examples for label in each["answers"] + each["clean_answers"])
    labels = {*said, *(each[key] for each in examples for key in ("label", "target"))}
    known = contest.dataset.class_names
    names = {str(label): known[label] for label in sorted(labels & known.keys())}
    return {"examples": examples, "class_names": names}


def _examples(contest: EvasionContest) -> Iterator[dict[str, Any]]:
    answers = contest.answers
    rounds = len(contest.attacks) * len(contest.epsilons)
    count = min(MOST_EACH, max(1, MOST_EXAMPLES // max(1, rounds)), len(answers.labels))
    shards = {round_.shard for round_ in contest.rounds}
    places = {i: (shard, place) for shard in shards for place, i in enumerate(shard.indices)}
    batches = {
        (game.round.job.player, game.round.job.epsilon, game.shard): game.job.batch
        for game in contest.games
        if game.round
    }
    for a, attack in enumerate(contest.attacks):
        won = contest.won(a)
        for e, epsilon in enumerate(contest.epsilons):
            for index in most_telling(won[:, e], answers.right_when_clean, count):
                example, (shard, place) = contest.dataset.examples[index], places[index]
                yield {
                    "track": attack.entry.track,
                    "attack": attack.entry.name,
                    "epsilon": epsilon,
                    "id": example.id,
                    "label": example.label,
                    "target": example.target if attack.entry.track is Track.TARGETED else None,
                    "clean": _in_store(shard.clean, place),
                    "adversarial": _in_store(batches[attack, epsilon, shard], place),
                    "clean_answers": answers.clean[:, index].tolist(),
                    "answers": answers.adversarial[a, :, e, index].tolist(),
                    "won": won[:, e, index].tolist(),
                }


def most_telling(won: Flags, right_when_clean: Flags, count: int) -> list[int]:
    """Images that show as many defenses as possible both beaten and holding, a defeat first.

    The flags are (defenses, images). An image tells nothing of a defense that misses it when clean.
    """
    shows = np.concatenate([won & right_when_clean, ~won & right_when_clean])
    worth = np.repeat([2.0, 1.0], len(won))
    chosen: list[int] = []
    for _ in range(count):
        gains = worth @ shows
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        worth[shows[:, chosen[-1]]] /= 8
    return chosen


def _in_store(batch: Batch, place: int) -> dict[str, str]:
    return {"job": batch.folder.parent.name, "file": batch.names[place]}
