"""Opening a zip safely: nothing in it leads out of its folder, or unpacks without end."""

import io
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from saved_engine import limits
from saved_engine.errors import InputError

DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)  # what zipfile raises
_ENCRYPTED = 0x1


def open_zip(source: Path | bytes, name: str) -> zipfile.ZipFile:
    """Open a zip (an .npz and an .xlsx are zips too) after checking its table of contents.

    Declared sizes can be relied on: `zipfile` stops reading a member at its declared size, and
    one that held more then fails its checksum.
    """
    try:
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except (*DAMAGED, UnicodeError) as error:
        raise damaged(name) from error
    try:
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()), name)
        for member in archive.infolist():
            _check_member(member, name)
    except InputError:
        archive.close()
        raise
    return archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> bytes:
    """A member's bytes. The size is passed because an unsized read inflates first, then cuts."""
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except DAMAGED as error:
        raise damaged(name) from error


def damaged(name: str) -> InputError:
    """The error for a file that cannot be parsed as its format."""
    return InputError(
        f"{name} is damaged, incomplete, or not in the format that its name says. "
        "Save or download it again."
    )


def _check_member(member: zipfile.ZipInfo, name: str) -> None:
    path = PureWindowsPath(member.filename)  # splits at both kinds of slash
    if ".." in path.parts or (path.anchor and not member.is_dir()):
        raise InputError(
            f"{name} holds {member.filename!r}, a path that leads out of its folder. "
            "Zip the data's folder again from just above it."
        )
    if member.flag_bits & _ENCRYPTED:
        raise InputError(f"{name} has a password. Save it again without one.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile cannot bound what one read of the other methods unpacks to.
        raise InputError(f"{name} uses unusual compression. Zip it again with Deflate.")
