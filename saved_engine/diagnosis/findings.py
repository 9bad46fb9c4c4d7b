"""What a run's evidence and measurements say, in plain words. Nothing here needs torch."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from saved_engine.diagnosis import flips
from saved_engine.diagnosis.causes import cause
from saved_engine.diagnosis.controls import answers, held_out_rates
from saved_engine.diagnosis.entanglement import COVERAGE, MEASURES
from saved_engine.diagnosis.stored import Diagnosis, text_example
from saved_engine.runs.stored_run import StoredRun

Section = Literal["where", "layer", "entanglement", "drift", "controls"]


@dataclass(frozen=True)
class Finding:
    """`title` and `text` are plain text, and may hold a user's class names."""

    title: str
    text: str
    section: Section  # where its evidence is shown
    share: float = 0.0  # of the disagreement that it accounts for, if it accounts for any


def findings(run: StoredRun, diagnosis: Diagnosis | None) -> list[Finding]:
    """The cause; then what locates the disagreement, the largest share first; then the rest."""
    why = cause(run, diagnosis)
    found = [_chance(run), _pair(run), _margin(run)]
    if diagnosis:
        found += [_layer(run, diagnosis), _entanglement(run, diagnosis), _drift(diagnosis)]
    ranked = sorted(filter(None, found), key=lambda finding: -finding.share)
    return [Finding(why.title, why.text, "controls", 1.0), *ranked]


def summary(run: StoredRun, diagnosis: Diagnosis) -> dict[str, Any]:
    """What `saved diagnose --json` prints."""
    why, evidence, tangle = cause(run, diagnosis), run.judged, diagnosis.entanglement
    columns = {name: getattr(tangle, name) for name in MEASURES}
    columns["similarity"] = diagnosis.similarity.mean(1)
    return {
        "run": run.id,
        "status": run.verdict().status,
        "cause": why.blame,
        "next_step": asdict(why.step),
        "findings": [asdict(finding) for finding in findings(run, diagnosis)],
        "answers": answers(run, diagnosis),
        "pairs": [
            asdict(pair) | {"classes": [run.classes[index] for index in pair.classes]}
            for pair in flips.worst_pairs(evidence)
        ],
        "margins": [asdict(band) for band in flips.margin_bands(evidence)],
        "layers": {
            layer: {name: float(values[at]) for name, values in columns.items()}
            for at, layer in enumerate(tangle.layers)
        },
        "trial_inputs": len(diagnosis.own.differs),
        "trials": [
            trial.to_json()
            | {"disagreement": trial.disagreement, "gain": asdict(diagnosis.gain(trial))}
            for trial in diagnosis.trials
        ],
    }


def _chance(run: StoredRun) -> Finding | None:
    rates = held_out_rates(run)
    easiest = min(rates["random"], rates["no_units"], key=lambda rate: rate.disagreement)
    text = (
        f"The control '{easiest.name}' disagrees on {easiest.disagreement:.1%}, and this run on "
        f"{rates['run'].disagreement:.1%}."
    )
    if easiest.high <= run.contract.epsilon:
        return Finding("A pass would say little: a control agrees too", text, "controls", 1.0)
    if rates["run"].disagreement >= easiest.disagreement:
        return Finding("The masks do no better than a control", text, "controls", 1.0)
    return None


def _pair(run: StoredRun) -> Finding | None:
    evidence = run.judged
    if len(run.classes) == 2 or not (pairs := flips.worst_pairs(evidence)):
        return None
    worst, total = pairs[0], int(evidence.differs.sum())
    first, second = (run.classes[index] for index in worst.classes)
    text = (
        f"They account for {worst.flips:,} of the {total:,} flips ({worst.flips / total:.0%}), and "
        f"are the reference's top two on {worst.contested / len(evidence):.0%} of the inputs "
        f"judged. Their components overlap by {run.overlaps[worst.classes]:.2f}."
    )
    return Finding(f"The worst pair is {first} and {second}", text, "where", worst.flips / total)


def _margin(run: StoredRun) -> Finding | None:
    bands = flips.margin_bands(run.judged)
    if len(bands) < flips.BANDS or not (total := sum(band.flips for band in bands)):
        return None
    closest, widest = (band.flips / band.samples for band in (bands[0], bands[-1]))
    text = (
        f"{closest:.0%} of the closest fifth of the inputs judged flip (margins up to "
        f"{bands[0].high:.2g}), and {widest:.0%} of the widest fifth (from {bands[-1].low:.2g})."
    )
    if widest > run.contract.epsilon:
        return Finding("Even clear decisions flip", text, "where", bands[-1].flips / total)
    if closest > widest:  # as after any change to a model, so it accounts for nothing
        return Finding("The closest calls flip most", text, "where")
    return None


def _layer(run: StoredRun, diagnosis: Diagnosis) -> Finding | None:
    best = diagnosis.best_layer
    own = diagnosis.baseline(best)
    if not own.differs.any() or len(diagnosis.layout.layers) == 1:
        return None
    gain = diagnosis.gain(best)
    text = (
        f"Giving every component all of {best.name} takes the disagreement on low-margin fit "
        f"inputs from {own.disagreement:.1%} to {best.disagreement:.1%}"
    )
    if not gain.clear:
        text += f", within the noise of ± {100 * gain.error:.1f} points. No layer does better."
        return Finding("Restoring one layer does not help", text, "layer")
    within = best.size <= 1 - run.contract.eta and best.overlap <= run.contract.gamma
    text += (
        f", a gain of {gain}. The size becomes {best.size:.0%} and the overlap "
        f"{best.overlap:.2f}, which the contract {'allows' if within else 'does not allow'}."
    )
    share = gain.value / own.disagreement
    return Finding(f"Restoring {best.name} undoes {share:.0%} of the flips", text, "layer", share)


def _entanglement(run: StoredRun, diagnosis: Diagnosis) -> Finding:
    tangle = diagnosis.entanglement
    text = (
        f"That many carry {COVERAGE:.0%} of its attribution, and most widely so in "
        f"{tangle.layers[tangle.needed.argmax()]} ({tangle.needed.max():.0%}). The mean class "
        f"selectivity of a unit is {tangle.overall('selectivity'):.2f} of 1."
    )
    if beside := text_example(run):
        needed, selectivity = map(beside.entanglement.overall, ("needed", "selectivity"))
        text += f" The text example, which passes, has {needed:.0%} and {selectivity:.2f}."
    title = f"A class draws on {tangle.overall('needed'):.0%} of the units"
    return Finding(title, text, "entanglement")


def _drift(diagnosis: Diagnosis) -> Finding:
    layers, similarity = diagnosis.layout.layers, diagnosis.similarity.mean(1)
    steps = np.concatenate([[1.0], similarity])  # both start from the same input
    at = int(np.diff(steps).argmin())
    text = (
        f"The similarity (CKA) of a component's features to the reference's goes from "
        f"{steps[at]:.2f} to {steps[at + 1]:.2f} there, and ends at {similarity[-1]:.2f}. Some "
        "drift is intended, since a component serves one class."
    )
    return Finding(f"Features drift most in {layers[at]}", text, "drift")
