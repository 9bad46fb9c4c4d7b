"""A stored run. Reading it needs no torch, and never computes: only `ensure` does."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from saved_engine.contract import Contract, boundary_set
from saved_engine.data import Dataset
from saved_engine.data.kinds import KINDS, Kind
from saved_engine.data.storage import load_data
from saved_engine.errors import DamagedError, InputError
from saved_engine.masks.overlap import jaccard, shared_costs, worst_pair
from saved_engine.models.units import Layout
from saved_engine.progress import Progress, silent
from saved_engine.runs import parts, upgrade
from saved_engine.runs.evidence import Accuracy, Evidence
from saved_engine.runs.judging import ScoredRows, judge
from saved_engine.runs.parts import Control, ControlsRecord, Part
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import BOUNDARY, CHANGES, MASKS, RunRecord, Try
from saved_engine.runs.tries import Tries, try_of
from saved_engine.storage.arrays import read_arrays, read_columns, read_only
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.storage.folders import Builder, Entry, digest, file_digest
from saved_engine.storage.records import Record, identity, to_json
from saved_engine.storage.store import Store
from saved_engine.verdict import Verdict

T = TypeVar("T")


class MissingPart(Exception):
    """A page answers this with a job, and the library by building the part."""

    def __init__(self, run: "StoredRun", part: Part) -> None:
        super().__init__(f"Run {run.id} has no {part.name} yet.")
        self.run, self.part = run, part


@dataclass(frozen=True, eq=False)
class Workspace:
    """What the builder of a part is given."""

    run: "StoredRun"
    folder: Path  # for its files
    device: str | None
    progress: Progress
    checkpoint: Checkpoint


class stored_property(Generic[T]):
    """Read once for a run, whichever contract it is under. An array cannot be written to."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self.read, self.__doc__ = read, read.__doc__

    def __get__(self, run: Any, kind: type | None = None) -> T:
        if run is None:
            return self  # type: ignore[return-value]
        if (name := self.read.__name__) not in run._cache:
            run._cache[name] = read_only(self.read(run))
        return run._cache[name]


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun:
    """A plan, its components and its boundary set, under the contract to judge them by."""

    entry: Entry
    store: Store
    record: RunRecord
    contract: Contract
    notes: Sequence[str] = ()  # on how its model and data were read; not stored
    _cache: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry, store: Store) -> "StoredRun":
        if entry.manifest.get("kind") != "run":
            raise InputError(f"{entry.path} is not a run. Give the folder that `decompose` wrote.")
        record = Entry(entry.path, upgrade.run_manifest(entry, store)).record(RunRecord)
        vars(record.plan)["id"] = entry.id  # written once, and never computed again
        return cls(entry, store, record, record.contract)

    def under(self, contract: Contract) -> "StoredRun":
        return replace(self, contract=contract)

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def key(self) -> str:
        """For whatever is made from the run. An id alone may come to name other components."""
        return digest(self.id, self.record.digest)

    @property
    def plan(self) -> Plan:
        return self.record.plan

    @property
    def classes(self) -> list[str]:
        return list(self.record.classes)

    @property
    def kind(self) -> Kind:
        return KINDS[self.record.inputs]

    @property
    def layout(self) -> Layout:
        return self.record.layout

    @stored_property
    def root(self) -> "StoredRun":
        """The run from scratch that refinements start from, under its own contract."""
        root = self.plan.root
        return (
            self.of(self.store.get("runs", root), self.store)
            if root
            else self.under(self.record.contract)
        )

    @stored_property
    def data(self) -> Dataset:
        return load_data(self.store, self.plan.subject.data)

    def shareable(self, with_columns: Sequence[str] = ()) -> "StoredRun":
        """The run as others may see it: its data has only inputs, labels and these columns."""
        data = self.data.shareable(with_columns)
        return replace(self, _cache=self._cache | {"data": data})

    # Its parts

    @property
    def parts_kind(self) -> str:
        return f"parts/{self.id}"

    def part_id(self, part: Part, *key: Any) -> str:
        return digest(self.key, part.name, *map(identity, key))

    def find(self, part: Part, *key: Any) -> Entry | None:
        if own := self.store.find(self.parts_kind, self.part_id(part, *key)):
            return own
        if part.name in self.record.parts:
            return Entry(self.entry.path, self.record.parts[part.name])
        return upgrade.earlier_part(self.entry, self.store, part.name, key)

    def get(self, part: Part) -> Entry:
        if not (entry := self.find(part)):
            raise MissingPart(self, part)
        return entry

    def ensure(
        self,
        part: Part,
        *key: Any,
        device: str | None = None,
        progress: Progress = silent,
        build: Callable[..., Record] | None = None,
        again: bool = False,
    ) -> Entry:
        """The part, built first if it is missing or damaged, or if it is wanted `again`.

        `build` stands in for the part's own builder.
        """

        def write(folder: Path, checkpoint: Checkpoint) -> dict[str, Any]:
            space = Workspace(self, folder, device, progress, checkpoint)
            return to_json((build or part.builder)(space, *key)) | {"part": part.name}

        with suppress(DamagedError):
            if again:
                self.store.delete(self.parts_kind, self.part_id(part, *key))
            elif found := self.find(part, *key):
                return found.verified()
        with self.store.using(self.id, self.plan.root):
            return self.store.ensure_resumably(self.parts_kind, self.part_id(part, *key), write)

    @property
    def budget_notes(self) -> list[str]:
        entry = self.find(parts.BUDGET)
        return entry.record(parts.NotesRecord).notes if entry else []

    @property
    def evidence_parts(self) -> list[Part]:
        repeats = [parts.REPEATS] if self.record.sampling.has_repeats else []
        return [*repeats, parts.EVIDENCE, parts.STRESS, parts.CONTROLS]

    @property
    def is_complete(self) -> bool:
        return all(map(self.find, self.evidence_parts))

    def complete(self, *, device: str | None = None, progress: Progress = silent) -> "StoredRun":
        """Gather all the evidence that the verdict did not wait for."""
        for part in self.evidence_parts:
            self.ensure(part, device=device, progress=progress)
        return self

    def copier(self, **changes: Any) -> Builder:
        """Writes the run and its parts that travel into a folder, with `changes` to its record."""

        def build(folder: Path) -> dict[str, Any]:
            found = {name: self.find(part) for name, part in parts.PARTS.items() if part.travels}
            carried = {name: entry for name, entry in found.items() if entry}
            for entry in (self.entry, *carried.values()):
                entry.copier()(folder)
            upgrade.number_groups(folder)
            manifests = {
                name: entry.manifest | {"files": {n: file_digest(folder / n) for n in entry.files}}
                for name, entry in carried.items()
            }
            return to_json(self.record) | to_json(changes) | {"parts": manifests}

        return build

    # Its components

    @stored_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The masks, the heads and the learner's state."""
        return read_arrays(self.entry.file(MASKS))

    def read_components(self) -> dict[str, np.ndarray]:
        """`arrays`, and any changes to the weights, which are too large to keep in memory."""
        is_changed = CHANGES in self.entry.files
        return self.arrays | (read_arrays(self.entry.file(CHANGES)) if is_changed else {})

    @property
    def structured(self) -> bool:
        """False for Wanda, which zeroes single weights and cuts nothing."""
        return self.plan.method.cuts_units

    @property
    def masks(self) -> np.ndarray:
        """[class, unit] bool; for an unstructured run, the share of each unit's weights kept."""
        return self.arrays["masks" if self.structured else "kept"]

    @stored_property
    def shared(self) -> np.ndarray:
        """[group, class, class] the cost that two components have in common."""
        return shared_costs(self.masks, self.layout) if self.structured else self.arrays["shared"]

    @stored_property
    def overlaps(self) -> np.ndarray:
        return jaccard(self.shared.sum(0))

    @stored_property
    def overlap(self) -> float:
        return float(self.overlaps[worst_pair(self.overlaps)])

    @stored_property
    def sizes(self) -> np.ndarray:
        """[class] the share of unit parameters kept, counted on the cut networks."""
        return self.record.counts.shares("unit_parameters")

    # Its evidence

    @stored_property
    def nearest(self) -> Evidence:
        """The boundary set that the masks are for, and a few more inputs."""
        stored = BOUNDARY in self.entry.files
        return Evidence.read(self.entry.file(BOUNDARY)) if stored else self.evidence

    @stored_property
    def evidence(self) -> Evidence:
        """Every held-out input, lowest margin first."""
        return Evidence.read(self.get(parts.EVIDENCE).file(parts.EVIDENCE_FILE))

    @stored_property
    def thresholds(self) -> np.ndarray:
        """[class] the score above which a component alone says "my class"."""
        return np.array(self.get(parts.EVIDENCE).record(parts.EvidenceRecord).thresholds, "f")

    @stored_property
    def stress(self) -> Evidence:
        """Points generated from held-out sources."""
        return Evidence.read(self.get(parts.STRESS).file(parts.STRESS_FILE))

    @stored_property
    def searches(self) -> parts.StressRecord:
        return self.get(parts.STRESS).record(parts.StressRecord)

    @property
    def controls(self) -> ControlsRecord:
        """At the contract's κ, unless they were stored for one κ only."""
        entry, kappa = self.get(parts.CONTROLS), self.contract.kappa
        if parts.CONTROLS_FILE not in entry.files:
            return entry.record(ControlsRecord)
        scored = read_columns(entry.file(parts.CONTROLS_FILE))
        near = scored["ranks"] < kappa

        def control(name: str) -> Control:
            rate = (
                np.average(scored[name][near], weights=scored["weights"][near]) if any(near) else 0
            )
            return Control(float(rate), int(near.sum()))

        return ControlsRecord(control("random"), control("no_units"), kappa)

    @stored_property
    def _repeats(self) -> tuple[Evidence, dict[str, np.ndarray]]:
        entry = self.get(parts.REPEATS)
        singles = read_columns(entry.file(parts.SINGLES_FILE))
        return Evidence.read(entry.file(parts.REPEATS_FILE)), singles

    @property
    def seconds(self) -> dict[str, float]:
        """By stage, for all that has been gathered."""
        seconds = dict(self.record.seconds)
        for part in self.evidence_parts:
            if (entry := self.find(part)) and "seconds" in entry.manifest:
                seconds[part.name] = entry.manifest["seconds"]
        return seconds

    # Its verdict

    def boundary_set(self, kappa: float) -> Evidence:
        """The held-out inputs of lowest margin. It gives no bound, and so is no try."""
        inputs = self.nearest if kappa <= self.plan.kappa else self.evidence
        return inputs[boundary_set(inputs.margins, kappa, self.record.split["held_out"])[0]]

    @property
    def judged(self) -> Evidence:
        """The boundary set, or the stress set if the contract is judged on that."""
        return self.scored_rows.judged(self.contract.kappa)[0]

    @property
    def scored_rows(self) -> ScoredRows:
        record, subject, as_they_come = self.record, self.plan.subject, None
        is_enough = record.accuracy and self.contract.kappa <= self.plan.kappa
        inputs = self.nearest if is_enough else self.evidence
        if record.sampling.has_repeats:
            repeats, singles = self._repeats
            _, own, theirs = np.intersect1d(inputs.rows, singles["rows"], return_indices=True)
            groups = singles["groups"][theirs] if "groups" in singles else None
            as_they_come = replace(inputs[own], groups=groups) + repeats
        named = subject.held_out_from is not None or record.sampling.training_rows is not None
        return ScoredRows(
            inputs,
            record.split["held_out"],
            record.accuracy or Accuracy.of(inputs.reference, inputs.labels),
            record.sampling,
            record.training_rows_known or named or subject.unseen,
            record.unjudged,
            as_they_come,
            self.stress if self.contract.judged_on == "stress" else None,
        )

    @property
    def can_judge(self) -> bool:
        """Whether the verdict needs no part that is still to come."""
        with suppress(MissingPart):
            return bool(self.scored_rows)
        return False

    @property
    def tries(self) -> Tries:
        return Tries(self.store, self.record.model, self.record.tries)

    @property
    def this_try(self) -> Try:
        return try_of(self.record, self.contract.kappa, self.contract.judged_on)

    def verdict(self, contract: Contract | None = None, **thresholds: Any) -> Verdict:
        """Under the run's contract, another one, or some changed thresholds. It counts as a try."""
        run = self.under((contract or self.contract).changed(**thresholds))
        return run.verdict_on(run.scored_rows, run.this_try)

    def verdict_on(self, rows: ScoredRows, this: Try) -> Verdict:
        return judge(
            self.contract,
            rows,
            self.record,
            self.overlap,
            lambda: self.tries.number(this),
            lambda: self.controls,
        )

    def __repr__(self) -> str:
        return f"<StoredRun {self.id}>"


def building_parts(
    read: Callable[[], T], progress: Progress = silent, device: str | None = None
) -> T:
    """Call `read`, and build each part that it misses."""
    while True:
        try:
            return read()
        except MissingPart as missing:
            on_cpu = missing.run.record.device == "cpu"  # the user may have chosen that over a GPU
            chosen = device or ("cpu" if on_cpu else None)
            missing.run.ensure(missing.part, device=chosen, progress=progress)
