"""Choose the executor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from caad.devices import choose_devices
from caad.errors import CaadError
from caad.executors.executor import Executor
from caad.executors.local import LocalExecutor
from caad.options import ExecutorName, Options
from caad.runtimes.runtime import Runtime
from caad.store import Store


@contextmanager
def open_executor(
    options: Options, runtime: Runtime, store: Store, secrets: Sequence[Path],
    note: Callable[[str], None],
) -> Iterator[Executor]:  # fmt: skip
    """`secrets` are the paths that the runtime hides, for a node that shares this machine."""
    if options.executor == ExecutorName.RAY:
        if not find_spec("ray"):
            raise CaadError(
                "--executor ray needs Ray: pip install ray. If it has no build for your Python, "
                "install caad under Python 3.14."
            )
        from caad.executors.ray_cluster import open_cluster

        with open_cluster(options, runtime, store, secrets, note) as executor:
            yield executor
    else:
        devices = choose_devices(options.device, options.gpus, runtime, store, note)
        with store.scratch() as folder:
            yield LocalExecutor(runtime, devices, folder, options.jobs)
