"""Scoring new rows for a verdict, and telling which rows are new."""

from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np

from saved_engine.data.copies import copy_keys, is_known
from saved_engine.data.dataset import Dataset, concat
from saved_engine.data.independence import (
    SPLITS,
    IndependentSplit,
    Sampling,
    group_keys,
    group_names,
)
from saved_engine.data.options import DataOptions
from saved_engine.data.skipping import unjudged_rows
from saved_engine.data.splits import unseen_rows
from saved_engine.data.storage import load_data
from saved_engine.errors import InputError
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.sources import read_excluded
from saved_engine.progress import Progress
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.evidence import Accuracy
from saved_engine.runs.judging import ScoredRows
from saved_engine.runs.record import Try
from saved_engine.runs.run import StoredRun
from saved_engine.runs.tries import now, rows_digest, sketch

GROUPS_UNKNOWN = (
    "This run came without its column '{0}', so these rows may be of groups that it learned from. "
    "Add --unseen if all their groups are new, or save the run again --with-columns '{0}'."
)


def score_new_rows(
    loaded: LoadedRun, data: Dataset, options: DataOptions, progress: Progress
) -> tuple[ScoredRows, Try]:
    """The inputs of `data` that neither the model nor the run has seen, and all its rows."""
    run, model, group_column = loaded.run, loaded.model, options.group_column
    excluded = read_excluded(options, run.store, progress, data)
    model.require_readable(data)
    data = model.in_own_order(data)
    seen = reduce(concat, filter(None, (_repair_examples(run), excluded)), run.data)
    both = concat(seen, data)
    old_copies, copies = np.split(copy_keys(both, model.view), [len(seen)])
    is_old, groups = is_known(both, _keys_without_content(loaded))[len(seen) :], None
    if group_column:
        group_names(data, group_column)
        old_groups, groups = np.split(
            group_keys(both, group_column, np.concatenate([old_copies, copies])), [len(seen)]
        )
        is_old |= np.isin(groups, np.concatenate([old_groups, groups[is_old]]))
    known = np.concatenate([old_copies, copies[is_old]])
    if not len(new := unseen_rows(copies, known)):
        raise InputError(
            f"Every row of {data.name} was used to make this run or train its model, or is a copy "
            "or in the group of one that was. Bring new rows, or leave out --data to judge the run "
            "on its own held-out set."
        )
    every = replace(loaded.score(data, progress), groups=groups)
    inputs, record = every[new].by_margin(), run.record
    with_copies = int((~np.isin(copies, known)).sum())
    is_named = record.training_rows_known or record.sampling.training_rows is not None
    groups_known = options.unseen or _has_groups(run, group_column)
    scored = ScoredRows(
        inputs,
        len(inputs),
        Accuracy.of(inputs.reference, inputs.labels),
        Sampling(with_copies, with_copies - len(new), group_column),
        is_unseen=is_named or options.unseen or bool(excluded),
        unjudged=unjudged_rows(data.skipped, len(data), len(data)),
        doubts=() if groups_known else (GROUPS_UNKNOWN.format(group_column),),
        as_they_come=every if len(new) < len(every) else None,  # old inputs come again too
    )
    keys = both.kind.plain_keys(both.subset(len(seen) + new))
    return scored, Try(
        rows_digest(keys), sketch(keys), record.digest, run.contract.kappa, "natural", now()
    )


def _has_groups(run: StoredRun, column: str | None) -> bool:
    """Whether its own rows' groups are known by name, if it has any."""
    if column is None or column != run.record.sampling.group_column:
        return True
    with suppress(InputError):
        return len(group_names(run.data, column)) > 0
    return False


def _repair_examples(run: StoredRun) -> Dataset | None:
    edit = run.plan.edit
    if isinstance(edit, RepairEdit) and run.store.find("data", edit.examples):
        return load_data(run.store, edit.examples)
    return None


def _keys_without_content(loaded: LoadedRun) -> np.ndarray:
    """Of the rows that trained the model, were excluded from the run, or repaired it."""
    run, keys = loaded.run, [np.array(loaded.run.plan.repair_keys, np.uint64)]
    if loaded.model.trained_on is not None:
        keys.append(loaded.model.trained_on)
    if split := run.plan.subject.split:
        keys.append(IndependentSplit.read(run.store.get(SPLITS, split)).excluded)
    return np.concatenate(keys)
