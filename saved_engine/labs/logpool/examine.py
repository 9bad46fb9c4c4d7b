"""All three resolutions on one model: atomic gaps, random partitions and the search."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from saved_engine.labs.logpool import partitions
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.findings import HELD_OUT, SEARCH, Findings
from saved_engine.labs.logpool.gaps import GapScorer, TopTokens, top_tokens
from saved_engine.labs.logpool.partitions import Floats, Labels, group_weights
from saved_engine.labs.logpool.search import evolve
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Document
from saved_engine.progress import Progress, silent

TOP_TOKENS = 6
# Each purpose has its own random stream, so that a longer search leaves the nulls as they were.
SEARCH_STREAM, UNIFORM_STREAM, MATCHED_STREAM = range(3)


def partition_scores(scorer: GapScorer, convention: str, labels: Labels) -> Floats:
    """[partition] the lowest of the groups' mean gaps, for labels [partition, component]."""
    means = scorer.gaps(group_weights(labels, convention)).mean(-1)
    return np.asarray(means.reshape(len(labels), -1).min(-1))


class Examination:
    """One model on documents ordered by corpus, each corpus with its search half first."""

    def __init__(
        self,
        model: Any,
        documents: Sequence[Document],
        corpora: Sequence[str],
        settings: LogpoolSettings,
        progress: Progress = silent,
    ) -> None:
        self.documents, self.corpora = documents, corpora
        self.settings, self.progress = settings, progress
        splitter = Splitter(model)
        self.names = splitter.names
        self.scorers: dict[tuple[int, int], GapScorer] = {}
        for corpus, half in np.ndindex(len(corpora), 2):
            progress("Splitting the logits", len(self.scorers), 2 * len(corpora))
            texts = [
                each.ids for each in documents if (each.corpus, each.held_out) == (corpus, half)
            ]
            self.scorers[corpus, half] = GapScorer(splitter.split(texts))
        self.masses = np.stack(
            [
                self.scorers[corpus, SEARCH].components.masses.cpu().double().numpy()
                for corpus in range(len(corpora))
            ]
        )

    def findings(self, *, with_tokens: bool) -> Findings:
        sources = range(len(self.corpora))
        references, histories = zip(*map(self._reference, sources), strict=True)
        reference = np.stack(references)
        nulls = np.stack([self._nulls(source, reference[source]) for source in sources])
        self._score_in_bulk(reference, nulls)
        scores = partial(self._scores, nulls)
        top = self._top_tokens(reference) if with_tokens else None
        split = [scorer.components for scorer in self.scorers.values()]
        starts = np.cumsum([0, *(each.positions for each in self.documents[:-1])])
        atomic = self._everywhere(np.arange(len(self.names)))
        return Findings(
            errors=np.max([(each.residual_error, each.logit_error) for each in split], axis=0),
            masses=self.masses,
            atomic=np.add.reduceat(atomic, starts, axis=1),
            reference=reference,
            history=np.stack(histories),
            reference_gaps=np.stack([self._everywhere(labels) for labels in reference]),
            uniform_scores=np.array([[scores(s, half, 0) for half in (0, 1)] for s in sources]),
            matched_scores=np.array([[scores(s, HELD_OUT, n) for n in (1, 2)] for s in sources]),
            mismatch=np.stack(list(map(partitions.mass_mismatch, nulls, reference, self.masses))),
            top_ids=top.ids if top else np.empty(0, np.int32),
            top_probabilities=top.probabilities if top else np.empty(0),
        )

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, *stream])

    def _reference(self, source: int) -> tuple[Labels, Floats]:
        """The corpus's reference partition, with the best and median score by generation."""
        settings = self.settings
        if settings.grouping is not None:
            return partitions.parse_grouping(settings.grouping, self.names), np.empty((0, 2))
        score = partial(partition_scores, self.scorers[source, SEARCH], settings.convention)
        stage, history = f"Searching on {self.corpora[source]}", []
        self.progress(stage, 0, settings.generations + 1)
        for found in evolve(score, len(self.names), settings, self._rng(SEARCH_STREAM, source)):
            history.append((found.best, found.median))
            self.progress(
                stage, len(history), settings.generations + 1, best=found.best, median=found.median
            )
        return found.labels, np.array(history)

    def _nulls(self, source: int, reference: Labels) -> Labels:
        """[null, draw, component]. The uniform draws are the same for every corpus and model."""
        draws, groups = self.settings.draws, int(reference.max()) + 1
        rng = self._rng(MATCHED_STREAM, source)
        return np.stack(
            [
                partitions.uniform(self._rng(UNIFORM_STREAM), len(reference), groups, draws),
                partitions.size_matched(rng, reference, draws),
                partitions.residual_matched(rng, reference, self.masses[source], draws),
            ]
        )

    def _score_in_bulk(self, reference: Labels, nulls: Labels) -> None:
        """Fill each scorer's cache in one batch, so that the components are unembedded once."""
        for (corpus, half), scorer in self.scorers.items():
            drawn = nulls[corpus] if half == HELD_OUT else nulls[corpus, 0]
            wanted = (np.arange(len(self.names)), reference, drawn)
            weights = np.vstack([group_weights(each, self.settings.convention) for each in wanted])
            stage = f"Random partitions on {self.corpora[corpus]}, half {half + 1} of 2"
            scorer.gaps(weights, partial(_rename_stage, self.progress, stage))

    def _scores(self, nulls: Labels, corpus: int, half: int, null: int) -> Floats:
        scorer = self.scorers[corpus, half]
        return partition_scores(scorer, self.settings.convention, nulls[corpus, null])

    def _everywhere(self, labels: Labels) -> Floats:
        """[group, position] one partition's gaps on all the documents."""
        weights = group_weights(labels, self.settings.convention)
        return np.hstack([scorer.gaps(weights) for scorer in self.scorers.values()])

    def _top_tokens(self, reference: Labels) -> TopTokens:
        """Each position is read with the reference partition of its own corpus."""
        found = [
            top_tokens(
                scorer.components,
                group_weights(reference[corpus], self.settings.convention),
                TOP_TOKENS,
            )
            for (corpus, _), scorer in self.scorers.items()
        ]
        return TopTokens(
            np.concatenate([each.ids for each in found]),
            np.concatenate([each.probabilities for each in found]),
        )


def _rename_stage(progress: Progress, stage: str, _: str, done: int, total: int) -> None:
    progress(stage, done, total)
