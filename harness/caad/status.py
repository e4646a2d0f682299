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
    MISSING_IMAGES = "missing_images"
    MISSING_ANSWERS = "missing_answers"
    UNSCORED = "unscored"
