"""From the model and the data that a user names to a matched pair, ready to be stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine.data import Dataset, concat, read_data
from saved_engine.data.labels import LabelMap, match_labels
from saved_engine.data.splits import Split, split_rows
from saved_engine.data.storage import load_data, store_data
from saved_engine.errors import InputError
from saved_engine.models.options import ModelOptions
from saved_engine.progress import Progress
from saved_engine.runs.plan import Subject
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from saved_engine.models.model import Model


@dataclass(frozen=True)
class DataOptions:
    held_out: Any = None  # more data, to be the held-out part in place of a 60/40 split
    text_column: str | None = None
    label_column: str | None = None
    classes: Sequence[str] | None = None  # study only these
    labels: LabelMap | None = None  # label → the model's class, or "in-order"
    max_rows: int | None = None  # of each source, chosen by content and not by seed


def sort_options(options: dict[str, Any], *kinds: type) -> list[Any]:
    """Deal keyword options out to the dataclasses that have them. None means the default."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = [name for group in names for name in group]
    if unknown := sorted(set(options) - set(known)):
        raise InputError(f"There is no option '{unknown[0]}'. Use: {', '.join(known)}.")
    return [
        kind(**{name: options[name] for name in group if options.get(name) is not None})
        for kind, group in zip(kinds, names, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Prepared:
    data: Dataset
    held_out_from: int | None = None
    model: "Model | None" = None
    notes: list[str] = field(default_factory=list)

    @property
    def split(self) -> Split:
        trained_on = self.model.trained_on if self.model else None
        keys = self.data.rows["key"].to_numpy()
        return split_rows(keys, held_out_from=self.held_out_from, trained_on=trained_on)

    def stored(self, store: Store) -> Subject:
        """Images are stored at their own size if that is smaller than the model's."""
        assert self.model is not None
        self.split.checked()
        spec = self.model.image
        if spec and (shapes := self.data.images.shapes)[:, 1:].max() <= spec.height:
            spec = None if (shapes == shapes[0]).all() else spec
        data = store_data(store, self.data, spec)
        return Subject(self.model.store_in(store), data, self.held_out_from)


def prepare_data(source: Any, options: DataOptions, store: Store, progress: Progress) -> Prepared:
    data = read_source(source, options, store, progress)
    if options.held_out is None:
        return Prepared(data)
    return Prepared(
        concat(data, read_source(options.held_out, options, store, progress)), len(data)
    )


def read_source(
    source: Any, options: DataOptions, store: Store, progress: Progress, *, labelled: bool = True
) -> Dataset:
    if isinstance(source, str) and source.startswith("stored:"):
        source = load_data(store, source.removeprefix("stored:"))
    columns: dict[str, Any] = {
        "text_column": options.text_column,
        "label_column": options.label_column,
    }
    data = read_data(source, **columns, labelled=labelled, progress=progress)
    if options.max_rows is None or len(data) <= options.max_rows:
        return data
    chosen = np.sort(np.argsort(data.rows["key"].to_numpy(), kind="stable")[: options.max_rows])
    skipped = data.skipped | {"beyond the row limit": len(data) - options.max_rows}
    return replace(data.subset(chosen), skipped=skipped)


def with_model(
    read: Prepared, source: Any, options: DataOptions, model_options: ModelOptions, store: Store
) -> Prepared:
    from saved_engine.models.loading import load_model

    model = load_model(source, read.data, store, model_options)
    model.require_readable(read.data)
    prepared, outputs = narrowed(read, model.classes, options, model.aliases)
    if not model.training_rows_known:
        prepared.notes.append(
            "SAVED did not train this model, so it cannot know its training rows. The verdict "
            "holds only if the model was not trained on this data."
        )
    return replace(prepared, model=model.select(outputs, list(prepared.data.classes)))


def narrowed(
    read: Prepared, classes: Sequence[str], options: DataOptions, aliases: dict[str, int]
) -> tuple[Prepared, list[int]]:
    """The rows whose labels are among the chosen `classes`, and those classes' positions."""
    matched = match_labels(
        read.data, classes, aliases=aliases, mapping=options.labels, chosen=options.classes
    )
    start = read.held_out_from
    start = None if start is None else int(matched.kept[:start].sum())
    skipped = [f"Skipped, {reason}: {count:,}." for reason, count in matched.data.skipped.items()]
    return Prepared(matched.data, start, notes=skipped + matched.notes), matched.outputs
