"""The questions that separate model, method and settings, each answered from its control."""

from dataclasses import dataclass

from saved_engine.contract import rate_bounds
from saved_engine.diagnosis.follow_ups import finished, follow_ups
from saved_engine.diagnosis.stored import Diagnosis, Gain
from saved_engine.runs.stored_run import StoredRun

CONTROLS = {"random": "Random masks", "no_units": "No units at all"}


@dataclass(frozen=True)
class Rate:
    name: str
    disagreement: float
    low: float
    high: float

    @classmethod
    def of(cls, name: str, disagreement: float, samples: int, run: StoredRun) -> "Rate":
        count = round(disagreement * samples)
        return cls(
            name, disagreement, *rate_bounds(count, samples, run.contract.delta, run.contract.bound)
        )


def held_out_rates(run: StoredRun) -> dict[str, Rate]:
    """The run, its finished follow-ups and its controls, all at the κ of its masks."""
    titles = {"run": "This run"} | {name: other.title for name, other in follow_ups(run).items()}
    rates = {}
    for name, other in ({"run": run} | finished(run)).items():
        verdict = other.verdict(kappa=run.plan.kappa, judged_on="natural")
        rates[name] = Rate.of(titles[name], verdict.disagreement, verdict.samples, run)
    for name, title in CONTROLS.items():
        control = getattr(run.controls, name)
        rates[name] = Rate.of(title, control.disagreement, control.samples, run)
    return rates


def answers(run: StoredRun, diagnosis: Diagnosis | None) -> dict[str, str]:
    """Question → answer."""
    rates = held_out_rates(run)
    own, chance, empty = rates["run"], rates["random"], rates["no_units"]
    found = {
        "Are the masks better than chance?": (
            f"{'Yes' if own.high < chance.low else 'Not clearly'}: they disagree on "
            f"{own.disagreement:.1%}, and random masks of their size on {chance.disagreement:.1%}."
        ),
        "Do the units matter at all?": (
            f"{'Yes' if empty.low > run.contract.epsilon else 'Perhaps not'}: the shared parts "
            f"alone disagree on {empty.disagreement:.1%}."
        ),
    }
    return found | (_from_trials(diagnosis) if diagnosis else {}) | _samples(run)


def _from_trials(diagnosis: Diagnosis) -> dict[str, str]:
    found = {}
    for longer in diagnosis.of_kind("longer"):
        gain = diagnosis.gain(longer)
        found["Would a longer run help?"] = (
            f"{'Yes' if gain.clear else 'Not clearly'}: {longer.name} {_change(gain)}."
        )
    worst, *_, best = sorted(diagnosis.of_kind("seed"), key=lambda trial: -trial.disagreement)
    gain = best.gain_over(worst)
    found["Does the seed matter?"] = (
        f"{'Yes' if gain.clear else 'Not clearly'}: short trials from fresh seeds range from "
        f"{best.disagreement:.1%} to {worst.disagreement:.1%}, a spread of {gain}."
    )
    gain = diagnosis.of_kind("common")[0].gain_over(best)
    answer = "In part" if gain.clear else "No" if -gain.value > gain.error else "Not clearly"
    found["Is it the demand that components differ?"] = (
        f"{answer}: against the better of those trials, one mask for all classes would "
        f"{_change(gain)}."
    )
    return found


def _samples(run: StoredRun) -> dict[str, str]:
    verdict = run.verdict()
    if verdict.status != "inconclusive":
        answer = f"There is no need: {verdict.samples:,} are enough to say '{verdict.status}'."
    elif needed := verdict.samples_needed:
        answer = f"Yes: about {needed:,} in place of {verdict.samples:,}, if the rate holds."
    elif verdict.samples:
        answer = "Hardly: the rate lies on the limit itself."
    else:
        answer = "Yes: there are none yet."
    return {"Would more samples settle it?": answer}


def _change(gain: Gain) -> str:
    return f"{'lower' if gain.value > 0 else 'raise'} the disagreement by {gain}"
