"""64-bit hashes of content alone.

A key is the same wherever an input sits, whatever its label and whichever format carried it, so
duplicates can be found and kept on one side of a split. Stored runs depend on these definitions.
"""

import hashlib
import re
import unicodedata

import numpy as np

from saved_engine.data.images import as_bytes

LEAST_LEVELS = 8
_ACCENT = re.compile(r"[\u0300-\u036f]")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


def text_key(text: str) -> int:
    """Ignores the kind and amount of white space, and how accents are composed."""
    return _hash(b"text", unicodedata.normalize("NFC", " ".join(text.split())).encode())


def plain_words(text: str) -> list[str]:
    """Without case, accents or punctuation. In scripts that have no spaces, a sign is a word."""
    return _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))) or [text]


def image_key(pixels: np.ndarray) -> int:
    """Of [channel, height, width], in 8 bits unless they would leave too little of it.

    A grey picture saved as RGB is the same picture.
    """
    pixels = as_bytes(pixels) if as_bytes(pixels.max(initial=0)) >= LEAST_LEVELS else pixels
    if (pixels[1:] == pixels[:1]).all():
        pixels = pixels[:1]
    return _hash(f"image {pixels.shape}".encode(), pixels.tobytes())


def vector_key(vector: np.ndarray) -> int:
    """Of float32 values. Adding zero turns -0.0 into 0.0."""
    return _hash(b"vector", (vector + 0).astype("<f4").tobytes())


def _hash(kind: bytes, content: bytes) -> int:
    hashed = hashlib.sha256(kind)
    hashed.update(content)
    return int.from_bytes(hashed.digest()[:8], "little")
