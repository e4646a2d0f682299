"""Progress and time left: a bar on a terminal, and plain lines in a log."""

import threading
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from caad.job import Result
from caad.output.terminal import say
from caad.plan import Launch, effort, image_count
from caad.reporter import Reporter
from caad.status import Status

QUIET_SECONDS = 60


class ProgressReporter(Reporter):
    """The time left is the time so far, scaled by the guessed effort of the images to come."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._lock = threading.Lock()

    def note(self, text: str) -> None:
        say(self._console, text)

    def begin(self, title: str, launches: list[Launch]) -> None:
        self._shares = dict.fromkeys(launches, 0.0)
        self._total, self._done = sum(map(effort, launches)), 0.0
        self._finished = 0
        self._started = self._spoke = time.monotonic()
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task(title, total=self._total, left="")
        say(self._console, title, "bold")
        self._bar.start()

    def advance(self, launch: Launch, images: int) -> None:
        with self._lock:
            self._set_share(launch, min(1.0, images / image_count(launch)))
            if self._bar.disable and time.monotonic() - self._spoke > QUIET_SECONDS:
                self._line(f"{self._done / self._total:.0%} done")

    def finish(self, launch: Launch, results: list[Result]) -> None:
        job = launch[0]
        entry = job.player.entry
        status = next((r.status for r in results if r.status is not Status.OK), Status.OK)
        epsilon = "" if job.epsilon is None else f", epsilon {job.epsilon}"
        seconds = sum(result.seconds for result in results)
        with self._lock:
            self._set_share(launch, 1.0)
            self._finished += 1
            self._line(
                f"{self._finished}/{len(self._shares)} {entry.name} ({entry.track}{epsilon}): "
                f"{status}, {image_count(launch)} images in {seconds:.1f} s"
            )

    def end(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _set_share(self, launch: Launch, share: float) -> None:
        self._done += (share - self._shares[launch]) * effort(launch)
        self._shares[launch] = share
        self._bar.update(self._task, completed=self._done, left=self._time_left())

    def _time_left(self) -> str:
        if self._done <= 0 or self._finished == len(self._shares):
            return ""
        elapsed = time.monotonic() - self._started
        seconds = max(1, round(elapsed * (self._total - self._done) / self._done))
        return f"about {seconds} s left" if seconds < 120 else f"about {seconds // 60} min left"

    def _line(self, text: str) -> None:
        left = self._time_left() if self._bar.disable else ""
        say(self._console, f"  {text}; {left}" if left else f"  {text}")
        self._spoke = time.monotonic()
