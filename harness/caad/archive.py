"""Unpack a stranger's zip or tar. All its members are checked before any is written."""

import lzma
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from caad.contents import IGNORED, TOO_LONG, too_long
from caad.errors import CaadError

MAX_GB = 8.0  # The limit of the 2017 contest.
MAX_MEMBERS = 100_000
MAX_LINK_BYTES = 4096
MAX_PADDING_BYTES = 1 << 24
UTF8_NAME = 0x800
SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
# zipfile raises the last two for a password and for a compression that it lacks.
DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError),
    *(RuntimeError, NotImplementedError),
)


@dataclass(frozen=True)
class Member:
    """A `copy` is a hard link. Its `target`, like a `link`'s, is as the archive gives it."""

    name: str
    kind: Literal["folder", "file", "link", "copy", "other"]
    size: int = 0
    target: str = ""
    open: Callable[[], IO[bytes] | None] = lambda: None


Listing = dict[PurePosixPath, Member]


class _Refused(Exception):
    pass


def archive_stem(path: Path) -> str | None:
    """The name without its suffix, or None if it is not an archive's."""
    return SUFFIX.sub("", path.name) if SUFFIX.search(path.name) and path.is_file() else None


@contextmanager
def checked_archive(path: Path, max_gb: float = MAX_GB) -> Iterator[Callable[[Path], None]]:
    """Gives a function that unpacks the archive into a new folder, leaving out Finder's litter."""
    with _refusals(path):
        is_tar = not path.name.lower().endswith(".zip") and tarfile.is_tarfile(path)
        archive = tarfile.open(path) if is_tar else zipfile.ZipFile(path)  # noqa: SIM115
    with archive:
        with _refusals(path):
            if isinstance(archive, zipfile.ZipFile):
                listing = _check(_zip_members(archive), max_gb)
            else:
                listing = _check(_tar_members(archive), max_gb)

        def unpack(folder: Path) -> None:
            with _refusals(path):
                _write(listing, folder)

        yield unpack


@contextmanager
def _refusals(path: Path) -> Iterator[None]:
    try:
        yield
    except _Refused as error:
        raise CaadError(f"{path} is refused: {error}.") from None
    except (*DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # The disk's trouble, not the archive's.
            raise
        raise CaadError(f"{path} is not a readable zip or tar archive: {error}") from None


def _tar_members(archive: tarfile.TarFile) -> Iterator[Member]:
    for item in archive:
        if item.issym() or item.islnk():
            yield Member(item.name, "link" if item.issym() else "copy", target=item.linkname)
        elif item.isfile():
            yield Member(item.name, "file", item.size, open=partial(archive.extractfile, item))
        else:
            yield Member(item.name, "folder" if item.isdir() else "other")
    # tarfile takes a broken header for the end, and stops short of the compression's checksum.
    padding = archive.fileobj.read(MAX_PADDING_BYTES) if archive.fileobj else b""
    if not padding or padding.strip(b"\0"):
        raise tarfile.ReadError("it is cut short or damaged")


def _zip_members(archive: zipfile.ZipFile) -> Iterator[Member]:
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & UTF8_NAME:  # Keep its bytes, as unzip does.
            name = os.fsdecode(info.orig_filename.encode("cp437"))
        name = name.replace("\\", "/")  # As some Windows tools write them.
        if stat.S_ISLNK(info.external_attr >> 16):
            with archive.open(info) as link:
                yield Member(name, "link", target=os.fsdecode(link.read(MAX_LINK_BYTES)))
        elif name.endswith("/"):
            yield Member(name, "folder")
        else:  # zipfile reads no more than the size that is declared.
            yield Member(name, "file", info.file_size, open=partial(archive.open, info))


def _check(members: Iterator[Member], max_gb: float) -> Listing:
    listing: Listing = {}
    total = 0
    for number, member in enumerate(members, 1):
        path = PurePosixPath(member.name)
        if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:/", member.name):
            raise _Refused(f"the path {member.name} leads out of its folder")
        if member.kind == "copy":
            original = listing.get(PurePosixPath(member.target))
            if not original or original.kind != "file":
                raise _Refused(f"the hard link {member.name} leads to no file of the archive")
            member = replace(member, size=original.size)
        total += member.size
        if member.size < 0 or total > max_gb * 2**30:
            raise _Refused(f"it unpacks to more than {max_gb:g} GB")
        if number > MAX_MEMBERS:
            raise _Refused(f"it has more than {MAX_MEMBERS:,} files")
        if too_long(path):
            raise _Refused(TOO_LONG)
        if not path.parts or IGNORED.intersection(path.parts) or path.name.startswith("._"):
            continue
        if member.kind == "other":
            raise _Refused(f"{member.name} is neither a file nor a folder")
        if listing.setdefault(path, member) is not member and member.kind != "folder":
            raise _Refused(f"it holds {member.name} twice")

    for path, member in listing.items():
        if any(listing[parent].kind != "folder" for parent in path.parents if parent in listing):
            raise _Refused(f"{member.name} lies below a link or a file")
        if member.kind == "link" and not _stays_inside(path, member.target, listing):
            raise _Refused(f"the link {member.name} leads out of its folder")
    return listing


def _stays_inside(link: PurePosixPath, target: str, listing: Listing) -> bool:
    """`..` may only climb real folders: behind another link, it could lead anywhere."""
    if PurePosixPath(target).is_absolute():
        return False
    here, behind_link = link.parent, False
    for part in PurePosixPath(target).parts:
        if part == ".." and (behind_link or not here.parts):
            return False
        here = here.parent if part == ".." else here / part
        behind_link |= here in listing and listing[here].kind == "link"
    return True


def _write(listing: Listing, folder: Path) -> None:
    """Links come last, so that nothing is written through one."""
    folder.mkdir()
    for name, member in sorted(listing.items(), key=lambda item: item[1].kind == "link"):
        path = folder / name
        (path if member.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if member.kind == "link":
            path.symlink_to(member.target)
        elif member.kind == "copy":
            shutil.copyfile(folder / member.target, path)
        elif source := member.open():
            with source, path.open("xb") as file:
                shutil.copyfileobj(source, file)
