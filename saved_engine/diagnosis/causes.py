"""Is it the model, the method or the settings? And what should be tried next?"""

from dataclasses import dataclass
from typing import Literal

from saved_engine.diagnosis.follow_ups import finished, follow_ups
from saved_engine.diagnosis.stored import Diagnosis, TrialKind
from saved_engine.runs.plan import COLD_STEPS, METHODS
from saved_engine.runs.stored_run import StoredRun

Blame = Literal["nothing", "samples", "method", "settings", "model", "unknown"]
PROMISING = 0.5  # the share of the way to a pass that a short trial has to go
CONFIRMED_BY: dict[TrialKind, str] = {"longer": "longer", "seed": "second-seed"}


@dataclass(frozen=True)
class Step:
    action: Literal["measure", "follow", "aware", "refine", "compare", "reuse", "data"]
    label: str
    argument: str = ""  # a follow-up's name, or the id of the run to compare with


@dataclass(frozen=True)
class Cause:
    blame: Blame
    title: str
    text: str
    step: Step


AWARE = Step("aware", "Train the model to come apart")


def cause(run: StoredRun, diagnosis: Diagnosis | None) -> Cause:
    """The first explanation that holds. The model is blamed only when no other does."""
    verdict = run.verdict()
    if verdict.status == "pass":
        step = Step("reuse", "Use the components")
        return Cause("nothing", "The contract is met", verdict.explanation, step)
    return (
        _structure(run)
        or _passing_follow_up(run)
        or _samples(run)
        or _method(run, diagnosis)
        or (_settings(run, diagnosis) if diagnosis else None)
        or _length(run)
        or _model(run, diagnosis)
    )


def needed_cut(run: StoredRun) -> float:
    """The share of its disagreement that the run must lose for the bound to come within ε."""
    verdict = run.verdict()
    over = verdict.bound - run.contract.epsilon
    return min(1.0, max(0.0, over / verdict.disagreement)) if verdict.disagreeing else 0.0


def _structure(run: StoredRun) -> Cause | None:
    missed = [clause for clause in run.verdict().clauses[1:] if clause.status == "fail"]
    if not missed:
        return None
    text = " ".join(f"The {c.name} is {c.value:.2f}, over {c.limit:.2f}." for c in missed)
    if run.plan.edit and run.plan.parent:
        step = Step("compare", "Compare it with the run before the edit", run.plan.parent)
        return Cause("settings", "The edited masks are too large or too alike", text, step)
    if run.plan.serves(run.contract) and "lbmask" in follow_ups(run):
        text += f" The method ({METHODS[run.plan.settings.method]}) does not hold it; LBMask does."
        return Cause("method", "The method does not keep the limits", text, _follow(run, "lbmask"))
    step = Step("refine", "Learn masks for these limits")
    return Cause("settings", "The masks were learned for other limits", text, step)


def _passing_follow_up(run: StoredRun) -> Cause | None:
    for name, other in finished(run).items():
        if (verdict := other.verdict()).status == "pass":
            blame: Blame = "method" if name in ("lbmask", "common") else "settings"
            text = (
                f"The same model and data pass in another run ({follow_ups(run)[name].title}), "
                f"with {verdict.disagreement:.1%} disagreement. That run was made after seeing "
                "this one's verdict, so confirm it on fresh data."
            )
            return Cause(blame, f"It is the {blame}, not the model", text, _follow(run, name))
    return None


def _samples(run: StoredRun) -> Cause | None:
    verdict = run.verdict()
    if verdict.status != "inconclusive":
        return None
    step = Step("data", "Bring more held-out data")
    if verdict.disagreeing and _untried(run, "longer"):
        step = _follow(run, "longer")
    return Cause("samples", "There are too few samples to tell", verdict.explanation, step)


def _method(run: StoredRun, diagnosis: Diagnosis | None) -> Cause | None:
    if "lbmask" not in follow_ups(run):
        return None
    step, method = _follow(run, "lbmask"), METHODS[run.plan.settings.method]
    if diagnosis:
        best = min(diagnosis.of_kind("seed"), key=lambda trial: trial.disagreement)
        if (gain := diagnosis.gain(best)).clear:
            text = f"Even a short trial of LBMask disagrees {gain} less than this run ({method})."
            return Cause("method", "The method is part of it", text, step)
    if "lbmask" in finished(run):
        return None
    text = f"These masks come from a baseline ({method}). Only LBMask's can speak for the model."
    return Cause("unknown", "The method has not been ruled out", text, step)


def _settings(run: StoredRun, diagnosis: Diagnosis) -> Cause | None:
    """A promising trial stands until a full run has put it to the test."""
    enough = PROMISING * needed_cut(run) * diagnosis.own.disagreement
    for trial in sorted(diagnosis.of_kind(*CONFIRMED_BY), key=lambda trial: trial.disagreement):
        gain, name = diagnosis.gain(trial), CONFIRMED_BY[trial.kind]
        if gain.clear and gain.value >= enough and _untried(run, name):
            text = (
                f"A short trial ({trial.name}) disagrees {gain} less than this run's "
                f"{diagnosis.own.disagreement:.1%} on low-margin fit inputs."
            )
            return Cause("settings", "Better masks are within reach", text, _follow(run, name))
    return None


def _length(run: StoredRun) -> Cause | None:
    steps = max(run.root.plan.settings.steps, run.plan.settings.steps)
    if steps >= COLD_STEPS or not _untried(run, "longer"):
        return None
    text = f"The masks learned for {steps:,} steps, and the default is {COLD_STEPS:,}."
    title = "The run is too short to speak for the model"
    return Cause("unknown", title, text, _follow(run, "longer"))


def _model(run: StoredRun, diagnosis: Diagnosis | None) -> Cause:
    verdict = run.verdict()
    text = (
        f"To pass, the disagreement of {verdict.disagreement:.1%} has to fall by "
        f"{needed_cut(run):.0%} of itself. "
    )
    if diagnosis is None:
        text += "A few short trials will show whether other masks come near that."
        step = Step("measure", "Run the trials")
        return Cause("unknown", "The components move the decision boundary", text, step)
    best = min(diagnosis.of_kind("run", "longer", "seed"), key=lambda trial: trial.disagreement)
    cut = diagnosis.gain(best).value / max(1e-9, diagnosis.own.disagreement)
    text += (
        f"The best trial of other masks ({best.name}) took off {cut:.0%}. "
        if cut
        else "No trial of other masks took any off. "
    )
    if others := [other.verdict().disagreement for other in finished(run).values()]:
        text += f"The best full run tried since has {min(others):.1%}, and does not pass. "
    text += "That is evidence and not proof: masks that pass may exist."
    return Cause("model", "The evidence points to the model", text, AWARE)


def _untried(run: StoredRun, name: str) -> bool:
    return name in follow_ups(run) and name not in finished(run)


def _follow(run: StoredRun, name: str) -> Step:
    title = follow_ups(run)[name].title
    if other := finished(run).get(name):
        return Step("compare", f"Compare with the other run: {title}", other.id)
    return Step("follow", f"Make a full run: {title}", name)
