"""What a diagnosis says, in plain words. A finding is one whose interval supports it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from saved_engine.diagnosis import flips
from saved_engine.diagnosis.blame import cut_by_layer
from saved_engine.diagnosis.controls import held_out_rates
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import limits
from saved_engine.runs.run import StoredRun

Section = Literal["where", "layer", "controls"]


@dataclass(frozen=True)
class Finding:
    """`title` and `text` are plain text, and may hold a user's class names."""

    title: str
    text: str
    section: Section  # where its evidence is shown
    share: float = 0.0  # of the disagreement that it accounts for, if it accounts for any


def findings(diagnosis: Diagnosis) -> list[Finding]:
    """The cause; then what locates the disagreement, the largest share first."""
    run, why = diagnosis.run, limits(diagnosis)
    found = filter(None, (_control(run), _layer(diagnosis), _pair(run), _margin(run)))
    return [
        Finding(why.title, why.text, "controls", 1.0),
        *sorted(found, key=lambda finding: -finding.share),
    ]


def _control(run: StoredRun) -> Finding | None:
    rates = held_out_rates(run)
    own = rates["run"]
    easiest = min(rates["random"], rates["no_units"], key=lambda rate: rate.disagreement)
    text = (
        f"The control '{easiest.name}' disagrees on {easiest.disagreement:.1%}, and this run on "
        f"{own.disagreement:.1%}."
    )
    if easiest.high <= run.contract.epsilon:
        return Finding("A pass would say little: a control agrees too", text, "controls", 1.0)
    if own.low > easiest.high:
        return Finding("The masks do worse than a control", text, "controls", 1.0)
    return None


def _layer(diagnosis: Diagnosis) -> Finding | None:
    """Only a layer whose share is clearly the largest."""
    run, blame = diagnosis.run, diagnosis.blame
    if blame is None or not blame.flipped.any() or len(run.layout.layers) == 1:
        return None
    shares, cut = blame.layer_shares(), cut_by_layer(run)
    at, second, *_ = np.argsort(-shares[:, 0]).tolist()
    share, low, high = shares[at].clip(max=1)
    if low <= max(0, shares[second, 0]):
        return None
    text = (
        f"Its cut units account for {low:.0%} to {high:.0%} of the components' error, and are "
        f"{cut[at]:.0%} of what was cut."
    )
    title = f"The layer '{run.layout.layers[at]}' causes {share:.0%} of the error"
    return Finding(title, text, "layer", float(share))


def _pair(run: StoredRun) -> Finding | None:
    worst = next((pair for pair in flips.worst_pairs(run.judged) if pair.clear), None)
    if worst is None:
        return None
    first, second = (run.classes[index] for index in worst.classes)
    text = (
        f"{worst.flips:,} inputs flip between them. From how often they compete, "
        f"{worst.expected:.0f} would be expected."
    )
    share = (worst.flips - worst.expected) / run.verdict().disagreeing
    return Finding(f"'{first}' and '{second}' flip more than their share", text, "where", share)


def _margin(run: StoredRun) -> Finding | None:
    bands = flips.margin_bands(run.judged)
    if len(bands) < flips.BANDS:
        return None
    widest, contract = bands[-1], run.contract
    lowest_rate = run.judged[run.judged.margins >= widest.low].rate.bounds(contract.delta)[0]
    if lowest_rate <= contract.epsilon:
        return None
    text = (
        f"{widest.flips / widest.samples:.0%} flip even in the fifth of the judged inputs with "
        f"the widest margins (from {widest.low:.2g})."
    )
    share = widest.flips / run.verdict().disagreeing
    return Finding("Flips reach the edge of the boundary set", text, "where", share)
