"""The run beside its controls and the full runs tried since, and short answers from them."""

from dataclasses import dataclass

from saved_engine.bounds import Rate
from saved_engine.diagnosis.follow_ups import finished, follow_ups
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import limits, rows_needed
from saved_engine.runs.run import StoredRun

CONTROLS = {"random": "Random masks", "no_units": "No units at all"}


@dataclass(frozen=True)
class Measured:
    name: str
    disagreement: float
    low: float
    high: float

    @classmethod
    def of(cls, name: str, rate: Rate, run: StoredRun) -> "Measured":
        return cls(name, rate.value, *rate.bounds(run.contract.delta, run.contract.bound))


def held_out_rates(run: StoredRun) -> dict[str, Measured]:
    """The run, its finished follow-ups and its controls, all at the κ of the controls."""
    titles = {"run": "This run"} | {name: other.title for name, other in follow_ups(run).items()}
    controls, others = run.controls, {"run": run} | finished(run)
    rates = {name: other.boundary_set(controls.kappa).rate for name, other in others.items()}
    for name in CONTROLS:
        control, own = getattr(controls, name), rates["run"]
        rates[name] = own.at(control.disagreement).scaled(control.samples / max(1, own.samples))
    return {name: Measured.of((titles | CONTROLS)[name], rate, run) for name, rate in rates.items()}


def answers(diagnosis: Diagnosis) -> dict[str, str]:
    """Question → answer."""
    run, parts = diagnosis.run, limits(diagnosis).parts
    rates = held_out_rates(run)
    own, chance, empty = rates["run"], rates["random"], rates["no_units"]

    def helps(part: str) -> str:
        if part not in parts:
            return "It was not tried."
        return f"{'Yes' if parts[part].clear else 'Not clearly'}: a trial gains {parts[part]}."

    return {
        "Are the masks better than chance?": (
            f"{'Yes' if own.high < chance.low else 'Not clearly'}: they disagree on "
            f"{own.disagreement:.1%}, and random masks of their size on {chance.disagreement:.1%}."
        ),
        "Do the units matter at all?": (
            f"{'Yes' if empty.low > run.contract.epsilon else 'Perhaps not'}: the shared parts "
            f"alone disagree on {empty.disagreement:.1%}."
        ),
        "Would a longer run help?": helps("learning"),
        "Does the seed matter?": _seeds([own, *(rates[name] for name in rates if "seed" in name)]),
        "Would refitting the kept weights help?": helps("frozen_weights"),
        "Is it the demand that components differ?": helps("overlap"),
        "Would more samples settle it?": _samples(run),
    }


def _seeds(rates: list[Measured]) -> str:
    if len(rates) == 1:
        return "No other seed has been run."
    lowest, *_, highest = sorted(rates, key=lambda rate: rate.disagreement)
    return (
        f"{'Yes' if lowest.high < highest.low else 'Not clearly'}: full runs range from "
        f"{lowest.disagreement:.1%} to {highest.disagreement:.1%}."
    )


def _samples(run: StoredRun) -> str:
    verdict = run.verdict()
    if verdict.status != "inconclusive":
        return f"There is no need: {verdict.samples:,} are enough to say '{verdict.status}'."
    if rows := rows_needed(run):
        return f"Yes: about {rows:,} held-out rows give a pass, if the rate holds."
    if verdict.samples:
        return "Not as a pass: the rate is over the limit, or too near it."
    return "Yes: there are none yet."
