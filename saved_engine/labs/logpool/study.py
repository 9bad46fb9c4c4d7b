"""A finished study, read back from the store without torch."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from saved_engine.errors import InputError
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Document
from saved_engine.storage.arrays import read_arrays
from saved_engine.storage.folders import Entry
from saved_engine.storage.names import told_apart
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import Store

KIND = "logpool"
TEXTS_FILE = "texts.json"
SEARCH, HELD_OUT = 0, 1  # along a `half` axis


class StudyRecord(Record, frozen=True):
    model: str
    family: str
    weights_sha256: str
    corpora: tuple[str, ...]
    settings: LogpoolSettings
    device: str
    versions: dict[str, str]


class StudyTexts(Record, frozen=True):
    components: tuple[str, ...]
    documents: tuple[Document, ...]
    vocabulary: dict[int, str]  # only the tokens that `top_ids` mentions


class Measurements(NamedTuple):
    """The arrays of one variant of the model: the trained one, or a scrambled control.

    Each corpus has a reference partition: the search's best on it, or the user's. A `source` is the
    corpus whose reference is meant. Positions run through the study's documents in order.
    """

    errors: np.ndarray  # [2] exactness of the residual stream and of the logits
    masses: np.ndarray  # [corpus, component] on the search half
    atomic: np.ndarray  # [component, document] gaps summed over the document's positions
    reference: np.ndarray  # [source, component] labels
    history: np.ndarray  # [source, generation, 2] best and median score; empty without a search
    reference_gaps: np.ndarray  # [source, group, position]
    uniform_scores: np.ndarray  # [corpus, half, draw] the same partitions everywhere
    matched_scores: np.ndarray  # [source, 2, draw] size- and residual-matched, held out
    mismatch: np.ndarray  # [source, 3, draw] of each null's masses to the reference's
    top_ids: np.ndarray  # [position, group + 1, rank]; empty for a scrambled model
    top_probabilities: np.ndarray


def variant_files(scrambles: int) -> dict[str, str]:
    """The file of each variant's measurements, the trained model's first."""
    names = ["trained", *(f"scrambled {index + 1}" for index in range(scrambles))]
    return {name: f"{name.replace(' ', '-')}.safetensors" for name in names}


@dataclass(frozen=True, eq=False)
class Study:
    id: str
    record: StudyRecord
    texts: StudyTexts
    variants: dict[str, Measurements]

    @classmethod
    def read(cls, entry: Entry) -> "Study":
        record = entry.record(StudyRecord)
        files = variant_files(record.settings.scrambles)
        variants = {name: Measurements(**read_arrays(entry.file(files[name]))) for name in files}
        texts = msgspec.json.decode(entry.file(TEXTS_FILE).read_bytes(), type=StudyTexts)
        return cls(entry.id, record, texts, variants)

    @property
    def sizes(self) -> np.ndarray:
        """[document] scored positions."""
        return np.array([document.positions for document in self.texts.documents])

    def positions(self, document: int) -> slice:
        return slice(self.sizes[:document].sum(), self.sizes[: document + 1].sum())

    def half(self, corpus: int, half: int) -> list[int]:
        """Indices of the documents in one half of a corpus."""
        documents = enumerate(self.texts.documents)
        return [index for index, d in documents if (d.corpus, d.held_out) == (corpus, half)]


def open_study(store: Store, name: str) -> Study:
    """The study with this id, or the shipped `example:NAME`."""
    if name.startswith("example:"):
        return Study.read(store.example(KIND, name.removeprefix("example:")))
    if entry := store.find(KIND, name):
        return Study.read(entry)
    raise InputError(f"There is no study {name!r} in this store. `saved logpool list` shows them.")


def catalogue(store: Store) -> dict[str, str]:
    """Id → a line that tells the stored studies apart, with the shipped ones first."""
    records = {entry: entry.record(StudyRecord) for entry in store.entries(KIND)}
    entries = sorted(records, key=lambda e: (not store.is_shipped(e), records[e].model.lower()))
    titles, facts = [], []
    for entry in entries:
        record, settings = records[entry], records[entry].settings
        partition = "own grouping" if settings.grouping else f"search, {settings.groups} groups"
        corpora = ", ".join(record.corpora)
        titles.append(f"{record.model} · {corpora} · {partition} · {settings.convention}")
        texts = msgspec.json.decode((entry.path / TEXTS_FILE).read_bytes(), type=StudyTexts)
        opening = textwrap.shorten("".join(texts.documents[0].tokens), 30, placeholder="…")
        own = [f"{name.replace('_', ' ')} {value}" for name, value in to_json(settings).items()]
        facts.append([*own, f"{len(texts.documents)} texts", f"“{opening}”", entry.id[:6]])
    return dict(zip((entry.id for entry in entries), told_apart(titles, facts), strict=True))
