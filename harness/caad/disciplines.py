"""Which discipline a tournament is in."""

from typing import Any

from caad.discipline import Discipline
from caad.evasion.schedule import EVASION
from caad.poisoning.schedule import POISONING
from caad.tournament import Rules


def discipline_of(rules: Rules) -> Discipline[Any]:
    return POISONING if rules.poisoning else EVASION
