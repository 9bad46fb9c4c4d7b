"""Bytes to text, for every text file that a user brings."""

from charset_normalizer import from_bytes

from saved_engine.errors import InputError


def decode(data: bytes) -> str:
    """The text in `data`, without its byte-order mark."""
    match = from_bytes(data).best()
    if match is None:
        raise InputError("The file is not text in a known encoding. Save it again as UTF-8.")
    return str(match)
