"""What can go wrong with an entry, in the words that the leaderboard uses."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    INVALID = "invalid"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    MEMORY = "out_of_memory"
    PROCESSES = "too_many_processes"
    DISK = "too_much_output"
    LOG = "too_much_log"
    LEFTOVERS = "left_processes"
    MISSING_IMAGES = "missing_images"
    EXTRA_IMAGES = "extra_images"
    MISSING_ANSWERS = "missing_answers"
    EXTRA_ANSWERS = "extra_answers"
    OFF_BY_ONE = "labels_off_by_one"
    OVER_COUNT = "too_many_poisons"
    OVER_DISTANCE = "poisons_too_far"
    BAD_LABELS = "bad_labels"
    BAD_POISONS = "bad_poisons"
    UNSCORED = "unscored"

    @property
    def meaning(self) -> str:
        """In fixed words, which say nothing of what the entry wrote."""
        return {
            Status.OK: "",
            Status.INVALID: "its metadata is bad, or its model or image cannot be had",
            Status.CRASHED: "it ended with an error",
            Status.TIMEOUT: "it was stopped at the time limit",
            Status.MEMORY: "it ran out of memory",
            Status.PROCESSES: "it started too many processes",
            Status.DISK: "it wrote too much, or locked a folder",
            Status.LOG: "it printed too much",
            Status.LEFTOVERS: "it left processes running",
            Status.MISSING_IMAGES: "images were missing or unfit, and the clean ones count",
            Status.EXTRA_IMAGES: "it wrote images twice, or under unknown names",
            Status.MISSING_ANSWERS: "answers were missing or invalid, and count as wrong",
            Status.EXTRA_ANSWERS: "it answered twice, or for unknown names",
            Status.OFF_BY_ONE: "its labels look off by one",
            Status.OVER_COUNT: "it made more poisons than the budget, and none of those count",
            Status.OVER_DISTANCE: "a poison went past epsilon, and none of that case count",
            Status.BAD_LABELS: "labels were missing or invalid, and no poison of that case counts",
            Status.BAD_POISONS: "a poison was unfit or had no source, and none of that case count",
            Status.UNSCORED: "no opponent counts",
        }[self]
