"""What a run tells its user as it goes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from caad.job import Result
from caad.launches import Launch

TrainingNews = Callable[[int, int, list[dict[str, Any]]], None]
"""Takes the batches done, their total, and the figures of each finished epoch."""


class Reporter:
    """Says nothing. `advance` and `finish` are called from the slots' threads."""

    def note(self, text: str) -> None:
        pass

    def begin(self, title: str, launches: list[Launch]) -> None:
        pass

    def advance(self, launch: Launch, images: int) -> None:
        """The launch has written output for this many images so far."""

    def finish(self, launch: Launch, results: list[Result]) -> None:
        pass

    def end(self) -> None:
        pass

    @contextmanager
    def training(self, title: str) -> Iterator[TrainingNews]:
        yield lambda done, total, epochs: None
