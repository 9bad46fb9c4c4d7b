"""Bytes to text, for every text file that a user brings."""

from charset_normalizer import from_bytes

from saved_engine.errors import InputError

# With any legacy code page to choose from, the guess garbles some short, valid UTF-8 files.
_ENCODINGS = ["utf_8", "utf_16", "utf_32"]


def decode(data: bytes) -> str:
    """The text in `data`, without its byte-order mark."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(
            "The file is in an older encoding, or is not text. Save it again as UTF-8 "
            '(in a spreadsheet, as "CSV UTF-8" or .xlsx).'
        )
    return str(match)
