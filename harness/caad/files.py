"""Whole files in few system calls. For a small image, `pathlib` costs more than the disk does."""

import os
from pathlib import Path


def read(path: Path | str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()


def write(path: str, data: bytes | memoryview, date: int | None = None) -> None:
    """A new file, with `date` as its time."""
    descriptor, rest = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        if date is not None:
            os.utime(descriptor, (date, date))
    finally:
        os.close(descriptor)
