"""Score one given grouping on all of a corpus, in memory that does not grow with the corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from saved_engine.devices import exact_float32, pick_device
from saved_engine.labs.logpool import models
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.gaps import GapScorer
from saved_engine.labs.logpool.intervals import Estimate, estimate
from saved_engine.labs.logpool.partitions import Labels, group_weights, mass_shares, parse_grouping
from saved_engine.labs.logpool.report import score_text, with_interval
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Corpus, Document
from saved_engine.progress import Progress, silent

BATCH_POSITIONS = 256


@dataclass(frozen=True)
class Scored(Estimate):
    """One grouping on one variant of the model."""

    sizes: list[int]  # [group] components
    mass_shares: list[float]  # [group]
    positions: int
    exactness: dict[str, float]

    def text(self) -> str:
        lines = [f"{self.verdict}, score {score_text(self)} nats"]
        lines += [
            f"  group {group}: gap {with_interval(gap, self.gap_intervals[group])}, "
            f"size {self.sizes[group]}, {self.mass_shares[group]:.0%} of the mass"
            for group, gap in enumerate(self.gaps)
        ]
        return "\n".join(lines)


def score_grouping(
    model: str,
    corpus: Corpus,
    settings: LogpoolSettings,
    scrambles: int,
    device: str | None,
    progress: Progress,
) -> list[Scored]:
    """The trained model's result, followed by that of each scrambled control."""
    place, source = pick_device(device), models.ModelSource(model)
    labels = parse_grouping(settings.grouping or "", source.components)
    documents = source.tokenise(corpus, 0, settings.max_tokens)
    longest = max(document.positions for document in documents)
    models.require_memory(source.config, BATCH_POSITIONS + longest, longest, place)
    load = partial(source.load, place, seed=settings.seed)
    variants = range(scrambles + 1)
    return [score_documents(load(n), documents, labels, settings, progress) for n in variants]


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
    errors, masses = np.zeros(2), np.zeros(len(labels))
    gaps, start = [], 0
    for end in range(1, len(documents) + 1):
        if sizes[start:end].sum() >= BATCH_POSITIONS or end == len(documents):
            with exact_float32():
                components = splitter.split([document.ids for document in documents[start:end]])
                gaps.append(GapScorer(components).gaps(weights))
            errors = np.maximum(errors, components.errors)
            masses += len(components.vectors) * components.masses.cpu().numpy()
            start = end
            progress("Scoring texts", end, len(documents))
    sums = np.add.reduceat(np.hstack(gaps), np.cumsum(sizes) - sizes, axis=1)
    return Scored(
        **vars(estimate(sums, sizes, settings.seed)),
        sizes=np.bincount(labels).tolist(),
        mass_shares=mass_shares(labels, masses).tolist(),
        positions=int(sizes.sum()),
        exactness={"residual": float(errors[0]), "logits": float(errors[1])},
    )
