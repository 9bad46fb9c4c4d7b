"""What is asked for, and the results that the store has. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from saved_engine.components.bundles import FORMATS, ExportRecord, ExportRequest
from saved_engine.components.reuse import COMPACT_FLOPS, agreement_in_words, answer_names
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


@dataclass(frozen=True, eq=False)
class CompactRequest:
    run: StoredRun
    chosen: list[int]
    options: CompactOptions

    @classmethod
    def of(
        cls, run: StoredRun, classes: Sequence[str], options: CompactOptions
    ) -> "CompactRequest":
        return cls(run, ExportRequest.of(run, classes, options.format).chosen, options)

    @property
    def answers(self) -> list[str]:
        return answer_names([self.run.classes[at] for at in self.chosen])

    @property
    def key(self) -> tuple[Any, ...]:
        return self.run.contract, self.chosen, self.options

    def find(self) -> Entry | None:
        return self.run.find(COMPACT, *self.key)

    def at(self, flops: float) -> "CompactRequest":
        return replace(self, options=replace(self.options, flops=flops))

    def curve(self) -> pd.DataFrame:
        """A row for each of BUDGETS that has been made, after one for the reference if any has."""
        entries = filter(None, (self.at(flops).find() for flops in BUDGETS))
        made = [entry.record(ExportRecord) for entry in entries]
        if not made:
            return pd.DataFrame()
        # Each was timed in turns with the reference, so speed-ups compare under any load.
        of_reference = min(one.reference["batch_latency_ms"] for one in made)
        rows = [
            {"network": "reference", "latency": of_reference, "disagreement": 0.0, "bound": 0.0}
        ]
        for own in (one.exported[0] for one in made):
            rows.append(
                {
                    "network": f"{own['flops_share']:.0%} of the FLOPs",
                    "latency": of_reference / own["speed_up"],
                    "disagreement": own["chosen_disagreement"],
                    "bound": own["chosen_bound"],
                }
            )
        return pd.DataFrame(rows)


def in_words(made: dict[str, Any]) -> str:
    return (
        "{lead} It takes {flops_share:.0%} of the reference's FLOPs, and runs {speed_up:.1f} times "
        "as fast on a batch."
    ).format(lead=agreement_in_words(made), **made)
