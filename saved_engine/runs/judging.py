"""From scored rows to a verdict. Every command, page and report gets its verdict from here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from saved_engine.bounds import Rate
from saved_engine.contract import Contract, boundary_set
from saved_engine.data.headers import listed
from saved_engine.data.independence import Sampling
from saved_engine.runs.evidence import Accuracy, Evidence
from saved_engine.runs.parts import ControlsRecord
from saved_engine.runs.record import LEAST_IN_UNITS, RunRecord
from saved_engine.verdict import ClassRate, Verdict

MEMORISED_ACCURACY, MEMORISED_ROWS = 0.98, 100
ABOVE_CHANCE = 0.15  # of the way from chance to no mistakes
CLOSEST_CALLS = (10, 30)  # the least and the most by which a class with few is checked
UNRECORDED = (
    "This try could not be recorded, so its risk is not known. Set SAVED_HOME to a folder that "
    "you can write to."
)


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """A run's held-out rows, or new ones."""

    inputs: Evidence  # distinct, lowest margin first: all, or at least those that `needed` names
    count: int  # of the distinct inputs in all
    accuracy: Accuracy
    sampling: Sampling
    is_unseen: bool  # known, or said by the user, to be none of the model's training rows
    unjudged: float = 0  # more rows that were skipped
    as_they_come: Evidence | None = None  # if some rows are copies
    stress: Evidence | None = None  # if that is what is judged
    doubts: tuple[str, ...] = ()

    def judged(self, kappa: float) -> tuple[Evidence, float]:
        """The inputs that a verdict rests on, and the margin τ that they lie below."""
        near, tau = boundary_set(self.inputs.margins, kappa, self.count)
        return self.inputs[near] if self.stress is None else self.stress.below(tau), tau


def needed(logits: np.ndarray, near: np.ndarray, count: int) -> np.ndarray:
    """Bool [input], lowest margin first: those `near` the boundary, and each class's closest.

    A class that the reference is always sure of has none in the boundary set, yet can be lost.
    """
    answers, chosen = logits.argmax(1), near.copy()
    least = int(np.clip(count // (5 * logits.shape[1]), *CLOSEST_CALLS))
    for index in np.unique(answers):
        chosen[np.flatnonzero(answers == index)[:least]] = True
    return chosen


def judge(
    contract: Contract,
    rows: ScoredRows,
    record: RunRecord,
    overlap: float,
    try_number: Callable[[], int],
    controls: Callable[[], ControlsRecord],
) -> Verdict:
    judged, tau = rows.judged(contract.kappa)
    doubts = doubts_about(rows.sampling, None if rows.is_unseen else rows.accuracy)
    doubts += rows.doubts
    if len({group.name for group in record.layout.groups}) < len(record.layout.groups):
        doubts.append(
            "This run counts a layer once for each time that it is applied, so its size is "
            "wrong. Decompose the original model again."
        )
    try:
        number = try_number()
    except OSError:
        number, doubts = 1, [*doubts, UNRECORDED]
    closest = rows.inputs[needed(rows.inputs.logits, rows.inputs.margins < tau, rows.count)]
    in_units, kept = weight_shares(record)
    return Verdict.of(
        contract,
        judged.differs,
        tau,
        judged.groups,
        overlap=overlap,
        size=float(record.counts.shares("unit_parameters").max()),
        rows=rows.as_they_come.below(tau).rate if rows.as_they_come and not rows.stress else None,
        try_number=number,
        worst_classes=_worst_classes(contract, record.classes, closest),
        skipped=rows.unjudged,
        weights_kept=kept if in_units < LEAST_IN_UNITS else None,
        doubts=tuple(doubts),
        weights=record.plan.weights,
        find_warnings=lambda: [
            *near_chance(rows.accuracy),
            *_any_masks(controls(), contract),
            *_unheard_classes(record.classes, closest),
        ],
    )


def weight_shares(record: RunRecord) -> tuple[float, float]:
    """Of the weights outside embedding tables: those in units, and the largest component's."""
    reference, tables = record.counts.reference, record.counts.embedding_parameters
    largest = max(one.parameters for one in record.counts.components)
    if not record.plan.method.cuts_units:  # its zeroed weights are still in the tensors
        in_units = max(one.unit_parameters for one in record.counts.components)
        largest -= reference.unit_parameters - in_units
    outside = reference.parameters - tables
    return reference.unit_parameters / outside, (largest - tables) / outside


def doubts_about(sampling: Sampling, accuracy: Accuracy | None) -> list[str]:
    """Why no pass can follow from some rows. `accuracy` is None if they are known to be unseen."""
    doubts = []
    if sampling.inseparable:
        doubts.append(
            f"{sampling.copies / sampling.rows:.0%} of the rows are copies or near copies, and too "
            "few are left without those that the model or the masks learned from. Bring others, "
            "or train the model again."
        )
    if accuracy and accuracy.rows >= MEMORISED_ROWS and accuracy.share >= MEMORISED_ACCURACY:
        doubts.append(
            f"The model is right on {accuracy.share:.1%} of these rows, so it was probably "
            "trained on them, and a bound would not hold for new inputs. Name its training rows "
            "with --exclude, bring others with --held-out, or add --unseen if it never saw them."
        )
    return doubts


def near_chance(accuracy: Accuracy) -> list[str]:
    chance = accuracy.chance
    if chance == 1 or accuracy.share >= chance + ABOVE_CHANCE * (1 - chance):
        return []
    return [
        f"The model's accuracy, {accuracy.share:.0%}, is near chance ({chance:.0%}). "
        "Check its weights, its normalisation and how labels map to its classes."
    ]


def _worst_classes(
    contract: Contract, classes: Sequence[str], closest: Evidence
) -> tuple[ClassRate, ...]:
    """Those with a flip, the most surely bad first. All classes share the risk δ."""
    found = []
    for index in np.unique(closest.reference[closest.differs]).tolist():
        own = closest.reference == index
        rate = Rate.of(
            closest.differs[own], None if closest.groups is None else closest.groups[own]
        )
        lower = rate.bounds(contract.delta / len(classes))[0]
        found.append(ClassRate(classes[index], int(rate.flips), int(rate.samples), lower))
    return tuple(sorted(found, key=lambda one: -one.lower))


def _any_masks(controls: ControlsRecord, contract: Contract) -> list[str]:
    random = controls.random
    if not random.samples or random.disagreement > contract.epsilon:
        return []
    return [
        f"Random masks of this size are within the limit too: at κ = {controls.kappa:g} they "
        f"disagree on {random.disagreement:.1%}. A pass then says little about these masks."
    ]


def _unheard_classes(classes: Sequence[str], closest: Evidence) -> list[str]:
    heard = set(closest.reference.tolist())
    if not (unheard := [name for at, name in enumerate(classes) if at not in heard]):
        return []
    return [
        f"There is no evidence about {listed(unheard)}: the reference gives that answer to none of "
        "these rows."
    ]
