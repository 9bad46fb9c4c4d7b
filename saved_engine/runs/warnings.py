"""Why a verdict may say less than it seems to. Each warning is a few sentences of plain text."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from saved_engine.contract import Verdict
from saved_engine.data.headers import listed
from saved_engine.data.independence import Sampling
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.looks import Looks

if TYPE_CHECKING:
    from saved_engine.runs.stored_run import StoredRun

MANY_COPIES = 0.05  # of the rows
MEMORISED_ACCURACY, MEMORISED_ROWS = 0.98, 100
ABOVE_CHANCE = 0.15  # of the way from chance to no mistakes
LEAST_IN_UNITS = 0.5
CLASSES_NAMED = 5


@dataclass(frozen=True, eq=False)
class Fresh:
    """New rows, on which a run is confirmed."""

    evidence: Evidence
    keys: np.ndarray
    sampling: Sampling


def find_warnings(
    run: "StoredRun", judged: Evidence, fresh: Fresh | None, verdict: Verdict
) -> list[str]:
    evidence, sampling = (
        (fresh.evidence, fresh.sampling) if fresh else (run.evidence, run.record.sampling)
    )
    accuracy = evidence.accuracies()["reference_accuracy"]
    rows_known = run.record.training_rows_known or sampling.training_rows is not None
    return [
        *copy_warnings(sampling),
        *([] if rows_known else memorised(accuracy or 0, int((evidence.labels >= 0).sum()))),
        *near_chance(accuracy, np.bincount(evidence.labels[evidence.labels >= 0])),
        *_chosen(run, verdict, fresh),
        *_any_masks(run, verdict),
        *_broken_classes(run, judged, evidence, verdict),
        *_unheard_classes(run, judged),
        *_few_units(run, verdict),
        *_repeated_layers(run),
    ]


def copy_warnings(sampling: Sampling) -> list[str]:
    share = f"{sampling.copies / max(1, sampling.rows):.0%} of the rows are copies or near copies"
    if sampling.entangled:
        return [
            f"{share}, and too few rows are left without those that the model or the masks learned "
            "from. No bound follows from such rows. Bring others, or train the model again."
        ]
    if sampling.copies < max(1, MANY_COPIES * sampling.rows):
        return []
    return [
        f"{share} of others. Each counts once, so the evidence is smaller than the file. If rows "
        "belong together in other ways too, name their column with --group-column."
    ]


def memorised(accuracy: float, rows: int) -> list[str]:
    if accuracy < MEMORISED_ACCURACY or rows < MEMORISED_ROWS:
        return []
    return [
        f"The model is right on {accuracy:.1%} of the held-out rows, so it may well have been "
        "trained on them. The bound would then not hold for new inputs. Name its training rows "
        "with --exclude."
    ]


def near_chance(accuracy: float | None, counts: np.ndarray) -> list[str]:
    """`counts` is the number of rows with each label."""
    if accuracy is None or np.count_nonzero(counts) < 2:
        return []
    chance = counts.max() / counts.sum()
    if accuracy >= chance + ABOVE_CHANCE * (1 - chance):
        return []
    return [
        f"The model's accuracy, {accuracy:.0%}, is near chance ({chance:.0%}). "
        "Check its weights, its normalisation and how labels map to its classes."
    ]


def _chosen(run: "StoredRun", verdict: Verdict, fresh: Fresh | None) -> list[str]:
    looks = Looks.at(run, verdict.contract, fresh.keys if fresh else None)
    if not (looks.bound_was_chosen or (run.plan.parent and not fresh)):
        return []
    return [
        "These rows had given a verdict before these masks or this way of judging were chosen. The "
        "best of several tries looks better than it is, so confirm it on new rows."
    ]


def _any_masks(run: "StoredRun", verdict: Verdict) -> list[str]:
    random = run.controls.random
    if not random.samples or random.disagreement > verdict.contract.epsilon:
        return []
    return [
        f"Random masks of this size are within the limit too: they disagree on "
        f"{random.disagreement:.1%}. A pass then says little about these masks, or about the model."
    ]


def _broken_classes(
    run: "StoredRun", judged: Evidence, evidence: Evidence, verdict: Verdict
) -> list[str]:
    """Only where the class is surely over ε, with the risk shared among all classes."""
    if verdict.clauses[0].status == "fail":
        return []
    risk, broken = verdict.contract.delta / len(run.classes), {}
    for inputs, kind in ((judged, "boundary"), (evidence, "held-out")):
        for index in np.unique(inputs.reference[inputs.differs]).tolist():
            own = inputs[inputs.reference == index]
            if (least := own.interval(risk)[0]) > verdict.contract.epsilon and index not in broken:
                lost = f"{own.differs.sum():,} of its {len(own):,} {kind} inputs"
                broken[index] = (
                    f"The components lose the class '{run.classes[index]}': {lost} get another "
                    f"answer, so at least {least:.0%}. The overall figure hides that."
                )
    more = len(broken) - CLASSES_NAMED
    rest = [f"{more:,} more classes are over the limit."] if more > 0 else []
    return [*list(broken.values())[:CLASSES_NAMED], *rest]


def _unheard_classes(run: "StoredRun", judged: Evidence) -> list[str]:
    heard = set(judged.reference.tolist())
    if not (unheard := [name for at, name in enumerate(run.classes) if at not in heard]):
        return []
    return [
        f"There is no evidence about {listed(unheard)}: the reference gives that answer to none of "
        "the judged inputs."
    ]


def _few_units(run: "StoredRun", verdict: Verdict) -> list[str]:
    in_units, kept = run.weight_shares
    if in_units >= LEAST_IN_UNITS or kept <= verdict.size:  # a large head is in no component
        return []
    return [
        f"Units hold only {in_units:.0%} of the weights outside embedding tables. The size of "
        f"{verdict.size:.0%} counts units alone: the largest component keeps {kept:.0%} of all."
    ]


def _repeated_layers(run: "StoredRun") -> list[str]:
    """The first release stored a layer once for each time that it is applied."""
    if max(Counter(group.name for group in run.layout.groups).values()) == 1:
        return []
    return [
        "This run counts a layer once for each time that it is applied, so its size is wrong. "
        "Decompose the original model again."
    ]
