"""What to do about a diagnosis, and what has come of it so far."""

from dataclasses import dataclass
from typing import Any, Literal

from saved_engine.analysis.capacity import SHIPPED_CAPACITY, CapacityStudy
from saved_engine.analysis.differences import Gain
from saved_engine.aware.lineage import aware_origin, before_and_after
from saved_engine.aware.options import AwareOptions
from saved_engine.bounds import EXACT
from saved_engine.diagnosis.costs import learning_seconds, seconds_left
from saved_engine.diagnosis.follow_ups import finished, follow_ups
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import keeps_structure, limits, rows_needed
from saved_engine.progress import duration
from saved_engine.runs.catalogue import listed_runs
from saved_engine.runs.plan import WARM_STEPS
from saved_engine.runs.run import StoredRun

Action = Literal[
    "measure", "follow", "aware", "refine", "compare", "reuse", "data", "bound", "open", "none"
]
AWARE_STEP_COST = 1.3  # against a step of mask learning
# A looser contract is worth settling for only if it still asks for something.
MOST_SIZE, MOST_TIMES_EPSILON = 0.8, 1.5


@dataclass(frozen=True)
class Remedy:
    action: Action
    label: str
    text: str
    argument: str = ""  # a follow-up's name, or a run's id
    gain: float | None = None  # by which the bound should fall
    seconds: float | None = 0.0  # None if it is not a matter of computing
    run: StoredRun | None = None  # to open, under the contract to judge it by

    @classmethod
    def opening(cls, run: StoredRun, label: str, text: str, gain: float | None = None) -> "Remedy":
        return cls("open", label, text, run.id, gain, run=run)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "run"}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A remedy that was tried."""

    title: str
    run: StoredRun  # under the diagnosed run's contract
    change: str  # better, worse or no clear change
    text: str
    passes: bool


def outcomes(run: StoredRun) -> list[Outcome]:
    """A pass first, and otherwise the latest."""
    tried = {follow_ups(run)[name].title: other for name, other in finished(run).items()}
    if aware := _aware_runs(run):
        tried["Aware training"] = aware[-1]
    found = [_outcome(title, run, other) for title, other in tried.items()]
    return sorted(found, key=lambda one: (one.passes, one.run.record.created), reverse=True)


def remedies(diagnosis: Diagnosis) -> list[Remedy]:
    """Those not yet tried that the evidence speaks for, the largest gain first.

    One that is known to pass leads, and a looser contract, which cures nothing, comes last.
    """
    run = diagnosis.run
    if run.verdict().status == "pass":
        return [Remedy("reuse", "Use the components", "They meet the contract.")]
    first = [
        Remedy.opening(one.run, "Open the run that passes", f"{one.title} meets this contract.")
        for one in outcomes(run)[:1]
        if one.passes
    ]
    if not keeps_structure(run) and run.plan.edit and run.plan.parent:
        label = "Compare with the run before the edit"
        text = "The edit took the masks over the limit on size or overlap."
        first.append(Remedy("compare", label, text, run.plan.parent))
    elif not (keeps_structure(run) or run.plan.serves(run.contract) or run.plan.settings.given):
        text = "These masks were learned for other limits."
        seconds = learning_seconds(run, WARM_STEPS)
        first.append(Remedy("refine", "Learn masks for these limits", text, seconds=seconds))
    if doubts := run.verdict().doubts:
        text = " ".join(["Until then, no contract can pass.", *doubts])
        first.append(Remedy("data", "Settle the doubt about the rows", text, seconds=None))
    if not diagnosis.searched and run.verdict().samples:
        text = "They find what limits this run, and the tightest contracts that the model meets."
        first.append(Remedy("measure", "Run the trials", text, seconds=seconds_left(diagnosis)))
    found = (_more_data(run), _more_learning(diagnosis), _refit(diagnosis), _aware(diagnosis))
    cures = sorted(filter(None, found), key=lambda one: -(one.gain or 0))
    cures.sort(key=lambda one: not (diagnosis.refitting_passes and one.action == "open"))
    ordered = filter(None, (*first, _exact_bound(run), *cures, _nearest(diagnosis)))
    return list(ordered) or [_last_resort(diagnosis)]


def in_words(run: StoredRun) -> str:
    """What the run passes with."""
    contract = run.contract
    return (
        f"disagreement up to {contract.epsilon:.0%}, size up to {1 - contract.eta:.0%}, "
        f"overlap up to {contract.gamma:.2f} and {run.plan.weights} weights"
    )


def price(gain: float | None, seconds: float | None) -> str:
    """What a remedy should gain, and what it costs."""
    gains = f"Gain: {100 * gain:.1f} points. " if gain else ""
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
    seconds = learning_seconds(run, wanted.plan.settings.steps)
    return Remedy(
        "follow", f"Make a full run: {wanted.title}", text, name, max(0, gain.value), seconds
    )


def _refit(diagnosis: Diagnosis) -> Remedy | None:
    if not (other := diagnosis.refitted):
        return None
    verdict, gain = other.verdict(), Gain.of(diagnosis.run.judged, other.judged)
    if not (gain.clear or verdict.status == "pass"):
        return None
    text = (
        f"At the same limits they disagree on {verdict.disagreement:.1%} (verdict: "
        f"{verdict.status}). Refitted components cost the same, but are not strict sub-networks."
    )
    return Remedy.opening(other, "Refit the kept weights", text, max(0, gain.value))


def _aware(diagnosis: Diagnosis) -> Remedy | None:
    """Only training at full length counts as having tried it."""
    run = diagnosis.run
    origins = filter(None, map(aware_origin, [run, *_aware_runs(run)]))
    was_tried = any(origin["steps"] >= AwareOptions.steps for origin in origins)
    if was_tried or limits(diagnosis).limited_by not in ("size", "overlap"):
        return None
    text = "Aware training fine-tunes a copy of the model so that each class needs fewer units. "
    text += CapacityStudy.read(SHIPPED_CAPACITY).aware_training_in_words()
    steps = AWARE_STEP_COST * AwareOptions.steps + run.root.plan.settings.steps
    label = "Train it to decompose"
    return Remedy("aware", label, text, seconds=learning_seconds(run, steps))


def _nearest(diagnosis: Diagnosis) -> Remedy | None:
    asked = diagnosis.run.contract
    if any(other.contract == asked for other in diagnosis.passes_at):
        return None  # there is no need to settle
    for other in diagnosis.passes_at:
        is_near = other.contract.epsilon <= MOST_TIMES_EPSILON * asked.epsilon
        is_small = 1 - other.contract.eta <= max(MOST_SIZE, 1 - asked.eta)
        if is_near and is_small:
            text = f"This model passes with {in_words(other)}."
            return Remedy.opening(other, "Settle for the nearest contract", text)
    return None


def _last_resort(diagnosis: Diagnosis) -> Remedy:
    why = limits(diagnosis)
    if why.limited_by == "samples":
        return Remedy("data", "Bring more held-out data", why.text, seconds=None)
    text = "Nothing that SAVED can do comes near a pass. A wider model has more to spare."
    return Remedy("none", "Use another model", text, seconds=None)


def _aware_runs(run: StoredRun) -> list[StoredRun]:
    line = before_and_after(run, listed_runs(run.store))
    is_before = line and line[0].plan.subject.model == run.plan.subject.model
    return [other.under(run.contract) for other in line[1:]] if is_before else []


def _outcome(title: str, run: StoredRun, other: StoredRun) -> Outcome:
    before, after = run.verdict(), other.verdict()
    text = f"The disagreement went from {before.disagreement:.1%} to {after.disagreement:.1%}."
    if other.plan.subject.model != run.plan.subject.model:
        old, new = (one.evidence.accuracies()["reference_accuracy"] or 0 for one in (run, other))
        text += f" It is a new reference, {new:.1%} correct where the old one was {old:.1%}."
    change = Gain.of(run.judged, other.judged).in_a_word
    text += f" Its verdict: {after.status}."
    return Outcome(title, other, change, text, passes=after.status == "pass")
