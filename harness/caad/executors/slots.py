"""How a machine is cut into slots, each of which runs one launch at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from caad.errors import CaadError
from caad.executors.executor import Machine
from caad.runtimes.runtime import Slot

CORES_PER_SLOT = 4
MEMORY_GB_PER_SLOT = 4


def slot_count(machine: Machine, device: str, asked: int | None) -> int:
    cores = machine.cores
    most = {"cpu": cores, "cuda": min(cores, len(machine.gpus)), "mps": 1}[device]
    if asked and asked > most:
        unit = "core" if device == "cpu" else "GPU"
        raise CaadError(
            f"--jobs {asked}: each job needs a {unit} of its own, and there are {most}."
        )
    if device == "cpu":
        # Start-up uses one core, so even two cores gain from two slots.
        by_memory = max(1, int(machine.memory_gb // MEMORY_GB_PER_SLOT))
        most = min(most, by_memory, max(2, cores // CORES_PER_SLOT))
    return asked or most


class Slots:
    """Lends cores and GPUs to at most `width` holders, none of whom shares any."""

    def __init__(self, cores: Sequence[int], gpus: Sequence[str], width: int) -> None:
        self._total, self._cores = len(cores), list(cores)
        self._seats: list[str | None] = [*gpus[:width]] or [None] * width
        self._turn, self._changed = threading.Lock(), threading.Condition()

    @contextmanager
    def claim(self, parts: int) -> Iterator[Slot]:
        """One of so many equal shares, so that the time limit means the same in each."""
        size = self._total // parts
        with self._turn, self._changed:  # In turn, or small shares would starve a large one.
            self._changed.wait_for(lambda: self._seats and len(self._cores) >= size)
            slot = Slot(tuple(self._cores[:size]), self._seats.pop(0))
            del self._cores[:size]
        try:
            yield slot
        finally:
            with self._changed:
                self._cores = sorted([*self._cores, *slot.cores])
                self._seats.append(slot.gpu)
                self._changed.notify()
