"""Bytes to text, for every text file that a user brings."""

from charset_normalizer import from_bytes

from saved_engine.errors import InputError

WINDOWS = "cp1252"  # what Excel's plain CSV is in, in Western Europe and the Americas
_ENCODINGS = ["utf_8", "utf_16", "utf_32", WINDOWS]  # the first that fits counts


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text in `data`, without its byte-order mark."""
    return decoded(data, encoding)[0]


def decoded(data: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text, and a note if its encoding had to be assumed."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), []
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {encoding} does not fit the file: {error}.") from error
    fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    if not fits:
        raise InputError(
            "The file is in an older encoding, or is not text. Name the encoding with --encoding, "
            'or save the file again as UTF-8 (in a spreadsheet, as "CSV UTF-8" or .xlsx).'
        )
    match = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding))
    note = "The file is not UTF-8, and was read as Windows-1252. Name any other with --encoding."
    return str(match), [note] if match.encoding == WINDOWS else []
