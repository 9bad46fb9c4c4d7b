"""Everything that determines a run, and the id that follows from it."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from saved_engine.contract import Contract
from saved_engine.errors import InputError
from saved_engine.masks.overlap import feasible_density
from saved_engine.options import natural, option, positive
from saved_engine.runs.edits import Edit, RefitEdit, RepairEdit
from saved_engine.runs.methods import GIVEN, LBMASK, METHODS, Method, searching_methods
from saved_engine.storage.folders import digest
from saved_engine.storage.records import identity, to_json

ENGINE = 3  # raise it when the same plan would give other masks; tests/runs/test_drift.py checks
FROZEN, REFITTED = "frozen", "refitted"
COLD_STEPS, WARM_STEPS = 900, 100
FAR_LARGER, FAR_MORE_OVERLAP = 1.25, 1.5  # times a parent's limits
REFIT_PASSES = 12_000  # of cut networks, shared by all classes
CALIBRATION_INPUTS, CALIBRATION_A_CLASS = 4_000, 200
NORMS = ("linf", "l2")
LEAST_SETTINGS = {"seed": 0, "steps": 1, "batch": 2, "points": 0, "controls": 1}
# These are part of every id. A later setting counts only when it is not at its default.
FIRST_SETTINGS = ("method", "seed", "steps", "batch", "norm", "points", "shrink")


@dataclass(frozen=True)
class Subject:
    """A stored model and stored data."""

    model: str
    data: str
    held_out_from: int | None = None  # where separately given held-out rows start in the data
    # A budget may use only a random sample of each side of the split.
    fit_rows: int | None = None
    held_out_rows: int | None = None
    split: str | None = None  # a stored one, where copies, groups or exclusions have shaped it
    unseen: bool = False  # the user's word that the model was not trained on the data

    @property
    def id(self) -> str:
        """For cached stages. It is the same under every engine, so the 1 never changes."""
        return digest(1, replace(self, unseen=False).identity)

    @property
    def identity(self) -> dict[str, Any]:
        return identity(self) | {"held_out_from": self.held_out_from}


@dataclass(frozen=True)
class Settings:
    """How masks are found."""

    method: str = option(LBMASK.name, "how to find masks", choices=searching_methods())
    seed: int = 0
    steps: int = option(COLD_STEPS, "of mask learning", type=positive)
    batch: int = option(32, "inputs a step", type=positive)
    norm: str = option("linf", "of the boundary search", choices=NORMS)
    points: int = option(2048, "boundary inputs to generate for learning", type=natural)
    shrink: float = 1.0  # the share of the allowed size that is used
    controls: int = 1_000  # inputs for each control, and for the detectors' thresholds
    judged_rows: int | None = None  # a random sample of the held-out rows, in place of all
    stopped_at: int | None = None  # the step at which learning was stopped, to be judged
    compensate: bool = option(
        False, "refit the kept weights to make up for cut units", action="store_true"
    )
    given: str | None = None  # a digest of the masks, if the user gave them

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            known = ", ".join(searching_methods())
            raise InputError(f"There is no method '{self.method}'. Use: {known}.")
        if self.compensate and not METHODS[self.method].cuts_units:
            raise InputError(f"--compensate needs cut units, and {self.method} cuts none.")
        if METHODS[self.method].refits:  # one plan has one spelling
            vars(self)["compensate"] = False
        if self.method != GIVEN.name:
            vars(self)["given"] = None
        if self.norm not in NORMS:
            raise InputError(f"norm is '{self.norm}', and must be {' or '.join(NORMS)}.")
        for name, least in LEAST_SETTINGS.items():
            if getattr(self, name) < least:
                raise InputError(f"{name} is {getattr(self, name)}, and must be at least {least}.")
        if not 0 < self.shrink <= 1:
            raise InputError(f"shrink is {self.shrink}, and must be above 0 and at most 1.")

    @property
    def refits(self) -> bool:
        """Whether the components' kept weights differ from the reference's."""
        return self.compensate or METHODS[self.method].refits

    def calibration_inputs(self, classes: int) -> int:
        """A run of few steps is a quick one, and is calibrated at like cost."""
        return min(
            max(CALIBRATION_INPUTS, CALIBRATION_A_CLASS * classes), self.steps * self.batch // 2
        )

    @property
    def useful_points(self) -> int:
        """No more than learning will draw, so that a run of few steps is quick throughout."""
        return min(self.points, self.steps * self.batch // 3)

    @property
    def refit_passes(self) -> int:
        """A run of few steps is a quick look, and gets a refit of like cost."""
        return min(REFIT_PASSES, 2 * self.steps * self.batch)

    @property
    def control_samples(self) -> int:
        """Scoring is the cheap part of a control, and fewer than 200 inputs say too little."""
        return max(self.controls, 200)

    @property
    def control_refit_passes(self) -> int:
        return min(self.refit_passes, REFIT_PASSES * self.controls // Settings.controls)


@dataclass(frozen=True)
class Plan:
    """ε and δ are not part of it: they judge masks, and have no say in finding them."""

    subject: Subject
    settings: Settings
    kappa: float
    gamma: float
    eta: float
    parent: str | None = None  # the run whose state this one starts from
    root: str | None = None  # the cold run that its line goes back to
    edit: Edit | None = None  # a change to the parent, such as a repair
    # A stored plan names the engine that made it. Any new or changed plan is for today's.
    engine: int = field(init=False, default_factory=lambda: ENGINE, compare=False)

    @classmethod
    def cold(cls, subject: Subject, settings: Settings, contract: Contract) -> "Plan":
        return cls(subject, settings, contract.kappa, contract.gamma, contract.eta)

    @cached_property
    def id(self) -> str:
        """A stored run's plan never computes this: `StoredRun.of` sets it to the stored id."""
        return self.id_under(self.engine)

    def id_under(self, engine: int) -> str:
        """Spelled as format 1 did, so that what was stored then is still found."""
        plan, defaults = to_json(self), asdict(Settings())
        del plan["engine"]
        plan["subject"] = self.subject.identity
        plan["settings"] = {
            name: value
            for name, value in plan["settings"].items()
            if name in FIRST_SETTINGS or value != defaults[name]
        }
        plan["edit"] = {key: value for key, value in (plan["edit"] or {}).items() if key != "kind"}
        return digest(engine, plan)

    @property
    def method(self) -> Method:
        return METHODS[self.settings.method]

    @property
    def weights(self) -> str:
        """The level of its components' kept weights."""
        return REFITTED if self.settings.refits else FROZEN

    @property
    def steps_taken(self) -> int:
        stopped = self.settings.stopped_at
        return self.method.learns * (self.settings.steps if stopped is None else stopped)

    @property
    def keeps_parents_masks(self) -> bool:
        return bool(self.parent and self.settings.given) or isinstance(self.edit, RefitEdit)

    @property
    def repair_keys(self) -> tuple[int, ...]:
        """Of the examples, beyond its data, that the run has learned from."""
        return self.edit.keys if isinstance(self.edit, RepairEdit) else ()

    def serves(self, contract: Contract) -> bool:
        """Whether its masks were learned for these thresholds."""
        return (self.kappa, self.gamma, self.eta) == (contract.kappa, contract.gamma, contract.eta)

    def derived(
        self,
        contract: Contract | None = None,
        *,
        warm: bool = True,
        edit: Edit | None = None,
        **settings: Any,
    ) -> "Plan":
        """A plan on the same model and data, for other thresholds or with other `settings`.

        If `warm`, it starts from this plan's run, and else from scratch. Only an edit, which
        keeps the masks, also keeps the step at which they were stopped.
        """
        limits, kept = contract or self, self.settings.stopped_at if edit else None
        return Plan(
            self.subject,
            replace(self.settings, stopped_at=kept, **settings),
            limits.kappa,
            limits.gamma,
            limits.eta,
            parent=self.id if warm else None,
            root=(self.root or self.id) if warm else None,
            edit=edit,
        )

    def refined(
        self, contract: Contract, classes: int, steps: int | None = None, **settings: Any
    ) -> "Plan":
        """What a slider asks for: a few more steps, or this very plan if nothing has changed."""
        settings = {name: to for name, to in settings.items() if to is not None}
        if self.serves(contract) and not steps and self == self.changed(**settings):
            return self
        plan, own = self.derived(contract, **settings), self.settings.steps
        usual = min(WARM_STEPS, own)
        if plan.method is GIVEN or (plan.method.learns and not self.method.learns):
            usual = own
        elif plan.method.learns and plan.is_far_looser(self, classes):
            usual = max(usual, own // 3)
        return plan.changed(steps=steps or usual)

    def is_far_looser(self, other: "Plan", classes: int) -> bool:
        """Then the other's masks are a worse start than none.

        Tight limits force classes off units that they need, and learning does not find those again.
        """
        larger = self.size(classes) > FAR_LARGER * other.size(classes)
        return larger or self.gamma > FAR_MORE_OVERLAP * other.gamma

    def changed(self, **settings: Any) -> "Plan":
        """The same place among its relatives, as when a budget or a stop cuts it short."""
        return replace(self, settings=replace(self.settings, **settings))

    def size(self, classes: int) -> float:
        """The share of unit parameters that a component may keep: less, if γ calls for it."""
        return self.settings.shrink * min(1 - self.eta, feasible_density(self.gamma, classes))
