"""A pinned, checksummed download that goes on where it stopped."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pooch

from caad.contents import file_digest
from caad.errors import CaadError

CONNECTIONS = 8


class Download:
    """The files below `url` that `checksums` lists, in the format of sha256sum."""

    def __init__(
        self, url: str, checksums: Path, folder: Path, note: Callable[[str], None]
    ) -> None:
        lines = map(str.split, checksums.read_text(encoding="utf-8").splitlines())
        self._digests = {name: digest for digest, name in lines}
        self._folder = folder
        self._note = note
        self._source = pooch.create(folder, url, registry=self._digests, retry_if_failed=2)
        pooch.get_logger().setLevel(logging.ERROR)

    def fetch(self, names: Sequence[str]) -> None:
        """Get those of `names` that are absent or damaged. A file is kept only once verified."""
        wanted = [name for name in names if not self._is_whole(name)]
        if not wanted:
            return
        what = wanted[0] if len(wanted) == 1 else f"{len(wanted)} files"
        self._note(f"Downloading {what} to {self._folder}")
        for name in wanted:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(self._fetch_one, wanted))  # The first failure cancels the rest.

    def _is_whole(self, name: str) -> bool:
        path = self._folder / name
        return path.is_file() and file_digest(path) == self._digests[name]

    def _fetch_one(self, name: str) -> None:
        try:
            self._source.fetch(name)
        except (OSError, ValueError) as error:
            reason = error if isinstance(error, OSError) else "its checksum is wrong"
            raise CaadError(
                f"The data set {self._folder.name} cannot be had: {self._source.get_url(name)}: "
                f"{reason}\nRun again to go on from here, or give a copy with --dataset FOLDER."
            ) from None
