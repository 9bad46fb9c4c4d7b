"""What limits a run: its bound split into sampling slack, learning, overlap and size."""

from dataclasses import dataclass
from typing import Literal

from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.trials import Gain, Trial, TrialKind
from saved_engine.runs.run import StoredRun
from saved_engine.verdict import Verdict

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
    if not verdict.samples or (
        verdict.status == "inconclusive" and verdict.bound <= run.contract.epsilon
    ):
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
    if (parts["learning"].clear or not sound) and _could_pass(verdict, diagnosis.forecast(longer)):
        cause: Limit = "learning"
    elif parts["overlap"].clear and _could_pass(verdict, diagnosis.forecast(free), 1):
        cause = "overlap"
    else:
        others: tuple[Limit, ...] = ("overlap", "learning")
        changes: list[Limit] = ["size", *(name for name in others if parts[name].clear)]
        cause = max(changes, key=lambda name: parts[name].value)
    return Limits(cause, _in_words(diagnosis, longer, free, parts), parts)


def keeps_structure(run: StoredRun) -> bool:
    return all(run.verdict().clauses[name].status == "pass" for name in ("overlap", "size"))


def rows_needed(run: StoredRun) -> int | None:
    """The held-out rows with which the present rate would pass, if anyone could have so many."""
    verdict = run.verdict()
    needed = verdict.samples_needed
    if not (needed and _could_pass(verdict, max(rate.value for rate in verdict.rates.values()))):
        return None
    return int(float(f"{1.05 * needed / run.contract.kappa:.2g}"))


def _could_pass(verdict: Verdict, rate: float, growth: float = PLAUSIBLE_GROWTH) -> bool:
    times = max(growth, PLAUSIBLE_SAMPLES / verdict.inputs.effective_samples)
    return verdict.bound_at(rate, times) <= verdict.contract.epsilon


def _parts(diagnosis: Diagnosis) -> dict[str, Gain]:
    """Each relaxation is measured against the one before it, on the same inputs."""
    kinds: tuple[TrialKind, ...] = ("run", "longer", "overlap", "whole")
    own, longer, free, whole = map(diagnosis.of_kind, kinds)
    if not (own and longer and free and whole):
        return {}

    def scaled(before: Trial, after: Trial) -> Gain:
        return after.gain_over(before).scaled(diagnosis.scale)

    verdict = diagnosis.run.verdict()
    return {
        "samples": Gain(*[verdict.bound - verdict.disagreement] * 3),
        "learning": scaled(own, longer),
        "overlap": scaled(longer, free),
        "size": scaled(free, whole),
    }


def _in_words(diagnosis: Diagnosis, longer: Trial, free: Trial, parts: dict[str, Gain]) -> str:
    verdict, allowed = diagnosis.run.verdict(), diagnosis.run.contract.epsilon - diagnosis.slack

    def effect(name: str, trial: Trial) -> str:
        clear = not parts[name].low <= 0 <= parts[name].high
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
