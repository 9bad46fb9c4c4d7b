"""Bytes to text, for every text file that a user brings."""

from charset_normalizer import from_bytes

from saved_engine.errors import InputError

# Given every code page to choose from, the guess garbles short files, even valid UTF-8 ones.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode(data: bytes) -> str:
    """The text in `data`, without its byte-order mark."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8 "
            '(in a spreadsheet, "CSV UTF-8").'
        )
    return str(match)
