"""Computing a run again from its record alone, with no cached stage."""

import tempfile
from typing import Any

from saved_engine.errors import InputError
from saved_engine.pipeline.execute import execute
from saved_engine.progress import Progress, silent
from saved_engine.runs.run import Run
from saved_engine.storage.store import Store


def repeat(run: Run, *, device: str | None = None, progress: Progress = silent) -> dict[str, Any]:
    """Both verdicts, and how far the masks agree. The new run is not kept."""
    if run.plan.edit:
        raise InputError(
            f"This run is an edit ({run.plan.edit['title']}) of {run.plan.parent}. Repeat that "
            "run, and then make the edit again."
        )
    needed = [("models", run.plan.subject.model), ("data", run.plan.subject.data)]
    needed += [("runs", run.plan.parent)] if run.plan.parent else []
    with tempfile.TemporaryDirectory() as home:
        empty = Store(home, with_shipped=False)
        for kind, name in needed:
            empty.ensure(kind, name, run.store.get(kind, name).copier())
        again = execute(empty, run.plan, run.contract, device=device, progress=progress)
        return {
            "stored": run.verdict().to_json(),
            "repeated": again.verdict().to_json(),
            "same_units": float((again.masks == run.masks).mean()),
        }
