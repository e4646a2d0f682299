"""What a run tells its user as it goes."""

from caad.job import Result
from caad.plan import Launch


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
