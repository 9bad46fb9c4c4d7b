"""What limits a run: its bound split into sampling slack, learning, overlap and size."""

import math
from dataclasses import dataclass
from typing import Literal

from saved_engine.contract import Contract, rate_bounds
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.trials import Gain, Trial, TrialKind
from saved_engine.runs.stored_run import StoredRun

Limit = Literal["nothing", "samples", "learning", "overlap", "size", "unknown"]
PARTS = {"samples": "Sampling slack", "learning": "Learning", "overlap": "Overlap", "size": "Size"}
# Boundary samples that a user could plausibly have: so many, or so many times the present ones.
PLAUSIBLE_SAMPLES, PLAUSIBLE_GROWTH = 2_000, 4
TITLES: dict[Limit, str] = {
    "nothing": "Nothing: the contract is met",
    "samples": "Too few samples",
    "learning": "Learning: better masks exist",
    "overlap": "Overlap: the classes need the same units",
    "size": "Size: the network has too little to spare",
    "unknown": "Not known yet",
}


@dataclass(frozen=True)
class Limits:
    limited_by: Limit
    text: str
    parts: dict[str, Gain]  # of the bound, by the keys of PARTS; empty until they are measured

    @property
    def title(self) -> str:
        return TITLES[self.limited_by]

    @property
    def shares(self) -> dict[str, float]:
        """They add up to 1, or are all 0. A part that trials put below zero counts as none."""
        values = {name: max(0.0, self.parts[name].value) if self.parts else 0.0 for name in PARTS}
        return {name: value / (sum(values.values()) or 1) for name, value in values.items()}


def limits(diagnosis: Diagnosis) -> Limits:
    """The first single change that would pass, or nearly. Failing that, the largest part."""
    run = diagnosis.run
    verdict, parts = run.verdict(), _parts(diagnosis)
    if verdict.status == "pass":
        return Limits("nothing", verdict.explanation, parts)
    if not verdict.samples:
        return Limits("samples", verdict.explanation, parts)
    sound = keeps_structure(run)
    if sound and (rows := rows_needed(run)):
        text = (
            f"The disagreement of {verdict.disagreement:.1%} is within the limit, but "
            f"{verdict.samples:,} samples cannot show it. About {rows:,} held-out rows would."
        )
        return Limits("samples", text, parts)
    longer, free = diagnosis.of_kind("longer"), diagnosis.of_kind("overlap")
    if not (parts and longer and free):
        return Limits("unknown", "Trials that relax one thing at a time will show it.", parts)
    if (parts["learning"].clear or not sound) and _could_pass(run, diagnosis.forecast(longer)):
        cause: Limit = "learning"
    elif parts["overlap"].clear and _passes(
        run.contract, diagnosis.forecast(free), max(PLAUSIBLE_SAMPLES, verdict.effective_samples)
    ):
        cause = "overlap"
    else:
        others: tuple[Limit, ...] = ("overlap", "learning")
        changes: list[Limit] = ["size", *(name for name in others if parts[name].clear)]
        cause = max(changes, key=lambda name: parts[name].value)
    return Limits(cause, _in_words(diagnosis, longer, free, parts), parts)


def keeps_structure(run: StoredRun) -> bool:
    return all(clause.status == "pass" for clause in run.verdict().clauses[1:])


def rows_needed(run: StoredRun) -> int | None:
    """The held-out rows with which the present rate would pass, if anyone could have so many."""
    verdict = run.verdict()
    if not (verdict.samples and _could_pass(run, verdict.disagreement)):
        return None
    samples = verdict.effective_samples
    while not _passes(run.contract, verdict.disagreement, samples):
        samples = math.ceil(1.05 * samples)
    rows = 1.05 * samples * verdict.samples / verdict.effective_samples / run.contract.kappa
    return int(float(f"{rows:.2g}"))


def _could_pass(run: StoredRun, rate: float) -> bool:
    return _passes(
        run.contract,
        rate,
        max(PLAUSIBLE_SAMPLES, PLAUSIBLE_GROWTH * run.verdict().effective_samples),
    )


def _passes(contract: Contract, rate: float, samples: float) -> bool:
    count = math.ceil(rate * samples)
    return rate_bounds(count, samples, contract.delta, contract.bound)[1] <= contract.epsilon


def _parts(diagnosis: Diagnosis) -> dict[str, Gain]:
    """Each relaxation is measured against the one before it, on the same inputs."""
    kinds: tuple[TrialKind, ...] = ("run", "longer", "overlap", "whole")
    own, longer, free, whole = map(diagnosis.of_kind, kinds)
    if not (own and longer and free and whole):
        return {}

    def scaled(before: Trial, after: Trial) -> Gain:
        gain = after.gain_over(before)
        return Gain(diagnosis.scale * gain.value, diagnosis.scale * gain.error)

    verdict = diagnosis.run.verdict()
    return {
        "samples": Gain(verdict.bound - verdict.disagreement, 0.0),
        "learning": scaled(own, longer),
        "overlap": scaled(longer, free),
        "size": scaled(free, whole),
    }


def _in_words(diagnosis: Diagnosis, longer: Trial, free: Trial, parts: dict[str, Gain]) -> str:
    verdict, allowed = diagnosis.run.verdict(), diagnosis.run.contract.epsilon - diagnosis.slack

    def effect(name: str, trial: Trial) -> str:
        clear = abs(parts[name].value) > parts[name].error
        return (
            f"would give about {diagnosis.forecast(trial):.0%}"
            if clear
            else "makes no clear difference"
        )

    needs = (
        f"a pass needs about {allowed:.0%}"
        if allowed > 0
        else "the samples are too few for any pass"
    )
    start = f"The disagreement is {verdict.disagreement:.1%}, and {needs}."
    if not keeps_structure(diagnosis.run):
        start += " These masks are over the limit on size or overlap; the trials keep both."
    return (
        f"{start} More learning {effect('learning', longer)}. "
        f"Lifting the overlap limit as well {effect('overlap', free)}."
    )
