"""`caad report`: write a finished run's page again, or the folder that can be published."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caad.contents import file_digest
from caad.errors import CaadError
from caad.output.tables import write_tables
from caad.report import page
from caad.report.pictures import files_of
from caad.report.public import for_the_public
from caad.results import Results
from caad.store import store_of

PUBLIC = "public"
CHECKSUMS = "SHA256SUMS"


def write_private(results: Results) -> Path:
    path, store = results.folder / page.NAME, store_of(results.folder)
    if os.path.lexists(path):
        if not page.is_untouched(path):
            raise _edited(path)
        examples = results.record.get("examples", [])
        if not all(file.is_file() for each in examples for file in files_of(each, store)):
            raise CaadError(
                f"{path} is left as it is, since the store no longer has the images of its "
                "examples. For a page without them, move it away first."
            )
    with _replacing(results.folder) as fresh:
        (fresh / page.NAME).write_bytes(page.render(results, store))
    return path


def write_public(results: Results) -> Path:
    folder, results = results.folder / PUBLIC, for_the_public(results)
    folder.mkdir(exist_ok=True)
    with _replacing(folder) as fresh:
        write_tables(results, fresh)
        (fresh / page.NAME).write_bytes(page.render(results, None))
        files = sorted(fresh.iterdir())
        coming = b"".join(map(_checksum, files))
        known = (folder / CHECKSUMS).read_bytes() if (folder / CHECKSUMS).exists() else b""
        for old in (folder / file.name for file in files):
            if os.path.lexists(old) and _checksum(old) not in known + coming:
                raise _edited(old)
        (fresh / CHECKSUMS).write_bytes(coming)
    return folder / page.NAME


def _checksum(path: Path) -> bytes:
    return f"{file_digest(path)}  {path.name}\n".encode()


def _edited(path: Path) -> CaadError:
    return CaadError(f"{path} is not as caad wrote it, and would be overwritten. Move it away.")


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """A folder whose files move into `folder` if all goes well, the checksums last."""
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as fresh:
        yield Path(fresh)
        for path in sorted(Path(fresh).iterdir(), key=lambda path: path.name == CHECKSUMS):
            path.replace(folder / path.name)
