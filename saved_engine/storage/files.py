"""Files and folders that appear complete or not at all, even after a power cut."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from saved_engine.errors import InputError
from saved_engine.storage.hosts import abandoned_in, partial_prefix


@contextmanager
def work_folder(parent: Path) -> Iterator[Path]:
    """A hidden one to write in and rename from. Those that killed processes left there go."""
    parent.mkdir(parents=True, exist_ok=True)
    for left in abandoned_in(parent):
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=partial_prefix(), dir=parent) as work:
        yield Path(work)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if path.is_file():
        with path.open("r+b") as file:
            return os.fsync(file.fileno())
    with suppress(OSError):  # Windows opens no folder, and some network disks sync none
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return None


def write_atomically(path: Path, content: bytes) -> None:
    """A full disk or a kill leaves whatever was at `path` before."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file, and is left as it is. Name a file.")
    path = path.resolve()
    with work_folder(path.parent) as work:
        (work / path.name).write_bytes(content)
        sync(work / path.name)
        (work / path.name).replace(path)
    sync(path.parent)
