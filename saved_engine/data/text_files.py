"""Bytes to text, for every text file that a user brings."""

from saved_engine.errors import InputError

SURE = 0.05  # chardet's confidence; that of its right answers is mostly over 0.1
WESTERN = "cp1252"  # of Excel's plain CSV in much of the world, and so believed on less evidence
FIX = 'Name its encoding with --encoding, or save it again as UTF-8 ("CSV UTF-8") or .xlsx.'


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text in `data`, without its byte-order mark."""
    try:
        return data.decode(encoding or encoding_of(data)).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"The file cannot be decoded: {error}. {FIX}") from error


def encoding_of(data: bytes, name: str = "The file") -> str:
    try:
        data.decode()
        return "utf-8-sig"
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    import chardet  # only here: machines that read nothing but UTF-8 may lack it

    readable = data.decode(errors="ignore")
    stray, accented = len(data) - len(readable.encode()), len(readable.encode()) - len(readable)
    if accented > 3 * stray:
        raise InputError(f"{name} is UTF-8, but for a stray byte in line {line}. Retype that line.")
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data), prefer_superset=True)
    guess = found["encoding"]
    if guess and found["confidence"] >= SURE:
        return guess
    if guess and data.decode(guess, "replace") == data.decode(WESTERN, "replace"):
        return WESTERN
    raise InputError(f"Line {line} of {name} is not UTF-8, and too little shows what it is. {FIX}")
