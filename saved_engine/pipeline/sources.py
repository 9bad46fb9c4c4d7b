"""From the model and the data that a user names to a matched pair, ready to be stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine.data import Dataset, concat, remarks
from saved_engine.data.class_names import refuse_twins
from saved_engine.data.copies import ModelView
from saved_engine.data.image_files import decoded, is_undecoded
from saved_engine.data.independence import IndependentSplit, group_names
from saved_engine.data.labels import IN_ORDER, Matched, match_labels, with_class_names
from saved_engine.data.options import OF_TABLES, DataOptions, Reading
from saved_engine.data.reading import open_data
from saved_engine.data.schema import Column, columns_of
from saved_engine.data.skipping import BEYOND_LIMIT, MISSING_VALUE, UNREAD, gaps, skipped_in_words
from saved_engine.data.splits import Split, split_rows
from saved_engine.data.storage import load_data, store_data
from saved_engine.models.options import ModelOptions
from saved_engine.models.record import ModelRecord, stored_entry
from saved_engine.options import refuse_unused
from saved_engine.progress import Progress, silent
from saved_engine.runs.plan import Subject
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import digest
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from saved_engine.models.model import Model

GLANCED_IMAGES = 64  # tell a model that states no size what size they are


@dataclass(frozen=True, eq=False)
class MatchedSources:
    """Data whose labels are the model's classes, with notes on how both were read."""

    data: Dataset
    matched: Matched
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


@dataclass(frozen=True, eq=False)
class OpenedSources:
    """The data and any held-out data. No image is decoded until the cheap checks have passed."""

    parts: list[Dataset]
    options: DataOptions
    store: Store
    progress: Progress
    shipped: bool

    @cached_property
    def data(self) -> Dataset:
        return reduce(concat, self.parts)


def prepare_data(
    source: Any, options: DataOptions, store: Store, progress: Progress, model: Any = None
) -> OpenedSources:
    """If SAVED made the `model`, tables are read by its columns."""
    entry = stored_entry(str(model), store) if isinstance(model, str | Path) else None
    made = entry.record(ModelRecord) if entry and "family" in entry.manifest else model
    known = columns_of(made) if hasattr(made, "aliases") else ()
    needs = None if model is None else known
    reading = Reading(**vars(options), known=known)
    parts = [_opened(source, reading, store, needs)]
    refuse_table_options(options, parts[0], source, options.held_out, options.exclude)
    if options.held_out is not None:
        reading = replace(reading, known=known or parts[0].schema)
        parts.append(_opened(options.held_out, reading, store, needs))
    as_given = all(one is None for one in (options.held_out, options.exclude, options.group_column))
    is_example = isinstance(source, str) and source.startswith("example:")
    read = OpenedSources(parts, options, store, progress, as_given and is_example)
    if options.group_column:
        group_names(read.data, options.group_column)
    return read


def new_rows(
    run: StoredRun, source: Any, options: DataOptions, progress: Progress
) -> tuple[Dataset, list[str]]:
    """Read as the run's own were, with labels optional; and what the user must be warned of."""
    model = run.store.get("models", run.plan.subject.model).record(ModelRecord)
    known = columns_of(model) or (run.data.schema if model.features else ())
    reading = Reading(**vars(options), labelled=False, known=known)
    rows = _opened(source, reading, run.store, known)
    refuse_table_options(options, rows, source, options.exclude)
    rows = with_class_names(decoded(rows, progress), run.classes, model.aliases)
    doubts = skipped_in_words(rows.skipped) if gaps(rows.skipped) else []
    return rows, doubts + remarks.on_unknown_categories(rows, known)


def content_of(options: dict[str, Any]) -> str:
    """It changes whenever one of the files or folders that these options name is written to."""
    given = (str(options.get(name) or "") for name in ("data", "held_out", "exclude", "model"))
    named = {Path(at).expanduser() for one in given for at in (one, one.rpartition(":")[0]) if at}
    files = sorted(file for path in named for file in (path, *path.rglob("*")) if file.is_file())
    return digest([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def refuse_table_options(options: DataOptions, data: Dataset, *sources: Any) -> None:
    def is_ready(source: Any) -> bool:
        named = str(source) if isinstance(source, str | Path) else ""
        return isinstance(source, Dataset | None) or named.startswith(("example:", "stored:"))

    if all(map(is_ready, sources)):
        of_tables = {name: getattr(options, name) for name in OF_TABLES}
        refuse_unused("on data that has been read already", **of_tables)
    if data.kind.has_pixels:
        refuse_unused("on images", text_column=options.text_column, columns=options.columns)


def read_excluded(
    options: DataOptions, store: Store, progress: Progress, like: Dataset
) -> Dataset | None:
    if options.exclude is None:
        return None
    reading = Reading(**vars(replace(options, max_rows=None)), labelled=False, known=like.schema)
    return decoded(_opened(options.exclude, reading, store), progress)


def read_source(source: Any, options: DataOptions, store: Store, progress: Progress) -> Dataset:
    return decoded(_opened(source, Reading(**vars(options)), store), progress)


def _opened(
    source: Any, reading: Reading, store: Store, needs: Sequence[Column] | None = None
) -> Dataset:
    """`needs` are a model's columns, as far as known. Rows with a gap that it cannot fill go."""
    if isinstance(source, str) and source.startswith("stored:"):
        source = load_data(store, source.removeprefix("stored:"))
    data = open_data(source, reading).with_columns(reading.known)
    if data.schema and needs is not None and all(column.fill is None for column in needs):
        data = data.only(~np.isnan(np.asarray(data.items)).any(axis=1), MISSING_VALUE).with_rows()
    ranks = data.rows["key"].to_numpy().argsort(kind="stable").argsort()
    limit = reading.max_rows or len(data)
    return data.only(ranks < limit, UNREAD if is_undecoded(data) else BEYOND_LIMIT)


def with_model(read: OpenedSources, source: Any, options: ModelOptions) -> MatchedSources:
    from saved_engine.models.loading import load_model

    data = read.data
    if is_undecoded(data):
        data = decoded(data.subset(range(0, len(data), 1 + len(data) // GLANCED_IMAGES)), silent)
    model = load_model(source, data, read.store, options)
    model.require_readable(data)
    prepared = _matched(read, model.classes, model.aliases)
    notes = [*prepared.notes, *model.notes, *model.on_truncation(prepared.data)]
    notes += remarks.on_unknown_categories(prepared.data, model.columns)
    if not (model.training_rows_known or prepared.is_vouched_for):
        notes.append(
            "SAVED did not train this model, so it cannot know its training rows. The verdict "
            "holds only if the model was not trained on this data. Name its rows with --exclude."
        )
    names = prepared.matched.names
    return replace(prepared, model=model.select([*names], [*names.values()]), notes=notes)


def without_model(read: OpenedSources) -> MatchedSources:
    data = read.data
    if not (data.numbered or read.options.labels):
        refuse_twins(data.classes, f"Among the labels of {data.name}", f"--labels {IN_ORDER}")
    return _matched(read, data.classes, {})


def _matched(
    read: OpenedSources, classes: Sequence[str], aliases: dict[str, int]
) -> MatchedSources:
    """The rows whose labels are among the chosen `classes`."""
    options, progress = read.options, read.progress
    matched = match_labels(
        read.data, classes, aliases=aliases, mapping=options.labels, chosen=options.classes
    )
    data, *others = (decoded(matched.applied_to(part), progress) for part in read.parts)
    start, notes = len(data) if others else None, [*read.data.notes, *matched.notes]
    for held in others:
        notes.append(
            f"{data.name} has {len(data):,} fit rows, and {held.name} {len(held):,} to hold out."
        )
        of_fit = {f"{reason}, in the fit rows": count for reason, count in data.skipped.items()}
        name = f"{data.name} and {held.name}"
        data = concat(replace(data, name=name, skipped=of_fit), held)  # no bearing on a verdict
    return MatchedSources(
        data,
        matched,
        start,
        notes=notes + skipped_in_words(data.skipped),
        excluded=read_excluded(options, read.store, progress, data),
        group_column=options.group_column,
        unseen=options.unseen,
        shipped=read.shipped,
    )
