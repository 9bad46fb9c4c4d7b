"""The library's `Run`: a stored run, with what a notebook wants from it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from saved_engine.errors import DamagedError, InputError
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.exchange import import_zip, save_run
from saved_engine.runs.stored_run import StoredRun
from saved_engine.runs.summary import run_summary
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

RunSource = str | Path | StoredRun


class Run(StoredRun):
    @classmethod
    def from_stored(cls, run: StoredRun) -> Self:
        return cls(run.entry, run.store, run.contract, run.notes, run.cache)

    def complete(self, *, device: str | None = None, progress: Progress = silent) -> Self:
        """Gather the evidence beyond the verdict now, and not when it is first asked for."""
        with suppress(DamagedError):
            if self.is_whole and self.whole.verified():
                return self
        from saved_engine.pipeline.completion import complete

        self.cache.clear()
        complete(self, device=device, progress=progress)
        return self

    def _make_whole(self) -> Entry:
        on_cpu = self.record.device == "cpu"  # the user may have chosen that over a GPU
        return self.complete(device="cpu" if on_cpu else None).whole

    def summary(self) -> dict[str, Any]:
        """What `decompose`, `refine` and `check` print."""
        return run_summary(self)

    def figures(self) -> dict[str, "Figure"]:
        """The main figures by name."""
        from saved_engine.figures.gallery import gallery

        return gallery(self)

    def save(self, path: str | Path) -> Path:
        """Copy the run to a folder, or with its model and data to a file ending in `.zip`."""
        return save_run(self, Path(path))


def open_run(source: RunSource, store: Store | None = None) -> Run:
    """A run from its folder, its zip, its id or `example:NAME`."""
    if isinstance(source, StoredRun):
        return source if isinstance(source, Run) else Run.from_stored(source)
    store, path = store or Store(), Path(source).expanduser()
    if path.is_dir():
        entry = Entry.open(path)
    elif path.is_file():
        entry = import_zip(path, store)
    else:
        entry = stored_run(str(source), store).entry
    return Run.of(entry.verified(), store)


def delivered(
    made: StoredRun, out: str | Path | None, device: str | None = None, progress: Progress = silent
) -> Run:
    """A new run as the library returns it, copied to `out` if there is one."""
    run = Run.from_stored(made)
    if out:
        try:
            run.complete(device=device, progress=progress).save(out)
        except InputError as error:
            raise InputError(f"{error} The run itself is stored, as {run.id}.") from error
    return run
