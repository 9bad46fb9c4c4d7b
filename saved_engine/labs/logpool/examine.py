"""Measure one variant of the model: atomic gaps, the search and random partitions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from saved_engine.labs.logpool import partitions
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.gaps import GapScorer, top_tokens
from saved_engine.labs.logpool.partitions import Floats, Labels, group_weights
from saved_engine.labs.logpool.search import evolve
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.study import HELD_OUT, SEARCH, Measurements
from saved_engine.labs.logpool.texts import Document
from saved_engine.progress import Progress, prefixed

TOP_TOKENS = 6
# Each purpose has its own random stream, so that a longer search leaves the nulls as they were.
SEARCH_STREAM, UNIFORM_STREAM, MATCHED_STREAM = range(3)


def partition_scores(scorer: GapScorer, convention: str, labels: Labels) -> Floats:
    """[partition] the lowest of the groups' mean gaps, for labels [partition, component]."""
    means = scorer.gaps(group_weights(labels, convention)).mean(-1)
    return np.asarray(means.reshape(len(labels), -1).min(-1))


def examine(
    model: Any,
    documents: Sequence[Document],
    settings: LogpoolSettings,
    progress: Progress,
    keep_tokens: bool,
) -> Measurements:
    """`documents` are ordered by corpus, each with its search half first."""
    splitter = Splitter(model)
    corpora = range(documents[-1].corpus + 1)
    scorers = {}
    for corpus, half in np.ndindex(len(corpora), 2):
        progress("Splitting the logits", 2 * corpus + half, 2 * len(corpora))
        texts = [each.ids for each in documents if (each.corpus, each.held_out) == (corpus, half)]
        scorers[corpus, half] = GapScorer(splitter.split(texts))
    masses = np.stack([scorers[c, SEARCH].components.masses.cpu().double() for c in corpora])
    if settings.grouping is None:
        found = []
        for corpus in corpora:
            score = partial(partition_scores, scorers[corpus, SEARCH], settings.convention)
            rng = np.random.default_rng([settings.seed, SEARCH_STREAM, corpus])
            report = prefixed(progress, f"Corpus {corpus + 1}")
            found.append(evolve(score, len(splitter.names), settings, rng, report))
        reference, history = map(np.stack, zip(*found, strict=True))
    else:
        labels = partitions.parse_grouping(settings.grouping, splitter.names)
        reference = np.tile(labels, (len(corpora), 1))
        history = np.empty((len(corpora), 0, 2))
    nulls = np.stack([_draw_nulls(reference[c], masses[c], c, settings) for c in corpora])

    weights = partial(group_weights, convention=settings.convention)
    atoms = np.arange(len(splitter.names))
    for (corpus, half), scorer in scorers.items():
        # Fill the scorer's cache in one batch, so that the components are unembedded once.
        drawn = nulls[corpus] if half == HELD_OUT else nulls[corpus, 0]
        report = prefixed(progress, f"Corpus {corpus + 1}, half {half + 1} of 2")
        scorer.gaps(np.vstack([weights(atoms), weights(reference), weights(drawn)]), report)

    def scores(corpus: int, half: int, null: int) -> Floats:
        return partition_scores(scorers[corpus, half], settings.convention, nulls[corpus, null])

    def gaps_everywhere(labels: Labels) -> Floats:
        return np.hstack([scorer.gaps(weights(labels)) for scorer in scorers.values()])

    split = [(corpus, scorer.components) for (corpus, _), scorer in scorers.items()]
    top_ids, top_probabilities = np.empty(0, np.int32), np.empty(0)
    if keep_tokens:
        tops = [top_tokens(parts, weights(reference[c]), TOP_TOKENS) for c, parts in split]
        top_ids, top_probabilities = map(np.concatenate, zip(*tops, strict=True))
    starts = np.cumsum([0, *(each.positions for each in documents[:-1])])
    return Measurements(
        errors=np.max([parts.errors for _, parts in split], axis=0),
        masses=masses,
        atomic=np.add.reduceat(gaps_everywhere(atoms), starts, axis=1),
        reference=reference,
        history=history,
        reference_gaps=np.stack([gaps_everywhere(labels) for labels in reference]),
        uniform_scores=np.array([[scores(c, half, 0) for half in (0, 1)] for c in corpora]),
        matched_scores=np.array([[scores(c, HELD_OUT, null) for null in (1, 2)] for c in corpora]),
        mismatch=np.stack(list(map(partitions.mass_mismatch, nulls, reference, masses))),
        top_ids=top_ids,
        top_probabilities=top_probabilities,
    )


def _draw_nulls(labels: Labels, masses: Floats, corpus: int, settings: LogpoolSettings) -> Labels:
    """[null, draw, component]. The uniform draws are the same for every corpus and variant."""
    rng = np.random.default_rng([settings.seed, UNIFORM_STREAM])
    uniform = partitions.uniform(rng, len(labels), int(labels.max()) + 1, settings.draws)
    rng = np.random.default_rng([settings.seed, MATCHED_STREAM, corpus])
    by_size = partitions.size_matched(rng, labels, settings.draws)
    by_mass = partitions.residual_matched(rng, labels, masses, settings.draws)
    return np.stack([uniform, by_size, by_mass])
