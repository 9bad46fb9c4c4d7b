"""Tokenising a model's texts, which may be pairs of sentences."""

import re
from collections.abc import Sequence

import numpy as np
from tokenizers import Encoding, Tokenizer

from saved_engine.data.columns import PAIR_MARK
from saved_engine.data.kinds.text import PADDING
from saved_engine.errors import InputError

PAIRS = "pairs"  # the key of a network's config that says that it reads two sentences
_BETWEEN = re.compile(rf"\s*{re.escape(PAIR_MARK)}\s*")


def are_pairs(texts: Sequence[str]) -> bool:
    return all(PAIR_MARK in text for text in texts)


def sentences_of(text: str) -> tuple[str, str]:
    if PAIR_MARK not in text:
        raise InputError(
            f"This model reads two sentences, and “{text[:60]}” is one. Write {PAIR_MARK} between "
            "them, or name both columns: --text-column FIRST,SECOND."
        )
    first, second = _BETWEEN.split(text, 1)
    return first, second


def tokenise(tokenizer: Tokenizer, texts: Sequence[str], pairs: bool) -> list[Encoding]:
    return tokenizer.encode_batch_fast([sentences_of(text) for text in texts] if pairs else texts)


def token_ids(tokenizer: Tokenizer, texts: list[str], pairs: bool) -> np.ndarray:
    encodings = tokenise(tokenizer, texts, pairs)
    ids = np.full((len(texts), max(map(len, encodings))), PADDING, dtype=np.int32)
    for row, encoding in zip(ids, encodings, strict=True):
        row[: len(encoding)] = encoding.ids
    return ids


def with_places(
    tokenizer: Tokenizer, text: str, pairs: bool
) -> tuple[Encoding, list[tuple[int, int] | None]]:
    """The tokens, and where in `text` each one's word is; None for a special token."""
    parts = sentences_of(text) if pairs else (text,)
    encoding, starts = tokenizer.encode(*parts), (0, len(text) - len(parts[-1]))
    places: list[tuple[int, int] | None] = []
    for word, part in zip(encoding.word_ids, encoding.sequence_ids, strict=True):
        span = None if word is None else encoding.word_to_chars(word, part or 0)
        shift = starts[part or 0]
        places.append(span and (span[0] + shift, span[1] + shift))
    return encoding, places
