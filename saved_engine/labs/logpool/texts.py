"""Corpora of documents, and their division into a search half and a held-out half."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from saved_engine.data.text_files import decode
from saved_engine.errors import InputError
from saved_engine.paths import ASSETS

PART_OF_A_CHARACTER = "(part)"  # a token of bytes that make no character alone
UNITS = ("line", "paragraph")


@dataclass(frozen=True)
class Corpus:
    """Texts of one kind. The model reads each text on its own."""

    name: str
    texts: tuple[str, ...]


class Document(NamedTuple):
    """One tokenised text. Every position but the first is scored."""

    corpus: int
    ids: tuple[int, ...]
    tokens: tuple[str, ...]
    held_out: bool = False

    @property
    def positions(self) -> int:
        return len(self.ids) - 1


def parse_corpus(name: str, content: str, unit: str = "line") -> Corpus:
    """One text per line or per blank-line-separated paragraph.

    Trailing space is dropped, since editors add and remove it unasked; indentation is kept.
    """
    lines = [line.rstrip() for line in re.split(r"\r\n|\r|\n", content)]
    pieces = lines if unit == "line" else re.split(r"\n{2,}", "\n".join(lines).strip("\n"))
    texts = tuple(piece for piece in pieces if piece)
    if not texts:
        raise InputError(f"{name} is empty. Give at least one text, one per {unit}.")
    return Corpus(name, texts)


def read_corpus(path: Path, unit: str = "line") -> Corpus:
    """The corpus in a text file, named after the file."""
    return Corpus(path.stem, parse_corpus(str(path), decode(path.read_bytes()), unit).texts)


def shipped_corpora() -> list[Corpus]:
    return [read_corpus(ASSETS / "texts" / f"{name}.txt") for name in ("prose", "code")]


def hold_out_half(documents: Sequence[Document], name: str, seed: int) -> list[Document]:
    """A random half of the documents for the search, then the rest, marked as held out.

    Positions of one text are correlated, so a text never feeds both halves; nor does a text that
    was given twice, which is kept once.
    """
    distinct = list(dict.fromkeys(documents))
    if len(distinct) < 2:
        raise InputError(
            f"{name} has only one distinct text, and half of the texts are held out. "
            "Give at least 2; intervals need about 20."
        )
    held_out = np.random.default_rng(seed).permutation(len(distinct)) < len(distinct) // 2
    marked = [d._replace(held_out=bool(held)) for d, held in zip(distinct, held_out, strict=True)]
    return sorted(marked, key=lambda document: document.held_out)


def visible(token: str) -> str:
    """A token with its white space spelled out, since most tokens differ by a leading space."""
    return (token or PART_OF_A_CHARACTER).translate(str.maketrans(" \n\r\t", "·↵↵→"))
