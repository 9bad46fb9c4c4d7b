"""The library's `Run`: a stored run that computes whatever it is asked for."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from saved_engine.analysis import samples, slices
from saved_engine.analysis.class_survey import CLASS_SURVEY
from saved_engine.analysis.curve import fill_curve
from saved_engine.analysis.unit_survey import UnitSurvey
from saved_engine.contract import Contract
from saved_engine.data.class_names import class_indices
from saved_engine.data.dataset import Dataset
from saved_engine.data.reading import read_one
from saved_engine.errors import InputError
from saved_engine.explaining.class_card import ClassCard
from saved_engine.explaining.explanation import Explanation
from saved_engine.figures.gallery import gallery
from saved_engine.figures.plane import plane
from saved_engine.figures.theme import on_paper
from saved_engine.models.units import Layout
from saved_engine.options import comma_separated, option, refuse_unused
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import keep, stored_run
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.exchange import has_other_masks, import_run, import_zip, is_zip, save_run
from saved_engine.runs.run import StoredRun, building_parts
from saved_engine.runs.summary import run_summary
from saved_engine.storage.folders import Entry
from saved_engine.storage.outputs import Output
from saved_engine.storage.store import Store
from saved_engine.verdict import Verdict

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure
    from torch import nn

    from saved_engine.explaining.specimen import Specimen
    from saved_engine.pipeline.loaded_run import LoadedRun

OUT_HELP = "a folder for a copy of the run, or a .zip that also carries its model and data"
WITH_COLUMNS_HELP = "other columns of the data that may go into it; `path` for images' paths"
FORCE_HELP = "replace what is at --out, unless it is a run, a model or an input"


class Run:
    # These are read from `stored`.
    id: str
    contract: Contract
    classes: list[str]
    layout: Layout
    masks: np.ndarray
    overlaps: np.ndarray
    sizes: np.ndarray
    evidence: Evidence
    stress: Evidence

    def __init__(self, stored: StoredRun) -> None:
        vars(self)["stored"] = stored
        self.stored: StoredRun

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "stored":
            raise AttributeError(name)
        return self._read(lambda run: getattr(run, name))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A run never changes, so its {name} cannot be set.")

    def under(self, contract: Contract) -> "Run":
        return Run(self.stored.under(contract))

    def complete(self, *, device: str | None = None, progress: Progress = silent) -> Self:
        """Gather the evidence beyond the verdict now, and not when it is first asked for."""
        self.stored.complete(device=device, progress=progress)
        return self

    def verdict(self, contract: Contract | None = None, **thresholds: Any) -> Verdict:
        """Under the run's contract, another one, or some changed thresholds."""
        verdict = self._read(lambda run: run.verdict(contract, **thresholds))
        return replace(verdict, find_warnings=partial(building_parts, lambda: verdict.warnings))

    def summary(self) -> dict[str, Any]:
        """What `decompose`, `refine` and `check` print."""
        return self._read(run_summary)

    def figures(self) -> dict[str, "Figure"]:
        """The main figures by name."""
        return self._read(gallery)

    def curve(self, *, device: str | None = None, progress: Progress = silent) -> "DataFrame":
        """Refitted components at ten sizes, on validation inputs, so that it is no try."""
        keep(self.stored.root)
        return fill_curve(self.stored, device, progress)

    def explain(self, x: Any = None, *, row: int | None = None) -> Explanation:
        """Why they answer so on `x` (a sentence, an image or a row of numbers), or on a `row`."""
        return Explanation.of(self._specimen(x, row))

    def plane(self, x: Any = None, *, row: int | None = None) -> "Figure":
        """Both models' boundaries on a flat slice through `x`, or through a `row`."""
        from saved_engine.explaining.plane import plane_through

        return on_paper(plane(plane_through(self._specimen(x, row)), self.classes))

    def class_card(self, name: str | int, *, progress: Progress = silent) -> ClassCard:
        """What one class uses. A notebook draws it. Its units are measured once, and stored."""
        card = ClassCard(self.stored, self._index(name))
        building_parts(card.to_json, progress)
        self.stored.ensure(CLASS_SURVEY, card.index, device="cpu", progress=progress)
        return card

    def component(self, name: str | int, restore: Sequence[int] = ()) -> "nn.Module":
        """A copy of one class's cut network, which takes what an exported file takes."""
        from saved_engine.models.scorer import Scorer

        return copy.deepcopy(Scorer([self._loaded.component(self._index(name), restore)]).eval())

    def encode(self, x: Any) -> dict[str, np.ndarray]:
        """One input, or a `Dataset`, as the arrays that a component takes, in order."""

        data = x if isinstance(x, Dataset) else read_one(x, self.stored.data)
        return self._loaded.model.feed(data)

    def masks_by_layer(self) -> dict[str, np.ndarray]:
        """In the form that `decompose` takes them: a layer's name → bool [class, output]."""
        from saved_engine.masks.given import by_layer

        if not self.stored.structured:
            raise InputError(
                "This run's masks are on single weights. Use a method that cuts units."
            )
        return by_layer(self._loaded.model.network, self.masks)

    def units(self, name: str | int) -> "DataFrame":
        """The units that one class keeps, the most important first."""
        index = self._index(name)
        return self._read(lambda run: UnitSurvey.of(run).ranking(run, index))

    def flips(self, everywhere: bool = False) -> "DataFrame":
        """The judged inputs whose answer changes, or those of any margin. The surest is first."""
        return self._read(lambda run: samples.flips(run, everywhere))

    def disagreement_by(self, column: str = slices.BY_CLASS) -> "DataFrame":
        """With intervals, by class or by any column of the data."""
        return self._read(lambda run: slices.disagreement_by(run, column))

    def save(
        self, path: str | Path, *, with_columns: Sequence[str] = (), force: bool = False
    ) -> Path:
        """Copy the run to a folder, or with its model and data to a file ending in `.zip`."""
        RunOutput(path, with_columns, force).checked().deliver(self.stored)
        return Path(path)

    def __repr__(self) -> str:
        verdict = self.verdict()
        return f"<Run {self.id}: {verdict.status}. {verdict.explanation}>"

    def _read(self, read: Callable[[StoredRun], Any]) -> Any:
        return building_parts(lambda: read(self.stored))

    @cached_property
    def _loaded(self) -> "LoadedRun":
        from saved_engine.pipeline.loaded_run import LoadedRun

        return LoadedRun.of(self.stored)

    def _specimen(self, x: Any, row: int | None) -> "Specimen":
        if (x is None) == (row is None):
            raise InputError("Give one thing to look at: an input, or a row of the run's data.")
        from saved_engine.explaining.specimen import Specimen

        if row is None:
            return Specimen.of(self._loaded, read_one(x, self.stored.data))
        at = samples.position_of(self.stored, row)
        return Specimen.at(self._loaded, at, self._read(lambda run: samples.is_generated(run, at)))

    def _index(self, name: str | int) -> int:
        if name in range(len(self.classes)):
            return int(name)
        return class_indices(self.classes, [str(name)])[0]


RunSource = str | Path | Run | StoredRun


def open_run(source: RunSource, store: Store | None = None, **thresholds: Any) -> Run:
    """A run from its folder, its zip, its id or `example:NAME`."""
    return Run(opened(source, None, thresholds, store))


def opened(
    source: RunSource,
    contract: Contract | None = None,
    thresholds: dict[str, Any] | None = None,
    store: Store | None = None,
) -> StoredRun:
    """The run under `contract` or its own, with some `thresholds` changed."""
    if isinstance(source, Run | StoredRun):
        run = source.stored if isinstance(source, Run) else source
    else:
        run = _named(source, store or Store())
        run.entry.verified()
    return run.under((contract or run.contract).changed(**thresholds or {}))


def _named(source: str | Path, store: Store) -> StoredRun:
    path = Path(source).expanduser()
    if path.is_file():
        return import_zip(path, store)
    if not path.is_dir():
        return stored_run(str(source), store)
    run = StoredRun.of(Entry.open(path), store)
    return import_run(run, store, {}) if has_other_masks(run, store) else run


@dataclass(frozen=True)
class RunOutput:
    """Where a call is to put a copy of the run that it makes."""

    out: str | Path | None = option(None, OUT_HELP, metavar="RUN")
    with_columns: Sequence[str] = option(
        (), WITH_COLUMNS_HELP, type=comma_separated(), metavar="A,B"
    )
    force: bool = option(False, FORCE_HELP, action="store_true")

    def checked(self, *inputs: Any) -> "RunOutput":
        """Before any long work is done for it."""
        if self.out:
            Output.at(self.out, "run", self.force, *inputs)
        if not (self.out and is_zip(Path(self.out))):
            refuse_unused("unless --out is a .zip", with_columns=self.with_columns or None)
        return self

    def deliver(
        self, run: StoredRun, device: str | None = None, progress: Progress = silent
    ) -> Run:
        if self.out:
            try:
                run.complete(device=device, progress=progress)
                save_run(run, Output.at(self.out, "run", self.force), self.with_columns)
            except InputError as error:
                raise InputError(f"{error} The run itself is stored, as {run.id}.") from error
        return Run(run)
