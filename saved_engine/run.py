"""The library's `Run`: a stored run, with what a notebook wants from it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from saved_engine.analysis import samples, slices
from saved_engine.data.class_names import class_indices
from saved_engine.data.dataset import Dataset
from saved_engine.data.single import one_input
from saved_engine.errors import DamagedError, InputError
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.exchange import adopt, has_other_masks, import_zip, save_run
from saved_engine.runs.sharing import shared_property
from saved_engine.runs.stored_run import StoredRun
from saved_engine.runs.summary import run_summary
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure
    from torch import nn

    from saved_engine.explanation import Explanation
    from saved_engine.pipeline.loaded_run import LoadedRun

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

    def explain(self, x: Any = None, *, row: int | None = None) -> "Explanation":
        """Why they answer so on `x` (a sentence, an image or a row of numbers), or on a `row`."""
        from saved_engine.explanation import Explanation

        if (x is None) == (row is None):
            raise InputError("Give one thing to explain: an input, or a row of the run's data.")
        if row is None:
            one = one_input(x, self.record.inputs)
        else:
            one = self.data.subset([samples.position_of(self, row)])
        return Explanation.of(self._loaded, one)

    def component(self, name: str | int, restore: Sequence[int] = ()) -> "nn.Module":
        """One class's cut network, which takes what an exported file takes and gives its score."""
        from saved_engine.models.scorer import Scorer

        return Scorer([self._loaded.component(self._index(name), list(restore))]).eval()

    def encode(self, x: Any) -> dict[str, np.ndarray]:
        """One input, or a `Dataset`, as the arrays that a component takes, in order."""
        from saved_engine.models.scorer import feed

        data = x if isinstance(x, Dataset) else one_input(x, self.record.inputs)
        return feed(self._loaded.model, data)

    def units(self, name: str | int) -> "DataFrame":
        """The units that one class keeps, the most important first."""
        from saved_engine.pipeline.unit_probes import survey_units

        index = self._index(name)
        return survey_units(self._loaded).ranking(self, index)

    def flips(self) -> "DataFrame":
        """The judged inputs on which the two disagree, with the data's other columns."""
        return samples.flips(self)

    def disagreement_by(self, column: str = slices.BY_CLASS) -> "DataFrame":
        """With intervals, by class or by any column of the data."""
        return slices.disagreement_by(self, column)

    @shared_property
    def _loaded(self) -> "LoadedRun":
        from saved_engine.pipeline.loaded_run import LoadedRun

        return LoadedRun.of(self)

    def _index(self, name: str | int) -> int:
        if name in range(len(self.classes)):
            return int(name)
        return class_indices(self.classes, [str(name)])[0]

    def save(self, path: str | Path) -> Path:
        """Copy the run to a folder, or with its model and data to a file ending in `.zip`."""
        return save_run(self, Path(path))


def open_run(source: RunSource, store: Store | None = None) -> Run:
    """A run from its folder, its zip, its id or `example:NAME`."""
    if isinstance(source, StoredRun):
        return source if isinstance(source, Run) else Run.from_stored(source)
    store, path = store or Store(), Path(source).expanduser()
    if path.is_file():
        run = import_zip(path, store)
    elif path.is_dir():
        run = StoredRun.of(Entry.open(path).verified(), store)
        if has_other_masks(run.entry, store):
            run = StoredRun.of(adopt(run.entry, store, {}), store)
    else:
        run = stored_run(str(source), store)
    run.entry.verified()
    return Run.from_stored(run)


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
