"""What a command prints."""

import threading
from collections.abc import Iterable
from contextlib import suppress

KEPT_BYTES = 1 << 16


class Log:
    """Counts the output and keeps its end. Past `limit` bytes, the writer is left waiting."""

    def __init__(self, chunks: Iterable[bytes], limit: int) -> None:
        self.size = 0
        self._tail = b""
        self._stopping = threading.Event()
        self._reader = threading.Thread(target=self._read, args=(chunks, limit), daemon=True)
        self._reader.start()

    def release(self) -> None:
        """Read on past the limit, since Docker ends no container whose output is stuck."""
        self._stopping.set()

    def text(self) -> str:
        """The end of the output of a command that has stopped."""
        self._reader.join(timeout=5)
        return self._tail.decode(errors="replace")

    def _read(self, chunks: Iterable[bytes], limit: int) -> None:
        with suppress(OSError):  # A daemon that has gone is reported by whoever waits for it.
            for chunk in chunks:
                self.size += len(chunk)
                self._tail = (self._tail + chunk)[-KEPT_BYTES:]
                if self.size > limit:
                    self._stopping.wait()
