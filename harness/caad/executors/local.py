"""The local executor: this machine's slots."""

import math
import threading
from collections.abc import Callable
from pathlib import Path

from caad.devices import Devices
from caad.executors.executor import Attempt, Machine, Order, memory_gb
from caad.executors.slots import Slots, slot_count
from caad.executors.station import Station
from caad.runtimes.runtime import Runtime


class LocalExecutor:
    """`folder` is scratch space on the store's disk, and `jobs` the organiser's `--jobs`."""

    def __init__(self, runtime: Runtime, devices: Devices, folder: Path, jobs: int | None) -> None:
        machine = Machine(len(runtime.cores), memory_gb(), [gpu.name for gpu in devices.gpus])
        self.device, self.machines, self.where = devices.kind, [machine], devices.description
        self.width = slot_count(machine, devices.kind, jobs)
        self.workspaces = 2 * self.lanes(alone=False)  # And as many spare input folders.
        self._slots = Slots(runtime.cores, [gpu.uuid for gpu in devices.gpus], self.width)
        self._station = Station(runtime, folder, self.lanes(alone=False), str(folder.parents[1]))

    def lanes(self, alone: bool) -> int:
        """More than there are slots, so that none waits while files are laid out or judged."""
        return 1 if alone else math.ceil(1.5 * self.width)

    def attempt(
        self, order: Order, kept: Path, cancelled: threading.Event, advance: Callable[[int], None]
    ) -> Attempt:
        # With more than its share of the cores, a launch would keep another GPU idle.
        parts = self.width if self.device == "cuda" else min(self.width, order.crowd)
        slot = self._slots.claim(1 if order.alone else parts)
        return self._station.attempt(order, slot, kept, cancelled, advance)
