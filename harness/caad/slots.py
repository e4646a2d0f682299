"""The local executor: the machine is cut into slots, and each runs one launch at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue
from typing import TypeVar

import psutil

from caad.devices import Devices
from caad.errors import CaadError
from caad.runtimes.runtime import Slot
from caad.runtimes.supervision import Cancelled

CORES_PER_SLOT = 4
MEMORY_PER_SLOT = 4 << 30

Task = TypeVar("Task")
Answer = TypeVar("Answer")


class LocalSlots:
    """`width` is the most launches that run at once. With `stretch`, fewer get larger slots."""

    stretch = True

    def __init__(self, cores: Sequence[int], devices: Devices, width: int | None) -> None:
        self._cores = tuple(cores)
        self._gpus = [gpu.uuid for gpu in devices.gpus]
        owned = {"cpu": len(cores), "cuda": min(len(cores), len(self._gpus)), "mps": 1}
        most = owned[devices.kind]
        if width and width > most:
            unit = "core" if devices.kind == "cpu" else "GPU"
            raise CaadError(
                f"--jobs {width}: each job needs a {unit} of its own, and there are {most}."
            )
        if devices.kind == "cpu":
            # Start-up uses one core, so even two cores gain from two slots.
            by_memory = max(1, psutil.virtual_memory().total // MEMORY_PER_SLOT)
            most = min(most, by_memory, max(2, len(cores) // CORES_PER_SLOT))
        self.width = width or most

    def slots(self, count: int) -> list[Slot]:
        """Equal shares, so that the time limit means the same in each."""
        size = len(self._cores) // count
        return [
            Slot(self._cores[i * size : (i + 1) * size], self._gpus[i] if self._gpus else None)
            for i in range(count)
        ]

    def map(
        self,
        work: Callable[[Task, Slot, threading.Event], Answer],
        tasks: Sequence[Task],
        *,
        alone: bool = False,
    ) -> list[Answer]:
        """Do all tasks. On an error or Ctrl-C the event tells the others to stop, and they do."""
        if not tasks:
            return []
        count = 1 if alone else min(self.width, len(tasks))
        free: SimpleQueue[Slot] = SimpleQueue()
        for slot in self.slots(count if self.stretch else self.width):
            free.put(slot)
        cancelled = threading.Event()

        def in_a_slot(task: Task) -> Answer:
            if cancelled.is_set():
                raise Cancelled
            slot = free.get()
            try:
                return work(task, slot, cancelled)
            finally:
                free.put(slot)

        with ThreadPoolExecutor(count) as pool:
            try:
                futures = [pool.submit(in_a_slot, task) for task in tasks]
                for future in as_completed(futures):
                    future.result()
            finally:
                cancelled.set()
        return [future.result() for future in futures]
