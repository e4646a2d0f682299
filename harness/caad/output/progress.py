"""Progress and time left: a bar on a terminal, and plain lines in a log."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from caad.job import Result, image_count
from caad.launches import Launch, effort
from caad.output.terminal import say
from caad.output.views import printable
from caad.reporter import Reporter, TrainingNews
from caad.status import Status

QUIET_SECONDS = 60
EPOCH = "epoch {number}: loss {loss:.3f}, held-out {clean:.1%} clean and {robust:.1%} under PGD, {seconds:.0f} s"  # noqa: E501


class ProgressReporter(Reporter):
    """The time left is the time so far, scaled by the guessed effort of the images to come."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._lock = threading.Lock()

    def note(self, text: str) -> None:
        say(self._console, text)

    def begin(self, title: str) -> None:
        self._shares: dict[Launch, float] = {}
        self._finished = self._jobs = 0
        self._start(title, 1)

    def expect(self, jobs: int, effort: float) -> None:
        with self._lock:
            self._jobs, self._total = jobs, effort
            self._bar.update(self._task, total=effort)

    @contextmanager
    def training(self, title: str) -> Iterator[TrainingNews]:
        first: int | None = None
        told = 0

        def report(done: int, total: int, epochs: list[dict[str, Any]]) -> None:
            nonlocal first, told
            if first is None:
                first, self._started = done, time.monotonic()
                if done:
                    self._line(f"going on from {done / total:.0%}")
            self._set_done((done - first) / max(1, total - first))
            for epoch in epochs[told:]:
                self._line(EPOCH.format_map(epoch))
            told = len(epochs)
            self._break_silence()

        self._start(title, 1)
        try:
            yield report
        finally:
            self.end()

    def _start(self, title: str, total: float) -> None:
        self._total, self._done = total, 0.0
        self._started = self._spoke = time.monotonic()
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task(printable(title), total=self._total, left="")
        say(self._console, title, "bold")
        self._bar.start()

    def advance(self, launch: Launch, images: int) -> None:
        with self._lock:
            self._set_share(launch, min(1.0, images / image_count(launch)))
            self._break_silence()

    def finish(self, launch: Launch, results: list[Result]) -> None:
        job = launch[0]
        entry = job.player.entry
        status = next((r.status for r in results if r.status is not Status.OK), Status.OK)
        ending = status if results else "no room"
        epsilon = "" if job.epsilon is None else f", epsilon {job.epsilon}"
        seconds = sum(result.seconds for result in results)
        with self._lock:
            self._set_share(launch, 1.0)
            del self._shares[launch]
            self._finished += len(launch)
            self._line(
                f"{self._finished}/{self._jobs} {entry.name} ({entry.track}{epsilon}): "
                f"{ending}, {image_count(launch)} images in {seconds:.1f} s"
            )

    def end(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _set_share(self, launch: Launch, share: float) -> None:
        gain, self._shares[launch] = share - self._shares.get(launch, 0.0), share
        self._set_done(self._done + gain * effort(launch))

    def _set_done(self, done: float) -> None:
        self._done = done
        self._bar.update(self._task, completed=done, left=self._time_left())

    def _break_silence(self) -> None:
        if self._bar.disable and time.monotonic() - self._spoke > QUIET_SECONDS:
            self._line(f"{self._done / self._total:.0%} done")

    def _time_left(self) -> str:
        if not 0 < self._done < self._total or math.isclose(self._done, self._total):
            return ""
        elapsed = time.monotonic() - self._started
        seconds = max(1, round(elapsed * (self._total - self._done) / self._done))
        return f"about {seconds} s left" if seconds < 120 else f"about {seconds // 60} min left"

    def _line(self, text: str) -> None:
        left = self._time_left() if self._bar.disable else ""
        say(self._console, f"  {text}; {left}" if left else f"  {text}")
        self._spoke = time.monotonic()
