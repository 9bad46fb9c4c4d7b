"""What could mislead about a verdict, in words, with the run's own figures."""

import numpy as np

from saved_engine.masks.overlap import chance_overlap, overlap_floor
from saved_engine.runs.record import Measure
from saved_engine.runs.run import StoredRun

CLOSEST = 0.1  # of the boundary set


def caveats(run: StoredRun) -> list[tuple[str, str]]:
    """Each is a title and a few sentences. No user's text is in them."""
    return [_controls(run), _margins(run), _stress(run), _overlap(run), _size(run), _tries(run)]


def density(run: StoredRun) -> float:
    """The mean share of the units' cost that a mask keeps."""
    own = np.diagonal(run.shared.sum(0)).mean()
    return float(own / (run.layout.costs.sum() if run.structured else run.layout.total))


def total_cost(run: StoredRun, measure: Measure) -> tuple[float, float]:
    """The largest component's parameters or FLOPs, and all components', against the reference's."""
    each = run.record.counts.shares(measure)
    return float(each.max()), float(each.sum())


def _controls(run: StoredRun) -> tuple[str, str]:
    controls = run.controls
    random, empty = controls.random, controls.no_units
    easy = random.disagreement <= run.contract.epsilon
    meaning = "is within the limit too, so a pass says little" if easy else "is over the limit"
    return (
        "Would any masks do?",
        f"Random masks of this size, fitted alike, disagree on {random.disagreement:.1%}, "
        f"which {meaning}. With no units at all it is {empty.disagreement:.1%}. These are on "
        f"the lowest {controls.kappa:.0%} of margins, where the run's own masks disagree on "
        f"{run.boundary_set(controls.kappa).rate.value:.1%}.",
    )


def _margins(run: StoredRun) -> tuple[str, str]:
    verdict, near = run.verdict(), run.boundary_set(run.contract.kappa)
    closest = run.evidence.differs[: max(1, int(CLOSEST * len(near)))]
    return (
        "It depends on the margin",
        f"The boundary set holds {verdict.margins_in_words}. In "
        f"its closest tenth, disagreement is {closest.mean():.0%}. At a margin of zero it tends to "
        "50% for any model that is not an exact copy.",
    )


def _stress(run: StoredRun) -> tuple[str, str]:
    stress = run.under(run.contract.changed(judged_on="stress")).judged
    return (
        "Generated inputs are another test",
        f"On {len(stress):,} held-out inputs pushed towards the boundary, disagreement is "
        f"{stress.rate.value:.1%}. The contract can be judged on those instead.",
    )


def _overlap(run: StoredRun) -> tuple[str, str]:
    kept, classes = density(run), len(run.classes)
    text = (
        f"Independent random masks of this size overlap by {chance_overlap(kept):.2f}, and no "
        f"{classes} masks of this size can all stay under {overlap_floor(kept, classes):.2f}. "
        f"The worst pair here overlaps by {run.overlap:.2f}."
    )
    if (size := run.plan.size(classes)) < run.plan.settings.shrink * (1 - run.plan.eta):
        text += (
            f" To reach the overlap limit, the masks were made smaller: {size:.0%} of the units."
        )
    return "Overlap has a chance level", text


def _size(run: StoredRun) -> tuple[str, str]:
    counts = run.record.counts.reference
    (largest, together), (flops, all_flops) = (total_cost(run, m) for m in ("parameters", "flops"))
    return (
        "Size counts units only",
        f"Units hold {counts.unit_parameters / counts.parameters:.0%} of the parameters. With "
        f"the shared ones counted, the largest component has {largest:.0%} of the reference's "
        f"parameters and needs up to {flops:.0%} of its FLOPs. All {len(run.classes)} together "
        f"have {together:.1f}× the parameters and {all_flops:.1f}× the FLOPs.",
    )


def _tries(run: StoredRun) -> tuple[str, str]:
    verdict = run.verdict()
    text = (
        f"This is try {verdict.try_number} on these held-out rows, and it takes {verdict.risk:.2g} "
        f"of the risk of {run.contract.delta:g} that all tries share. Other masks or another κ "
        "make a new try, with a wider bound. Fresh rows start anew."
    )
    if not run.record.training_rows_known and run.record.sampling.training_rows is None:
        text += " The model's training rows are unknown; the bound assumes none is held out."
    return "All tries share one risk", " ".join([text, *run.record.sampling.notes])
