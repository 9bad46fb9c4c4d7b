"""A store may lie on a network disk, where a process number means something on one host alone."""

import hashlib
import os
import platform
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

HOST = hashlib.sha256(platform.node().encode()).hexdigest()[:8]
ABANDONED_SECONDS = 7 * 86_400  # for work in progress that is not known to be this host's


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def partial_prefix() -> str:
    """For the name of a folder that this process is writing or deleting."""
    return f".partial-{os.getpid()}-{HOST}-"


def abandoned_in(folder: Path) -> list[Path]:
    """What dead processes left there under such a name."""
    return [path for path in folder.glob(".partial-*") if is_abandoned(path)]


def is_abandoned(partial: Path) -> bool:
    if not (named := re.match(r"\.partial-(\d+)-(\w+)-", partial.name)):
        return False
    if named[2] == HOST:
        return not is_alive(int(named[1]))
    with suppress(FileNotFoundError):
        return time.time() - partial.stat().st_mtime > ABANDONED_SECONDS
    return False
