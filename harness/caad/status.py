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
    UNSCORED = "unscored"
