"""Score one given grouping on all of a corpus, in memory that does not grow with the corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from saved_engine.devices import exact_float32, pick_device
from saved_engine.labs.logpool import models
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.gaps import GapScorer
from saved_engine.labs.logpool.intervals import Estimate, estimate
from saved_engine.labs.logpool.partitions import (
    Floats,
    Labels,
    group_weights,
    mass_shares,
    parse_grouping,
)
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Corpus, Document
from saved_engine.progress import Progress, silent

BATCH_POSITIONS = 256


@dataclass(frozen=True, eq=False)
class Scored:
    """One grouping on one model."""

    estimate: Estimate
    sizes: list[int]  # [group] components
    mass_shares: Floats  # [group]
    errors: Floats  # [2] exactness of the residual stream and of the logits
    positions: int


def score_grouping(
    model: str,
    corpus: Corpus,
    grouping: str,
    *,
    convention: str = "unit",
    max_tokens: int | None = None,
    scrambles: int = 0,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = silent,
) -> list[Scored]:
    """The trained model's result, followed by that of each scrambled control."""
    settings = LogpoolSettings(convention=convention, max_tokens=max_tokens, seed=seed)
    place, source = pick_device(device), models.open_model(model)
    labels = parse_grouping(grouping, source.components)
    documents = source.tokenise(corpus, 0, max_tokens)
    longest = max(document.positions for document in documents)
    models.require_memory(
        source.config, positions=BATCH_POSITIONS + longest, longest=longest, device=place
    )
    return [
        score_documents(source.load(place, scramble, seed), documents, labels, settings, progress)
        for scramble in range(scrambles + 1)
    ]


def score_documents(
    model: Any,
    documents: Sequence[Document],
    labels: Labels,
    settings: LogpoolSettings,
    progress: Progress = silent,
) -> Scored:
    """Split and score a few texts at a time, keeping only their gaps."""
    splitter, weights = Splitter(model), group_weights(labels, settings.convention)
    sizes = np.array([document.positions for document in documents])
    gaps, errors, masses, done = [], np.zeros(2), np.zeros(len(labels)), 0
    with exact_float32():
        for batch in _batches(documents):
            components = splitter.split([document.ids for document in batch])
            gaps.append(GapScorer(components).gaps(weights))
            errors = np.maximum(errors, (components.residual_error, components.logit_error))
            masses += len(components.vectors) * components.masses.cpu().numpy()
            done += len(batch)
            progress("Scoring texts", done, len(documents))
    sums = np.add.reduceat(np.hstack(gaps), np.cumsum(sizes) - sizes, axis=1)
    result = estimate(sums, sizes, settings.seed)
    members = np.bincount(labels).tolist()
    return Scored(result, members, mass_shares(labels, masses), errors, int(sizes.sum()))


def _batches(documents: Sequence[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    for document in documents:
        batch.append(document)
        if sum(each.positions for each in batch) >= BATCH_POSITIONS:
            yield batch
            batch = []
    if batch:
        yield batch
