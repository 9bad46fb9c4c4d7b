"""What a stored study says. `--json` prints these results, and tables and figures read them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from saved_engine.labs.logpool.intervals import Estimate, estimate, feasible, p_value, wilson
from saved_engine.labs.logpool.partitions import NULLS, mass_shares
from saved_engine.labs.logpool.study import HELD_OUT, SEARCH, Measurements, Study


@dataclass(frozen=True)
class Group:
    members: list[str]
    mass_share: float


@dataclass(frozen=True)
class Atomic(Estimate):
    """Every component as its own group. Nothing was selected here, so both halves count."""

    share_gaining: float


@dataclass(frozen=True)
class Null:
    """Random partitions of one kind, on held-out text."""

    feasible: int
    interval: tuple[float, float]  # of the feasible share
    p: float  # of the reference partition against these
    mass_mismatch: float  # mean distance of their mass shares from the reference's
    scores: list[float]


@dataclass(frozen=True)
class Transfer(Estimate):
    """From the search half of one corpus to the held-out half of another, or of itself."""

    atomic_spearman: float | None  # None if either side is constant
    kept_verdict: float  # share of the uniform partitions


@dataclass(frozen=True)
class Result:
    """One variant of the model on one corpus, with that corpus's reference partition."""

    labels: list[int]
    groups: list[Group]
    held_out: Estimate
    search: Estimate
    best_by_generation: list[float]
    atomic: Atomic
    nulls: dict[str, Null]
    transfer: dict[str, Transfer]  # by the corpus that it is tried on


def summarise(study: Study) -> dict[str, dict[str, Result]]:
    """By variant, and then by corpus."""
    corpora = study.record.corpora
    return {
        variant: {name: _result(study, arrays, corpus) for corpus, name in enumerate(corpora)}
        for variant, arrays in study.variants.items()
    }


def _result(study: Study, arrays: Measurements, corpus: int) -> Result:
    sizes = study.sizes
    search, held_out = study.half(corpus, SEARCH), study.half(corpus, HELD_OUT)
    sums = np.add.reduceat(arrays.reference_gaps[corpus], np.cumsum(sizes) - sizes, axis=1)

    def on(documents: list[int], sums: np.ndarray = sums) -> Estimate:
        return estimate(sums[:, documents], sizes[documents], study.record.settings.seed)

    transfer, passing = {}, feasible(arrays.uniform_scores)
    for target, name in enumerate(study.record.corpora):
        unseen = study.half(target, HELD_OUT)
        totals = [arrays.atomic[:, half].sum(1, dtype=np.float64) for half in (search, unseen)]
        rho = pd.DataFrame(totals).T.corr(method="spearman").to_numpy()[0, 1]
        transfer[name] = Transfer(
            **vars(on(unseen)),
            atomic_spearman=None if np.isnan(rho) else float(rho),
            kept_verdict=float(np.mean(passing[corpus, SEARCH] == passing[target, HELD_OUT])),
        )

    nulls, reference = {}, on(held_out)
    drawn = (arrays.uniform_scores[corpus, HELD_OUT], *arrays.matched_scores[corpus])
    for name, scores, mismatch in zip(NULLS, drawn, arrays.mismatch[corpus], strict=True):
        count, p = int(feasible(scores).sum()), p_value(reference.score, scores)
        interval = wilson(count, len(scores))
        nulls[name] = Null(count, interval, p, float(mismatch.mean()), scores.tolist())

    labels, names = arrays.reference[corpus], np.array(study.texts.components)
    shares = mass_shares(labels, arrays.masses[corpus]).tolist()
    atomic = on(search + held_out, arrays.atomic)
    return Result(
        labels=labels.tolist(),
        groups=[Group(names[labels == g].tolist(), share) for g, share in enumerate(shares)],
        held_out=reference,
        search=on(search),
        best_by_generation=arrays.history[corpus, :, 0].tolist(),
        atomic=Atomic(**vars(atomic), share_gaining=float(feasible(np.array(atomic.gaps)).mean())),
        nulls=nulls,
        transfer=transfer,
    )
