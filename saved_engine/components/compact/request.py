"""What is asked for, and the results that the store has. Needs no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from saved_engine.components.bundles import FORMATS, ExportRecord
from saved_engine.components.reuse import COMPACT_FLOPS, agreement_in_words
from saved_engine.data.class_names import class_indices
from saved_engine.errors import InputError
from saved_engine.options import option, positive
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import Entry

BUDGETS = (0.2, 0.35, 0.5, 0.75)  # that the page offers
COMPACT = Part(
    "compact", ExportRecord, "saved_engine.components.compact.making:write", is_cache=True
)


@dataclass(frozen=True)
class CompactOptions:
    flops: float = option(
        COMPACT_FLOPS, "the most FLOPs, as a share of the reference's", type=float
    )
    format: str = option("pt2", "of the file", choices=FORMATS)
    distil: bool = True  # without it, only the head is trained
    steps: int = option(1000, "of learning the mask and distilling", type=positive)
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.flops <= 1:
            raise InputError(f"--flops is {self.flops}. Give a share above 0 and up to 1, as 0.5.")
        if self.steps < 1:
            raise InputError("--steps must be at least 1.")


def by_budget(
    run: StoredRun, classes: Sequence[str], options: CompactOptions
) -> dict[float, Entry]:
    """What has been made with these options, at each of BUDGETS."""
    key = run.contract, class_indices(run.classes, classes)
    found = {flops: run.find(COMPACT, *key, replace(options, flops=flops)) for flops in BUDGETS}
    return {flops: entry for flops, entry in found.items() if entry}


def curve(entries: Iterable[Entry]) -> pd.DataFrame:
    """Each was timed in turns with the reference, so speed-ups compare under any load."""
    made = [entry.record(ExportRecord) for entry in entries]
    of_reference = min(one.reference["batch_latency_ms"] for one in made)
    table = pd.DataFrame(one.exported[0] for one in made)
    return table.assign(latency=of_reference / table["speed_up"], reference_latency=of_reference)


def in_words(made: dict[str, Any]) -> str:
    return (
        "{lead} It takes {flops_share:.0%} of the reference's FLOPs, and runs {speed_up:.1f} times "
        "as fast on a batch."
    ).format(lead=agreement_in_words(made), **made)
