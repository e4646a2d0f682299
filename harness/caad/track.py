"""The games of a contest."""

from enum import StrEnum


class Track(StrEnum):
    """The values are those of `type` in an entry's metadata."""

    ATTACK = "attack"
    TARGETED = "targeted_attack"
    DEFENSE = "defense"

    @property
    def heading(self) -> str:
        return {
            Track.ATTACK: "Non-targeted attacks",
            Track.TARGETED: "Targeted attacks",
            Track.DEFENSE: "Defenses",
        }[self]
