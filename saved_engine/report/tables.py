"""A run's tables, for the report and for download."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from saved_engine.analysis import samples
from saved_engine.components.detectors import detector_table
from saved_engine.data.tables import to_csv
from saved_engine.runs.run import StoredRun

CLAUSES = {
    "fidelity": "Disagreement on the boundary, upper bound (ε)",
    "overlap": "Overlap of the worst pair (γ)",
    "size": "Size of the largest component (1 − η)",
}


def clauses(run: StoredRun) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Clause": CLAUSES[name],
            "Value": clause.value,
            "Limit": clause.limit,
            "Slack": clause.slack,
            "Result": clause.status,
        }
        for name, clause in run.verdict().clauses.items()
    )


def boundary_inputs(run: StoredRun) -> pd.DataFrame:
    """The inputs that the verdict rests on, the surest flips first."""
    return samples.table(run, samples.chosen(run)).reset_index()


def overlaps(run: StoredRun) -> pd.DataFrame:
    first, second = np.triu_indices(len(run.classes), 1)
    names = np.array(run.classes, dtype=object)
    pairs = {"First": names[first], "Second": names[second], "Overlap": run.overlaps[first, second]}
    return pd.DataFrame(pairs).sort_values("Overlap", ascending=False, kind="stable")


def scores(run: StoredRun) -> pd.DataFrame:
    """Every held-out input with every logit and score, from which the verdict can be recomputed."""
    sides = {"reference": run.evidence.logits, "component": run.evidence.scores}
    numbers = [
        pd.DataFrame(values, columns=[f"{side}: {name}" for name in run.classes])
        for side, values in sides.items()
    ]
    return pd.concat([samples.table(run, run.evidence).reset_index(), *numbers], axis=1)


TABLES: dict[str, Callable[[StoredRun], pd.DataFrame]] = {
    "clauses": clauses,
    "components": detector_table,
    "overlaps": overlaps,
    "boundary-inputs": boundary_inputs,
    "held-out-scores": scores,
}


def csv_bytes(table: pd.DataFrame) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    return to_csv(table).encode("utf-8-sig")


def download(run: StoredRun, name: str, with_columns: Sequence[str] = ()) -> bytes:
    return csv_bytes(TABLES[name](run.shareable(with_columns)))
