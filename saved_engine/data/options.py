"""What a user can say about data beyond its name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from saved_engine.data.headers import KNOWN_NAMES
from saved_engine.data.labels import LabelMap, parse_label_map
from saved_engine.data.schema import Schema
from saved_engine.errors import InputError
from saved_engine.options import comma_separated, option, positive

NAMES: dict[str, Any] = {"type": comma_separated(), "metavar": "A,B"}
CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}


@dataclass(frozen=True)
class DataOptions:
    held_out: Any = option(None, "held-out data, in place of 40%% of --data", metavar="DATA")
    text_column: str | None = option(
        None, "A,B for sentence pairs; default: found by its name", metavar="NAME"
    )
    label_column: str | None = option(None, "default: found by its name", metavar="NAME")
    classes: Sequence[str] | None = option(None, "study only these", **NAMES)
    labels: LabelMap | None = option(
        None,
        "the model's class, by name or number, for each label; or in-order",
        type=parse_label_map,
        metavar="LABEL=CLASS,...",
    )
    max_rows: int | None = option(None, "sample each source to N rows", type=positive, metavar="N")
    group_column: str | None = option(
        None, "rows that share its value belong together, as a patient's do", metavar="NAME"
    )
    exclude: Any = option(None, "the model's training rows, never to be held out", metavar="DATA")
    unseen: bool = option(
        False, "your word that the model was not trained on this data", action="store_true"
    )
    columns: Sequence[str] | None = option(None, "the only input columns", **NAMES)
    ignore_columns: Sequence[str] | None = option(None, "never part of the input", **NAMES)
    encoding: str | None = option(None, "of a text file, as cp1251 or shift_jis", metavar="NAME")
    categories: Sequence[str] | None = option(None, "columns to take as categories", **NAMES)
    decimal: str | None = option(None, "the decimal mark, . or ,", metavar="MARK")
    date_order: str | None = option(None, "dmy or mdy, for 01/02/2024", metavar="ORDER")

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"--{name.replace('_', '-')} must be one of {choices}.")


# What says how to read a file, as against how to split it or which of its classes to study.
OF_COLUMNS = ("text_column", "label_column", "columns", "ignore_columns", "categories")
OF_TABLES = (*OF_COLUMNS, *CHOICES, "encoding")
READING = (*OF_TABLES, "max_rows")
JUDGING = ("group_column", "exclude", "unseen")


@dataclass(frozen=True)
class Reading(DataOptions):
    """All that a reader goes by."""

    labelled: bool = True  # then each row needs a label
    known: Schema = ()  # the inputs, where a model or other data has settled them
    familiar: Sequence[str] = KNOWN_NAMES

    @property
    def named(self) -> list[str]:
        """The columns whose role is settled, but for the label."""
        lists = (self.columns, self.ignore_columns, self.categories)
        given = [name for names in lists for name in names or ()]
        given += [column.name for column in self.known]
        return list(filter(None, (self.group_column, *(self.text_column or "").split(","), *given)))

    @property
    def expected(self) -> list[str]:
        """Names that help to find the header."""
        return [*self.familiar, *self.named, *filter(None, [self.label_column])]
