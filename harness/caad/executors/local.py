"""The local executor: this machine's slots."""

import math
import threading
from collections.abc import Callable
from pathlib import Path

from caad.devices import Devices
from caad.executors.executor import Attempt, Machine, Order, memory_gb
from caad.executors.slots import CORES_PER_SLOT, Slots, slot_count
from caad.executors.station import Station
from caad.launches import effort
from caad.runtimes.runtime import Runtime

LONG_EFFORT = 8000  # Such as 200 images for ResNet-18.


class LocalExecutor:
    """`folder` is scratch space on the store's disk, and `jobs` the organiser's `--jobs`."""

    def __init__(self, runtime: Runtime, devices: Devices, folder: Path, jobs: int | None) -> None:
        machine = Machine(len(runtime.cores), memory_gb(), [gpu.name for gpu in devices.gpus])
        self.device, self.machines, self.where = devices.kind, [machine], devices.description
        self.width, self._jobs = slot_count(machine, devices.kind, jobs), jobs
        self.workspaces = 2 * self.lanes(alone=False)  # And as many spare input folders.
        self._slots = Slots(runtime.cores, [gpu.uuid for gpu in devices.gpus], self.width)
        self._station = Station(runtime, folder, self.lanes(alone=False), str(folder.parents[1]))

    def lanes(self, alone: bool) -> int:
        """More than there are slots, so that none waits while files are laid out or judged."""
        return 1 if alone else math.ceil(1.5 * self.width)

    def attempt(
        self, order: Order, kept: Path, cancelled: threading.Event, advance: Callable[[int], None]
    ) -> Attempt:
        slot = self._slots.claim(self._parts(order))
        return self._station.attempt(order, slot, kept, cancelled, advance)

    def _parts(self, order: Order) -> int:
        """How many launches like this one share the cores."""
        if order.alone:
            return 1
        if self.device == "cuda":  # With more than its share, a launch would keep another GPU idle.
            return self.width
        parts, entry = min(self.width, order.crowd), order.launch[0].player.entry
        # Narrow slots save on start-ups, but a few long launches would leave one of them idle.
        long = order.crowd < 2 * self.width and effort(order.launch) >= LONG_EFFORT
        if long and entry.baseline and not entry.metadata.uses_deadline and not self._jobs:
            return min(parts, max(1, self.machines[0].cores // CORES_PER_SLOT))
        return parts
