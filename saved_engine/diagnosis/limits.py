"""What limits a run: its bound, split by what each relaxation wins back."""

from dataclasses import dataclass
from typing import Literal

from saved_engine.analysis.differences import RISK, Gain
from saved_engine.bounds import Rate
from saved_engine.diagnosis.inquiry import Diagnosis, could_pass
from saved_engine.runs.run import StoredRun

Limit = Literal["nothing", "samples", "learning", "frozen_weights", "overlap", "size", "unknown"]
PARTS = {
    "samples": "Sampling slack",
    "learning": "Learning",
    "frozen_weights": "Frozen weights",
    "overlap": "Overlap",
    "size": "Size",
}
TITLES: dict[Limit, str] = {
    "nothing": "Nothing: the contract is met",
    "samples": "Too few samples",
    "learning": "Learning: better masks exist",
    "frozen_weights": "Frozen weights: the kept units know enough, if they may be refitted",
    "overlap": "Overlap: the classes need the same units",
    "size": "Size: our best search found too little to spare",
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
    if not parts:
        return Limits("unknown", "Trials that relax one thing at a time will show it.", parts)
    return Limits(_cause(diagnosis, parts), _in_words(diagnosis), parts)


def keeps_structure(run: StoredRun) -> bool:
    return all(run.verdict().clauses[name].status == "pass" for name in ("overlap", "size"))


def rows_needed(run: StoredRun) -> int | None:
    """The held-out rows with which the present rate would pass, if anyone could have so many."""
    verdict = run.verdict()
    needed = verdict.samples_needed
    if not (needed and could_pass(verdict, max(rate.value for rate in verdict.rates.values()))):
        return None
    return int(float(f"{1.05 * needed / run.contract.kappa:.2g}"))


def _cause(diagnosis: Diagnosis, parts: dict[str, Gain]) -> Limit:
    run, rates = diagnosis.run, diagnosis.forecasts
    verdict, is_over_limits = run.verdict(), not keeps_structure(run)
    best_learned = rates.get("longer", rates["refitted"])
    if (parts["learning"].clear or is_over_limits) and could_pass(verdict, best_learned):
        return "learning"
    if rates["refitted"] < verdict.disagreement or is_over_limits:
        is_enough = parts["frozen_weights"].clear and could_pass(verdict, rates["refitted"])
        if diagnosis.refitting_passes or is_enough:
            return "frozen_weights" if "longer" in rates else "learning"
    if parts["overlap"].clear and could_pass(verdict, rates["overlap"], 1):
        return "overlap"
    others: tuple[Limit, ...] = ("overlap", "frozen_weights", "learning")
    changes: list[Limit] = ["size", *(name for name in others if parts[name].clear)]
    return max(changes, key=lambda name: parts[name].value)


def _parts(diagnosis: Diagnosis) -> dict[str, Gain]:
    """Each relaxation is measured against the one before it, on the same inputs."""
    run, refitted, verdict = diagnosis.run, diagnosis.of_kind("refitted"), diagnosis.run.verdict()
    if not (diagnosis.refitted and refitted and (free := diagnosis.of_kind("overlap"))):
        return {}
    # A run whose weights are refitted already has only the fresh search to gain from.
    learning = both = Gain.of(run.judged, diagnosis.refitted.judged)
    if longer := diagnosis.of_kind("longer"):
        learning = longer.gain_over(diagnosis.trials[0]).scaled(diagnosis.scale("longer"))
    scale, left = diagnosis.scale("overlap"), Rate.of(free.differs, free.groups)
    overlap = free.gain_over(refitted).scaled(scale)
    size = Gain(left.value, *left.bounds(RISK)).scaled(scale)
    return {
        "samples": Gain(*[verdict.bound - verdict.disagreement] * 3),
        "learning": learning,
        "frozen_weights": both.less(learning.value) if longer else Gain(0, 0, 0),
        "overlap": overlap,
        "size": size.less(size.value + overlap.value + both.value - verdict.disagreement),
    }


def _in_words(diagnosis: Diagnosis) -> str:
    """What was tried."""
    allowed, rates = diagnosis.allowed, diagnosis.forecasts
    needs = f"a pass needs about {allowed:.0%}" if allowed > 0 else "too few samples allow no pass"
    lines = [f"The disagreement is {rates['run']:.1%}, and {needs}."]
    if not keeps_structure(diagnosis.run):
        lines.append("These masks are over the limit on size or overlap; the trials keep both.")
    if longer := diagnosis.of_kind("longer"):
        lines.append(f"{longer.name} give about {rates['longer']:.0%}.")
    lines.append(
        f"A fresh search with refitted weights gives {rates['refitted']:.1%}, and about "
        f"{rates['overlap']:.0%} with no limit on overlap."
    )
    return " ".join(lines)
