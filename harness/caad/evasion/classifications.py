"""all_classification.csv: every answer, with the original toolkit's columns."""

from itertools import repeat
from pathlib import Path

from caad.evasion.contest import EvasionContest
from caad.output.tables import CLASSIFICATIONS
from caad.output.views import csv_text, write_safe_rows
from caad.track import Track

MOST_ROWS_UNASKED = 5_000_000


def write_classifications(contest: EvasionContest, folder: Path) -> None:
    """The original has one epsilon. A run with several adds a column to tell them apart."""
    several, examples = len(contest.epsilons) > 1, contest.dataset.examples
    header = ["AttackName", "IsTargeted", "DefenseName", "ImageId"]
    header += ["PredictedLabel", "TrueLabel", "TargetClass", *["Epsilon"] * several]
    ids = [csv_text(example.id) for example in examples]
    truth = contest.answers.labels.tolist(), contest.answers.targets.tolist()
    with (folder / CLASSIFICATIONS).open("w", encoding="utf-8", newline="") as file:
        write_safe_rows(file, [header])
        for attack, by_defense in zip(contest.attacks, contest.answers.adversarial, strict=True):
            whose = csv_text(attack.entry.name), attack.entry.track is Track.TARGETED
            for defense, by_epsilon in zip(contest.defenses, by_defense, strict=True):
                pair = *whose, csv_text(defense.entry.name)
                for epsilon, answers in zip(contest.epsilons, by_epsilon.tolist(), strict=True):
                    given = [answer if answer >= 0 else None for answer in answers]
                    columns = *map(repeat, pair), ids, given, *truth, *[repeat(epsilon)] * several
                    write_safe_rows(file, zip(*columns, strict=False))
