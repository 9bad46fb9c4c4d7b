"""Turning class names into file names."""

import re
import unicodedata
from collections.abc import Sequence

STEM_BYTES = 100
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)\w)", re.IGNORECASE)


def file_stems(classes: Sequence[str]) -> list[str]:
    """A stem per class that is safe on any file system, and distinct even where case is ignored.

    Names that are safe as they stand are served first, so they never give way to a mended one.
    """
    stems = [_mended(name) for name in classes]
    taken: set[str] = set()
    for at in sorted(range(len(stems)), key=lambda at: stems[at] != classes[at]):
        while stems[at].upper().casefold() in taken:
            stems[at] += f"_{at}"
        taken.add(stems[at].upper().casefold())
    return stems


def _mended(name: str) -> str:
    kept = "".join(
        letter if unicodedata.category(letter)[0] in "LMN" or letter in " -" else "_"
        for letter in unicodedata.normalize("NFC", name)
    )
    stem = kept.encode()[:STEM_BYTES].decode(errors="ignore").strip()
    # A leading dash would read as an option in a shell, and as a formula in a spreadsheet.
    return f"_{stem}" if not stem or stem[0] == "-" or _WINDOWS_DEVICE.fullmatch(stem) else stem
