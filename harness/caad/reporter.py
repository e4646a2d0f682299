"""What a run tells its user as it goes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from caad.job import Result
from caad.launches import Launch

TrainingNews = Callable[[int, int, list[dict[str, Any]]], None]
"""Takes the batches done, their total, and the figures of each finished epoch."""


class Reporter:
    """Says nothing. `advance` and `finish` are called from several threads."""

    def note(self, text: str) -> None:
        pass

    def begin(self, title: str) -> None:
        pass

    def expect(self, jobs: int, effort: float) -> None:
        """The whole of what has begun, as far as is known now."""

    def advance(self, launch: Launch, images: int) -> None:
        """The launch has written output for this many images so far."""

    def finish(self, launch: Launch, results: list[Result]) -> None:
        """There are no results if a neighbour filled the disk."""

    def end(self) -> None:
        pass

    @contextmanager
    def training(self, title: str) -> Iterator[TrainingNews]:
        yield lambda done, total, epochs: None
