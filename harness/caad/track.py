"""The types of entry, and the tracks in which they are ranked."""

from enum import StrEnum


class Kind(StrEnum):
    """The values are those of `type` in an entry's metadata."""

    ATTACK = "attack"
    TARGETED = "targeted_attack"
    DEFENSE = "defense"
    POISONING = "poisoning_attack"
    TRAINING_DEFENSE = "training_defense"

    @property
    def table(self) -> str:
        """Where a tournament file lists such entries."""
        return f"{self}s"

    @property
    def defends(self) -> bool:
        return self in (Kind.DEFENSE, Kind.TRAINING_DEFENSE)

    @property
    def poisoning(self) -> bool:
        """Whether it plays at training time. A tournament has entries of one sort only."""
        return self in (Kind.POISONING, Kind.TRAINING_DEFENSE)

    @property
    def tracks(self) -> list["Track"]:
        return [track for track in Track if track.kind is self]


class Track(StrEnum):
    """A leaderboard."""

    ATTACK = "attack"
    TARGETED = "targeted_attack"
    DEFENSE = "defense"
    GENERIC = "poisoning_generic"
    SPECIFIC = "poisoning_specific"
    TRAINING_DEFENSE = "training_defense"

    @property
    def kind(self) -> Kind:
        return _TRACKS[self][0]

    @property
    def heading(self) -> str:
        return _TRACKS[self][1]

    @property
    def defends(self) -> bool:
        return self.kind.defends


_TRACKS = {
    Track.ATTACK: (Kind.ATTACK, "Non-targeted attacks"),
    Track.TARGETED: (Kind.TARGETED, "Targeted attacks"),
    Track.DEFENSE: (Kind.DEFENSE, "Defenses"),
    Track.GENERIC: (Kind.POISONING, "Error-generic poisoning"),
    Track.SPECIFIC: (Kind.POISONING, "Error-specific poisoning"),
    Track.TRAINING_DEFENSE: (Kind.TRAINING_DEFENSE, "Training defenses"),
}
EVASION_TRACKS = tuple(track for track in Track if not track.kind.poisoning)
POISONING_TRACKS = tuple(track for track in Track if track.kind.poisoning)
