"""What a stored study says: pure functions of its arrays, quick enough for every page view."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from saved_engine.labs.logpool.findings import HELD_OUT, SEARCH
from saved_engine.labs.logpool.intervals import Estimate, estimate, feasible, p_value, wilson
from saved_engine.labs.logpool.partitions import NULLS, Floats, mass_shares
from saved_engine.labs.logpool.stored import LogpoolStudy


def reference_estimate(
    study: LogpoolStudy,
    subject: str,
    source: int,
    *,
    half: int = HELD_OUT,
    target: int | None = None,
) -> Estimate:
    """The frozen reference partition of `source`, on one half of `target` (by default itself)."""
    sums = np.add.reduceat(study.subjects[subject].reference_gaps[source], study.starts, axis=1)
    chosen = study.half(source if target is None else target, half)
    return estimate(sums[:, chosen], study.sizes[chosen], study.settings.seed)


def atomic_estimate(
    study: LogpoolStudy, subject: str, corpus: int, halves: tuple[int, ...] = (SEARCH, HELD_OUT)
) -> Estimate:
    """Every component as its own group. Nothing was selected here, so both halves may count."""
    chosen = np.concatenate([study.half(corpus, half) for half in halves])
    sums = study.subjects[subject].atomic[:, chosen]
    return estimate(sums, study.sizes[chosen], study.settings.seed)


@dataclass(frozen=True, eq=False)
class Group:
    members: tuple[str, ...]
    mass_share: float


def groups(study: LogpoolStudy, subject: str, source: int) -> list[Group]:
    """Who is in each reference group. A group with next to no mass passes for free."""
    findings = study.subjects[subject]
    labels, names = findings.reference[source], np.array(study.components)
    shares = mass_shares(labels, findings.masses[source])
    return [
        Group(tuple(names[labels == group].tolist()), float(share))
        for group, share in enumerate(shares)
    ]


@dataclass(frozen=True, eq=False)
class Null:
    """Random partitions of one kind, on held-out text."""

    name: str
    scores: Floats  # [draw]
    p: float  # of the reference partition against these
    mismatch: float  # mean distance of their mass shares from the reference's

    @property
    def feasible(self) -> int:
        return int(feasible(self.scores).sum())

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.feasible, len(self.scores))


def nulls(study: LogpoolStudy, subject: str, corpus: int) -> list[Null]:
    findings = study.subjects[subject]
    reference = reference_estimate(study, subject, corpus).score
    drawn = (findings.uniform_scores[corpus, HELD_OUT], *findings.matched_scores[corpus])
    return [
        Null(name, scores, p_value(reference, scores), float(mismatch.mean()))
        for name, scores, mismatch in zip(NULLS, drawn, findings.mismatch[corpus], strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Transfer:
    """From the search half of one corpus to the held-out half of another, or of itself."""

    reference: Estimate
    spearman: float | None  # of the atomic gaps; None if either side is constant
    kept_verdict: float  # share of the same uniform partitions


def transfer(study: LogpoolStudy, subject: str, source: int, target: int) -> Transfer:
    uniform = feasible(study.subjects[subject].uniform_scores)
    before = atomic_estimate(study, subject, source, (SEARCH,)).gaps
    after = atomic_estimate(study, subject, target, (HELD_OUT,)).gaps
    rho = pd.DataFrame({0: before, 1: after}).corr(method="spearman").to_numpy()[0, 1]
    return Transfer(
        reference=reference_estimate(study, subject, source, target=target),
        spearman=None if np.isnan(rho) else float(rho),
        kept_verdict=float(np.mean(uniform[source, SEARCH] == uniform[target, HELD_OUT])),
    )


@dataclass(frozen=True, eq=False)
class Prediction:
    """The likeliest next tokens at one position, for one group or for the full model."""

    name: str
    tokens: tuple[str, ...]
    probabilities: NDArray[Any]
    gap: float | None  # None for the full model


def predictions(study: LogpoolStudy, document: int, position: int) -> list[Prediction]:
    """The full model, then each group, after reading token `position` (from 1) of a text."""
    trained, index = study.trained, study.starts[document] + position - 1
    gaps = trained.reference_gaps[study.documents[document].corpus, :, index].tolist()
    readers = [(-1, "Full model", None), *((g, f"Group {g}", gap) for g, gap in enumerate(gaps))]
    return [
        Prediction(
            name,
            tuple(study.vocabulary[token] for token in trained.top_ids[index, row].tolist()),
            trained.top_probabilities[index, row],
            gap,
        )
        for row, name, gap in readers
    ]


def position_gaps(study: LogpoolStudy, subject: str, document: int) -> NDArray[Any]:
    """[group, position] along one text, for the reference partition of its corpus."""
    start, text = study.starts[document], study.documents[document]
    return study.subjects[subject].reference_gaps[text.corpus, :, start : start + text.positions]
