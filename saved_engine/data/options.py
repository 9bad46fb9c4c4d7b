"""What a user can say about data beyond its name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from saved_engine.data.labels import LabelMap, parse_label_map
from saved_engine.options import comma_separated, option, positive


@dataclass(frozen=True)
class DataOptions:
    held_out: Any = option(None, "held-out data, in place of 40%% of --data", metavar="DATA")
    text_column: str | None = option(
        None, "A,B for sentence pairs; default: found by its name", metavar="NAME"
    )
    label_column: str | None = option(None, "default: found by its name", metavar="NAME")
    classes: Sequence[str] | None = option(
        None, "study only these", type=comma_separated(), metavar="A,B"
    )
    labels: LabelMap | None = option(
        None,
        "the model's class, by name or number, for each label; or in-order",
        type=parse_label_map,
        metavar="LABEL=CLASS,...",
    )
    max_rows: int | None = option(
        None, "use at most N rows of each source, chosen by content", type=positive, metavar="N"
    )
    group_column: str | None = option(
        None, "rows that share its value belong together, as a patient's do", metavar="NAME"
    )
    exclude: Any = option(None, "the model's training rows, never to be held out", metavar="DATA")

    unseen: bool = option(
        False, "your word that the model was not trained on this data", action="store_true"
    )
    columns: Sequence[str] | None = option(
        None, "the only input columns", type=comma_separated(), metavar="A,B"
    )
    ignore_columns: Sequence[str] | None = option(
        None, "never part of the input", type=comma_separated(), metavar="A,B"
    )
    encoding: str | None = option(None, "of a text file, as cp1251 or shift_jis", metavar="NAME")


# What says how to read a file, as against how to split it or which of its classes to study.
READING = ("text_column", "label_column", "max_rows", "columns", "ignore_columns", "encoding")
JUDGING = ("group_column", "exclude", "unseen")
