"""Work on files, spread over threads. The codecs and the disk do not hold the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

THREADS = min(8, os.cpu_count() or 1)


@cache
def _pool(purpose: str, process: int) -> ThreadPoolExecutor:
    """One for all batches, so that several take no more cores than one. A fork gets its own."""
    return ThreadPoolExecutor(THREADS, purpose)


def behind(work: Callable[[], None]) -> None:
    """Python waits for it before it exits."""
    _pool("behind", os.getpid()).submit(work)


def ahead[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, with a few results kept ready."""
    pool, coming = _pool("ahead", os.getpid()), deque[Future[R]]()
    for item in items:
        coming.append(pool.submit(function, item))
        if len(coming) > 2 * THREADS:
            yield coming.popleft().result()
    yield from (future.result() for future in coming)
