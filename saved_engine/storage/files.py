"""Single files that appear whole or not at all."""

import tempfile
from pathlib import Path

from saved_engine.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """A full disk or a kill leaves whatever was at `path` before."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file, and is left as it is. Name a file.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as work:
        (Path(work) / path.name).write_bytes(content)
        (Path(work) / path.name).replace(path)
