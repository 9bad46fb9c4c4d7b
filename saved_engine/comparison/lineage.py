"""What aware training changed, in words."""

from collections.abc import Sequence

from saved_engine.aware.lineage import aware_origin
from saved_engine.aware.options import PENALTIES
from saved_engine.comparison.results import Series
from saved_engine.contract import Contract
from saved_engine.runs.run import StoredRun


def stage_names(line: Sequence[StoredRun]) -> list[str]:
    """For the runs of `before_and_after`."""
    origins = [aware_origin(run) or {} for run in line[1:]]
    names = [f"After: {PENALTIES[one['penalty']].lower()}" for one in origins]
    if len(set(names)) < len(names):
        details = zip(names, origins, line[1:], strict=True)
        names = [f"{name}, {one['steps']:,} steps ({run.id[:6]})" for name, one, run in details]
    return ["Before", *(names if len(names) > 1 else ["After"])]


def change(before: Series, after: Series, contract: Contract) -> str:
    """What aware training gained and what it cost, in words."""
    old, new = before.results[0], after.results[0]
    text = (
        f"Disagreement went from {old.disagreement:.1%} to {new.disagreement:.1%} (verdict: "
        f"{old.status}, now {new.status}), and the reference's "
        f"accuracy from {old.reference_accuracy:.1%} to {new.reference_accuracy:.1%}. "
    )
    if new.random_masks <= contract.epsilon:
        return text + "Random masks are within the limit too, so the masks matter little."
    return text + f"Random masks still disagree on {new.random_masks:.1%}."
