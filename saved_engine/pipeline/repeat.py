"""Computing a run again from its record alone, with no cached stage."""

import tempfile
from dataclasses import replace
from typing import Any

from saved_engine.errors import InputError
from saved_engine.pipeline.execute import execute
from saved_engine.progress import Progress, silent
from saved_engine.runs.edits import RefitEdit
from saved_engine.runs.exchange import subject_entries
from saved_engine.runs.run import StoredRun, building_parts
from saved_engine.runs.tries import Tries
from saved_engine.storage.store import Store


def repeat(
    run: StoredRun, *, device: str | None = None, progress: Progress = silent
) -> dict[str, Any]:
    """Both verdicts, and how far the masks agree. The new run is not kept."""
    if run.plan.edit and not isinstance(run.plan.edit, RefitEdit):
        raise InputError(
            f"This run is an edit ({run.plan.edit.title}) of {run.plan.parent}. Repeat that "
            "run, and then make the edit again."
        )
    needed = [*subject_entries(run.store, run.plan.subject).items()]
    needed += [("runs", run.store.get("runs", n)) for n in {run.plan.parent, run.plan.root} if n]
    with tempfile.TemporaryDirectory() as home:
        empty = Store(home, with_shipped=False)
        for kind, entry in needed:
            empty.ensure(kind, entry.id, entry.copier())
        Tries(empty, run.record.model).keep(run.tries.on_rows_of(run.this_try).values())
        todays_plan = replace(run.plan)  # a copy is for the present engine
        masks = run.masks if run.plan.settings.given else None
        again = execute(empty, todays_plan, run.contract, device, progress, masks=masks)
        return {
            "stored": building_parts(lambda: run.verdict().to_json()),
            "repeated": again.verdict().to_json(),
            "same_engine": todays_plan.engine == run.plan.engine,
            "same_units": float((again.masks == run.masks).mean()),
        }
