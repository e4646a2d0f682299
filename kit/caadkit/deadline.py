"""Working to a clock. Times are Unix times, as `CAAD_DEADLINE` is."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

EXIT_SECONDS = 1.0  # For the process and its container to end.
COPY_SECONDS = 0.003  # For each image, should all have to be written at the last moment.


def countdown(
    end: float, steps: int | None = None, wait: Callable[[], object] = lambda: None
) -> Iterator[int]:
    """Steps for `sign_gradient`: as many as fit before `end`, and `steps` at most.

    The first is taken unless the time is up. `wait` returns when the device has caught up.
    """
    began, most = time.time(), sys.maxsize if steps is None else steps
    for done in range(most):
        now = time.time()
        fitting = (end - now) * done / max(now - began, 1e-9) if done else most
        left = int(min(fitting, most - done))
        if left < 1 or now >= end:
            return
        yield left - 1
        wait()


class Schedule:
    """Shares the time before `deadline` between an attack's input images.

    Should the work overrun all the same, the missing images are written as they came and the
    process ends, in time and with what it has finished.
    """

    def __init__(self, deadline: float, inputs: Iterable[Path], output: Path) -> None:
        self._missing = {path.name: path for path in inputs}
        self._output = output
        self._lock = threading.Lock()
        last_moment = deadline - EXIT_SECONDS - COPY_SECONDS * len(self._missing)
        self._end = last_moment - EXIT_SECONDS
        wait = min(last_moment - time.time(), threading.TIMEOUT_MAX)
        alarm = threading.Timer(wait, self._give_up)
        alarm.daemon = True
        alarm.start()

    def seconds_per_image(self) -> float:
        return max(0, self._end - time.time()) / len(self._missing)

    @contextmanager
    def writing(self, name: str) -> Iterator[None]:
        with self._lock:
            yield
            del self._missing[name]

    def _give_up(self) -> None:
        with self._lock:
            for name, path in self._missing.items():
                shutil.copyfile(path, self._output / name)
            print(f"Out of time, with {len(self._missing)} images left unchanged.", flush=True)
            os._exit(0)
