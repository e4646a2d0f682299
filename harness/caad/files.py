"""Whole files in few system calls. For a small image, `pathlib` costs more than the disk does."""

import os
from pathlib import Path

FILE_TIME = 1_500_000_000


def read(path: Path | str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()


def write(path: str, data: bytes) -> None:
    """A new file, with the date that all of an entry's inputs have."""
    descriptor, rest = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        os.utime(descriptor, (FILE_TIME, FILE_TIME))
    finally:
        os.close(descriptor)
