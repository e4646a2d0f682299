"""Work on large images, spread over threads. The codecs and the disk do not hold the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

THREADS = min(8, os.cpu_count() or 1)
# One pool for all batches, so that several at once take no more cores than one.
_POOL = ThreadPoolExecutor(THREADS)


def ahead[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, with a few results kept ready."""
    coming = deque[Future[R]]()
    for item in items:
        coming.append(_POOL.submit(function, item))
        if len(coming) > 2 * THREADS:
            yield coming.popleft().result()
    yield from (future.result() for future in coming)
