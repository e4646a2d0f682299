"""An order on its way to a node. It names the files that it needs, and holds none of them."""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from caad.batch import Batch
from caad.contents import Contents
from caad.errors import CaadError
from caad.executors.executor import Order


@dataclass(frozen=True, eq=False)
class Parcel:
    """The `files`, `folders` and `links` of a batch or of `contents`, as the referee has them."""

    digest: str
    files: dict[str, Path]
    folders: list[str]
    links: dict[str, Path]
    contents: Contents | None = None

    def complete(self, folder: Path) -> None:
        """Add to its files the rest, and check that all is what the job's key says."""
        for name in self.folders:
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name, target in self.links.items():
            (folder / name).symlink_to(target)
        if self.contents:
            arrived = Contents.of({name: folder / name for name in self.contents.paths})
            if arrived.digest != self.digest:
                place = next(iter(self.contents.paths.values())).parent
                raise CaadError(
                    f"{place} changed during the run. Run again to use it as it is now."
                )


def pack(order: Order) -> bytes:
    @cache
    def describe(found: Contents) -> tuple[Any, ...]:
        links = {name: path.readlink() for name, path in found.paths.items() if path.is_symlink()}
        folders = [name for name, path in found.paths.items() if path.is_dir()]
        return vars(found), [name for name in folders if name not in links], links

    class Packer(pickle.Pickler):
        def persistent_id(self, found: object) -> object:
            if isinstance(found, Batch):
                return found.folder, found.names
            return describe(found) if isinstance(found, Contents) else None

    file = io.BytesIO()
    Packer(file).dump(order)
    return file.getvalue()


def unpack(packed: bytes, local: Callable[[Parcel], Path]) -> Order:
    """`local` gives the folder where this node has a parcel."""

    @cache
    def batch(source: Path, names: tuple[str, ...]) -> Batch:
        theirs = Batch(source, names)
        return Batch(local(Parcel(theirs.digest, theirs.paths, [], {})), names)

    def contents(fields: dict[str, Any], folders: list[str], links: dict[str, Path]) -> Contents:
        theirs, others = Contents(**fields), {*folders, *links}
        files = {name: path for name, path in theirs.paths.items() if name not in others}
        return theirs.copied_to(local(Parcel(theirs.digest, files, folders, links, theirs)))

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, described: Any) -> object:
            return batch(*described) if isinstance(described[0], Path) else contents(*described)

    order: Order = Unpacker(io.BytesIO(packed)).load()
    return order
