"""From the model and the data that a user names to a matched pair, ready to be stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine.data import Dataset, concat, read_data, remarks
from saved_engine.data.copies import ModelView
from saved_engine.data.independence import IndependentSplit, group_names
from saved_engine.data.labels import match_labels
from saved_engine.data.options import READING, DataOptions
from saved_engine.data.skipping import BEYOND_LIMIT, skipped_in_words
from saved_engine.data.splits import Split, split_rows
from saved_engine.data.storage import load_data, store_data
from saved_engine.models.options import ModelOptions
from saved_engine.options import refuse_unused
from saved_engine.progress import Progress
from saved_engine.runs.plan import Subject
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from saved_engine.models.model import Model


@dataclass(frozen=True, eq=False)
class MatchedSources:
    """Data whose labels are the model's classes, with notes on how both were read."""

    data: Dataset
    held_out_from: int | None = None
    model: "Model | None" = None
    notes: list[str] = field(default_factory=list)
    excluded: Dataset | None = None
    group_column: str | None = None
    unseen: bool = False
    shipped: bool = False  # an example keeps the split that its shipped runs have

    @cached_property
    def independent(self) -> IndependentSplit:
        trained_on = self.model.trained_on if self.model else None
        if self.shipped:
            return IndependentSplit(
                split_rows(self.data.rows["key"].to_numpy(), trained_on=trained_on)
            )
        return IndependentSplit.of(
            self.data,
            self.model.view if self.model else ModelView(),
            held_out_from=self.held_out_from,
            trained_on=trained_on,
            excluded=self.excluded,
            group_column=self.group_column,
        )

    @property
    def split(self) -> Split:
        return self.independent.split

    @property
    def is_vouched_for(self) -> bool:
        """Whether the user has said, one way or another, which rows the model has not seen."""
        return self.unseen or bool(self.excluded) or self.held_out_from is not None

    @property
    def all_notes(self) -> list[str]:
        scarce = remarks.on_scarce_classes(self.data, self.split.held_out)
        return [*self.notes, *self.independent.sampling.notes, *scarce]

    def stored(self, store: Store) -> Subject:
        """Images are stored at their own size if that is smaller than the model's."""
        assert self.model is not None
        self.split.checked()
        spec = self.model.image
        if spec and (shapes := self.data.images.shapes)[:, 1:].max() <= spec.height:
            spec = None if (shapes == shapes[0]).all() else spec
        data = store_data(store, self.data, spec)
        subject = Subject(self.model.store_in(store), data, self.held_out_from, unseen=self.unseen)
        if self.independent.follows_from(self.data, self.held_out_from, self.model.trained_on):
            return subject
        return replace(subject, split=self.independent.store_in(store))


def prepare_data(
    source: Any, options: DataOptions, store: Store, progress: Progress
) -> MatchedSources:
    data = read_source(source, options, store, progress)
    refuse_table_options(options, data, source, options.held_out, options.exclude)
    start = None
    if options.held_out is not None:
        of_fit = {f"{reason}, in the fit rows": count for reason, count in data.skipped.items()}
        data = replace(data, skipped=of_fit)  # those have no bearing on a verdict
        data, start = (
            concat(data, read_source(options.held_out, options, store, progress)),
            len(data),
        )
    if options.group_column:
        group_names(data, options.group_column)
    as_given = all(one is None for one in (start, options.exclude, options.group_column))
    return MatchedSources(
        data,
        start,
        excluded=read_excluded(options, store, progress),
        group_column=options.group_column,
        unseen=options.unseen,
        shipped=as_given and isinstance(source, str) and source.startswith("example:"),
    )


def refuse_table_options(options: DataOptions, data: Dataset, *sources: Any) -> None:
    def is_ready(source: Any) -> bool:
        named = str(source) if isinstance(source, str | Path) else ""
        return isinstance(source, Dataset | None) or named.startswith(("example:", "stored:"))

    of_tables = {name: getattr(options, name) for name in READING if name != "max_rows"}
    if all(map(is_ready, sources)):
        refuse_unused("on data that has been read already", **of_tables)
    if data.kind.has_pixels:
        refuse_unused("on images", text_column=options.text_column, columns=options.columns)


def read_excluded(options: DataOptions, store: Store, progress: Progress) -> Dataset | None:
    if options.exclude is None:
        return None
    unlimited = replace(options, max_rows=None)
    return read_source(options.exclude, unlimited, store, progress, labelled=False)


def read_source(
    source: Any, options: DataOptions, store: Store, progress: Progress, *, labelled: bool = True
) -> Dataset:
    if isinstance(source, str) and source.startswith("stored:"):
        source = load_data(store, source.removeprefix("stored:"))
    data = read_data(
        source,
        text_column=options.text_column,
        label_column=options.label_column,
        group_column=options.group_column,
        columns=options.columns,
        ignore_columns=options.ignore_columns,
        encoding=options.encoding,
        labelled=labelled,
        progress=progress,
    )
    if options.max_rows is None or len(data) <= options.max_rows:
        return data
    chosen = np.sort(np.argsort(data.rows["key"].to_numpy(), kind="stable")[: options.max_rows])
    skipped = data.skipped | {BEYOND_LIMIT: len(data) - options.max_rows}
    return replace(data.subset(chosen), skipped=skipped)


def with_model(
    read: MatchedSources,
    source: Any,
    options: DataOptions,
    model_options: ModelOptions,
    store: Store,
) -> MatchedSources:
    from saved_engine.models.loading import load_model

    model = load_model(source, read.data, store, model_options)
    model.require_readable(read.data)
    read = replace(read, data=model.in_own_order(read.data))
    prepared, outputs = narrowed(read, model.classes, options, model.aliases)
    prepared.notes.extend([*model.notes, *model.on_truncation(prepared.data)])
    if not (model.training_rows_known or read.is_vouched_for):
        prepared.notes.append(
            "SAVED did not train this model, so it cannot know its training rows. The verdict "
            "holds only if the model was not trained on this data. Name its rows with --exclude."
        )
    return replace(prepared, model=model.select(outputs, list(prepared.data.classes)))


def narrowed(
    read: MatchedSources, classes: Sequence[str], options: DataOptions, aliases: dict[str, int]
) -> tuple[MatchedSources, list[int]]:
    """The rows whose labels are among the chosen `classes`, and those classes' positions."""
    matched = match_labels(
        read.data, classes, aliases=aliases, mapping=options.labels, chosen=options.classes
    )
    start = read.held_out_from
    start = None if start is None else int(matched.kept[:start].sum())
    skipped = skipped_in_words(matched.data.skipped)
    notes = [*read.data.notes, *skipped, *remarks.on_spelling(read.data), *matched.notes]
    return replace(read, data=matched.data, held_out_from=start, notes=notes), matched.outputs
