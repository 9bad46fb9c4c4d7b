"""What a visitor looks at, as one value: its URL, and how each event changes it.

Nothing here uses Streamlit, so all of it is tested without a browser.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

from saved_engine.contract import THRESHOLDS, Contract
from saved_engine.core_jobs import RefineJob
from saved_engine.errors import InputError
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.methods import LBMASK, OBS
from saved_engine.runs.plan import FROZEN, REFITTED
from saved_engine.runs.run import StoredRun

CONTRACT_KEYS = tuple(asdict(Contract()))
URL_KEYS = ("run", *CONTRACT_KEYS, "weights", "refine", "sample", "pair", "unit")

Load = Callable[[str], StoredRun]  # by id or `example:NAME`; raises InputError if there is none


@dataclass(frozen=True)
class Selection:
    sample: int | None = None
    pair: tuple[int, int] | None = None
    unit: int | None = None


@dataclass(frozen=True)
class View:
    run: str
    contract: Contract  # where the sliders stand, which may be ahead of the run
    weights: str = FROZEN  # where the switch stands, likewise
    refine_kappa: bool = False  # the visitor asked for masks learned for this κ
    selection: Selection = Selection()

    @classmethod
    def of(cls, run: StoredRun) -> "View":
        """The run under its contract, with the sliders at the γ and η that it was made for."""
        return cls(
            run.id, run.contract.changed(gamma=run.plan.gamma, eta=run.plan.eta), run.plan.weights
        )

    @classmethod
    def from_url(cls, url: Mapping[str, str], default_run: str, load: Load) -> "View":
        run = load(url.get("run", default_run))
        try:
            sample, unit = (int(url[key]) if key in url else None for key in ("sample", "unit"))
            first, second = sorted(map(int, url.get("pair", "0,0").split(",")))
        except ValueError as error:
            raise _mistyped(error) from error
        pair = (first, second) if 0 <= first < second < len(run.classes) else None
        selection = Selection(sample, pair, unit if unit in range(run.layout.units) else None)
        contract = contract_from_url(url, cls.of(run).contract)
        if (weights := url.get("weights", run.plan.weights)) not in (FROZEN, REFITTED):
            raise _mistyped(ValueError(f"weights are {FROZEN} or {REFITTED}"))
        return cls(run.id, contract, weights, "refine" in url, selection)

    def to_url(self) -> dict[str, str]:
        chosen = asdict(self.selection) | {"refine": 1 if self.refine_kappa else None}
        if pair := self.selection.pair:
            chosen["pair"] = "{},{}".format(*pair)
        given = {key: str(value) for key, value in chosen.items() if value is not None}
        return {"run": self.run, **contract_to_url(self.contract), "weights": self.weights, **given}

    def shown(self, load: Load) -> StoredRun:
        """While new masks are on their way, the run on screen keeps its own γ and η."""
        run = load(self.run)
        return run.under(self.contract.changed(gamma=run.plan.gamma, eta=run.plan.eta))

    def awaited(self, load: Load) -> RefineJob | None:
        """The job for the masks that the sliders ask for, if they are not those on screen."""
        run, wanted = load(self.run), self.contract
        moved = (wanted.gamma, wanted.eta) != (run.plan.gamma, run.plan.eta)
        switched, settings = self.weights != run.plan.weights, run.plan.settings
        if not (moved or switched or (self.refine_kappa and wanted.kappa != run.plan.kappa)):
            return None
        method, root = run.plan.method, run.root.plan
        limits = wanted.kappa, wanted.gamma, wanted.eta
        if settings.given:
            return RefineJob(root.id, *limits, method.name, self.weights == REFITTED)
        if switched:
            method = (
                OBS if self.weights == REFITTED else LBMASK if root.method.refits else root.method
            )
        return RefineJob(root.id, *limits, method.name, settings.compensate and not switched)


def contract_to_url(contract: Contract) -> dict[str, str]:
    return {key: str(value).removesuffix(".0") for key, value in asdict(contract).items()}


def contract_from_url(url: Mapping[str, str], default: Contract) -> Contract:
    given = {key: url[key] for key in CONTRACT_KEYS if key in url}
    try:
        return default.changed(**{k: float(v) if k in THRESHOLDS else v for k, v in given.items()})
    except ValueError as error:
        raise _mistyped(error) from error


def _mistyped(error: ValueError) -> InputError:
    return InputError(f"This link is mistyped ({error}). Copy it again.")


@dataclass(frozen=True)
class Moved:
    """A control of the contract has a new value."""

    name: str
    value: Any


@dataclass(frozen=True)
class Switched:
    weights: str


@dataclass(frozen=True)
class AskedForKappa:
    """The masks should be learned for the present κ."""


@dataclass(frozen=True)
class Selected:
    name: str  # a field of `Selection`
    value: Any


@dataclass(frozen=True)
class Opened:
    """Another run was chosen, or a link was followed. Jobs for the last one go on."""

    view: View


@dataclass(frozen=True)
class Refined:
    """A refinement has ended. If it was stopped early, its run is not the one that was planned."""

    job: str
    run: str


@dataclass(frozen=True)
class GaveUp:
    """The refinement was cancelled, refused or has failed, so the sliders go back."""


@dataclass(frozen=True)
class Redrawn:
    """Nothing was asked for, but the store may have gained the masks that are awaited."""


Event = Moved | Switched | AskedForKappa | Selected | Opened | Refined | GaveUp | Redrawn


@dataclass(frozen=True)
class Change:
    view: View
    start: RefineJob | None = None  # this job should be queued or running
    drop: RefineJob | None = None  # this one is no longer wanted


def change(before: View | None, event: Event, load: Load) -> Change:
    """A tab's first event is `Opened`."""
    if isinstance(event, Opened):
        before = None
    after = event.view if isinstance(event, Opened) else _applied(cast(View, before), event, load)
    if job := after.awaited(load):
        root = load(job.run)
        plan = refinement(root, after.contract, method=job.method, compensate=job.compensate)
        if root.store.find("runs", stored := plan.id):
            after = _with_masks(after, load(stored))
    start = after.awaited(load)
    old = before.awaited(load) if before else None
    return Change(after, start, old if old != start else None)


def _applied(view: View, event: Event, load: Load) -> View:
    match event:
        case Moved(name, value):
            return replace(view, contract=view.contract.changed(**{name: value}))
        case Switched(weights):
            return replace(view, weights=weights)
        case AskedForKappa():
            return replace(view, refine_kappa=True)
        case Selected(name, value):
            return replace(view, selection=replace(view.selection, **{name: value}))
        case Refined(job, run) if (awaited := view.awaited(load)) and awaited.id == job:
            return _with_masks(view, load(run))
        case GaveUp():
            return _with_masks(view, load(view.run))
    return view


def _with_masks(view: View, run: StoredRun) -> View:
    return replace(View.of(run.under(view.contract)), selection=view.selection)
