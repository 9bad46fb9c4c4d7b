"""A finished study, read back from the store without torch."""

import json
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saved_engine.errors import InputError
from saved_engine.labs.logpool.findings import Findings
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Document
from saved_engine.storage.folders import Entry
from saved_engine.storage.names import told_apart
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import Store

KIND = "logpool"
TEXTS_FILE = "texts.json"


class LogpoolRecord(Record, frozen=True):
    model: str
    family: str
    weights_sha256: str
    corpora: tuple[str, ...]
    settings: LogpoolSettings
    device: str
    versions: dict[str, str]


def findings_file(scramble: int) -> str:
    """Scramble 0 is the trained model."""
    return f"scrambled-{scramble}.safetensors" if scramble else "trained.safetensors"


@dataclass(frozen=True, eq=False)
class LogpoolStudy:
    """The same examination of a trained model and of its scrambled controls."""

    id: str
    model: str
    family: str
    settings: LogpoolSettings
    corpora: tuple[str, ...]
    components: tuple[str, ...]
    documents: tuple[Document, ...]
    vocabulary: dict[int, str]  # only the tokens that `top_ids` mentions
    subjects: dict[str, Findings]  # "trained" first, then "scrambled 1", …

    @classmethod
    def read(cls, entry: Entry) -> "LogpoolStudy":
        about, texts = entry.record(LogpoolRecord), json.loads(entry.file(TEXTS_FILE).read_bytes())
        settings = about.settings
        names = ["trained", *(f"scrambled {index + 1}" for index in range(settings.scrambles))]
        return cls(
            id=entry.id,
            model=about.model,
            family=about.family,
            settings=settings,
            corpora=about.corpora,
            components=tuple(texts["components"]),
            documents=tuple(
                Document(corpus, tuple(ids), tuple(tokens), held_out)
                for corpus, ids, tokens, held_out in texts["documents"]
            ),
            vocabulary={int(token): text for token, text in texts["vocabulary"].items()},
            subjects={
                name: Findings.load(entry.file(findings_file(index)))
                for index, name in enumerate(names)
            },
        )

    @property
    def trained(self) -> Findings:
        return self.subjects["trained"]

    @property
    def searched(self) -> bool:
        """Whether the reference partitions come from the search rather than from the user."""
        return self.settings.grouping is None

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """[document] scored positions."""
        return np.array([document.positions for document in self.documents])

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """[document] index of its first scored position."""
        return np.cumsum(self.sizes) - self.sizes

    def half(self, corpus: int, half: int) -> NDArray[Any]:
        """Indices of the documents in one half of a corpus."""
        return np.flatnonzero([(d.corpus, d.held_out) == (corpus, half) for d in self.documents])


def open_study(store: Store, name: str) -> LogpoolStudy:
    """The study with this id, or the shipped `example:NAME`."""
    if name.startswith("example:"):
        return LogpoolStudy.read(store.example(KIND, name.removeprefix("example:")))
    if entry := store.find(KIND, name):
        return LogpoolStudy.read(entry)
    raise InputError(f"There is no study {name!r} in this store. `saved logpool list` shows them.")


def catalogue(store: Store) -> dict[str, str]:
    """Id → a line that tells the stored studies apart, with the shipped ones first."""
    entries = sorted(
        store.entries(KIND),
        key=lambda each: (not store.is_shipped(each), each.record(LogpoolRecord).model.lower()),
    )
    names = told_apart(list(map(_describe, entries)), list(map(_facts, entries)))
    return dict(zip((entry.id for entry in entries), names, strict=True))


def _facts(entry: Entry) -> list[str]:
    settings = to_json(entry.record(LogpoolRecord).settings)
    texts = json.loads((entry.path / TEXTS_FILE).read_bytes())["documents"]
    opening = textwrap.shorten("".join(texts[0][2]), 30, placeholder="…")
    own = (f"{name.replace('_', ' ')} {value}" for name, value in settings.items())
    return [*own, f"{len(texts)} texts", f"“{opening}”", entry.id[:6]]


def _describe(entry: Entry) -> str:
    about = entry.record(LogpoolRecord)
    settings = about.settings
    partition = f"search, {settings.groups} groups" if settings.grouping is None else "own grouping"
    corpora = ", ".join(about.corpora)
    return f"{about.model} · {corpora} · {partition} · {settings.convention}"
