"""What to do about a diagnosis, and what has come of it so far."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from saved_engine.aware.lineage import aware_origin, before_and_after
from saved_engine.aware.options import AwareOptions
from saved_engine.bounds import EXACT
from saved_engine.contract import Contract
from saved_engine.diagnosis.follow_ups import finished, follow_ups
from saved_engine.diagnosis.inquiry import Diagnosis, estimate_seconds
from saved_engine.diagnosis.limits import keeps_structure, limits, rows_needed
from saved_engine.diagnosis.trials import Gain
from saved_engine.progress import duration
from saved_engine.runs.catalogue import listed_runs, stored_run
from saved_engine.runs.plan import WARM_STEPS
from saved_engine.runs.run import StoredRun
from saved_engine.storage.store import Store

Action = Literal[
    "measure", "follow", "aware", "refine", "compare", "reuse", "data", "bound", "open"
]
AWARE_EXAMPLE = ("example:fashion-resnet", "example:fashion-resnet-aware")
AWARE_STEP_COST = 1.3  # against a step of mask learning


@dataclass(frozen=True)
class Remedy:
    action: Action
    label: str
    text: str
    argument: str = ""  # a follow-up's name, or a run's id
    gain: float | None = None  # by which the bound should fall
    seconds: float | None = 0.0  # None if it is not a matter of computing


@dataclass(frozen=True, eq=False)
class Outcome:
    """A remedy that was tried."""

    title: str
    run: StoredRun  # under the diagnosed run's contract
    change: Literal["better", "worse", "no clear change"]
    text: str


def outcomes(run: StoredRun) -> list[Outcome]:
    """A pass first, and otherwise the latest."""
    tried = {follow_ups(run)[name].title: other for name, other in finished(run).items()}
    if aware := _aware_run(run):
        tried["Aware training"] = aware
    found = [_outcome(title, run, other) for title, other in tried.items()]
    return sorted(
        found,
        key=lambda one: (one.run.verdict().status == "pass", one.run.record.created),
        reverse=True,
    )


def remedies(diagnosis: Diagnosis) -> list[Remedy]:
    """Those not yet tried that the evidence speaks for, the largest gain first.

    One that is known to pass leads, and a looser contract, which cures nothing, comes last.
    """
    run = diagnosis.run
    if run.verdict().status == "pass":
        return [Remedy("reuse", "Use the components", "They meet the contract.")]
    first = [
        Remedy("open", "Open the run that passes", f"{one.title} meets this contract.", one.run.id)
        for one in outcomes(run)[:1]
        if one.run.verdict().status == "pass"
    ]
    if not keeps_structure(run) and run.plan.edit and run.plan.parent:
        text = "The edit took the masks over the limit on size or overlap."
        first.append(
            Remedy("compare", "Compare with the run before the edit", text, run.plan.parent)
        )
    elif not keeps_structure(run) and not run.plan.serves(run.contract):
        text = "These masks were learned for other limits."
        first.append(
            Remedy(
                "refine", "Learn masks for these limits", text, seconds=_seconds(run, WARM_STEPS)
            )
        )
    if not diagnosis.searched and run.verdict().samples:
        text = "They find what limits this run, and the tightest contracts that the model meets."
        first.append(Remedy("measure", "Run the trials", text, seconds=estimate_seconds(run)))
    cures = filter(
        None, (_exact_bound(run), _more_data(run), _more_learning(diagnosis), _aware(diagnosis))
    )
    ranked = sorted(cures, key=lambda remedy: (remedy.action != "bound", -(remedy.gain or 0)))
    nearest = [
        Remedy(
            "open",
            "Settle for the nearest contract",
            f"This model passes with {in_words(other.contract)}.",
            other.id,
        )
        for other in diagnosis.passes_at[:1]
    ]
    more_rows = Remedy(
        "data", "Bring more held-out data", "So few samples allow no pass.", seconds=None
    )
    return [*first, *ranked, *nearest] or [more_rows]


def in_words(contract: Contract) -> str:
    return (
        f"disagreement up to {contract.epsilon:.0%}, size up to {1 - contract.eta:.0%} and "
        f"overlap up to {contract.gamma:.2f}"
    )


def price(gain: float | None, seconds: float | None) -> str:
    """What a remedy should gain, and what it costs."""
    gains = f"Forecast gain: {100 * gain:.1f} points. " if gain else ""
    return (gains + (f"It takes {duration(seconds)}." if seconds else "")).strip()


def _exact_bound(run: StoredRun) -> Remedy | None:
    exact = run.verdict(bound=EXACT)
    if exact.status != "pass":
        return None
    text = f"Clopper–Pearson's bound is as valid, and tighter: {exact.bound:.1%}, which passes."
    return Remedy("bound", "Use the exact bound", text, gain=run.verdict().bound - exact.bound)


def _more_data(run: StoredRun) -> Remedy | None:
    if not (keeps_structure(run) and (rows := rows_needed(run))):
        return None
    text = f"If the rate holds, about {rows:,} fresh rows give a pass. They need no labels."
    gain = run.verdict().bound - run.contract.epsilon
    return Remedy("data", "Judge it on more data", text, gain=gain, seconds=None)


def _more_learning(diagnosis: Diagnosis) -> Remedy | None:
    run, why = diagnosis.run, limits(diagnosis)
    name = "lbmask" if "lbmask" in follow_ups(run) else "longer"
    gain = why.parts.get("learning")
    if not (gain and (gain.clear or why.limited_by == "learning")):
        return None
    if name not in follow_ups(run) or name in finished(run):
        return None
    wanted = follow_ups(run)[name]
    text = f"A short trial took off {gain}." if gain.clear else "A short trial kept all the limits."
    seconds = _seconds(run, wanted.plan.settings.steps)
    return Remedy(
        "follow", f"Make a full run: {wanted.title}", text, name, max(0, gain.value), seconds
    )


def _aware(diagnosis: Diagnosis) -> Remedy | None:
    """Its gain is forecast from what it did for the shipped ResNet."""
    run = diagnosis.run
    if (
        limits(diagnosis).limited_by not in ("size", "overlap")
        or aware_origin(run)
        or _aware_run(run)
    ):
        return None
    before, after = (
        stored_run(name, Store(run.store.home)).verdict().disagreement for name in AWARE_EXAMPLE
    )
    gain = run.verdict().disagreement * (1 - after / before)
    text = (
        "It fine-tunes a copy of the model so that each class needs fewer units. The shipped "
        f"ResNet went from {before:.1%} to {after:.1%}. Others gain more, or far less."
    )
    if run.verdict().bound - gain > 1.2 * run.contract.epsilon:
        text += " Here even as large a gain would not pass without looser limits."
    seconds = _seconds(run, AWARE_STEP_COST * AwareOptions.steps + run.root.plan.settings.steps)
    return Remedy("aware", "Use decomposition-aware fine-tuning", text, gain=gain, seconds=seconds)


def _aware_run(run: StoredRun) -> StoredRun | None:
    line = before_and_after(run, listed_runs(run.store))
    if not line or line[0].plan.subject.model != run.plan.subject.model:
        return None
    return run.of(line[-1].entry, run.store).under(run.contract)


def _seconds(run: StoredRun, steps: float) -> float:
    """To learn for so many steps and gather the evidence, at the pace of the run's root."""
    learning = run.root.record.seconds["masks"] / run.root.plan.settings.steps
    return steps * learning + run.seconds.get("evidence", 0)


def _outcome(title: str, run: StoredRun, other: StoredRun) -> Outcome:
    before, after = run.verdict(), other.verdict()
    gain = Gain.between(before.inputs, after.inputs)
    if np.array_equal(run.judged.rows, other.judged.rows):
        gain = Gain.paired(run.judged.differs, other.judged.differs, run.judged.groups)
    text = f"The disagreement went from {before.disagreement:.1%} to {after.disagreement:.1%}."
    if other.plan.subject.model != run.plan.subject.model:
        old, new = (one.evidence.accuracies()["reference_accuracy"] or 0 for one in (run, other))
        text += f" It is a new reference, {new:.1%} correct where the old one was {old:.1%}."
    text += f" Its verdict: {after.status}."
    if gain.clear:
        return Outcome(title, other, "better", text)
    return Outcome(title, other, "worse" if gain.high < 0 else "no clear change", text)
