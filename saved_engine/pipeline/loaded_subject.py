"""A model and its data in memory, with the stages that all runs on them share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from saved_engine.boundary.points import Points, PointsRecord, affordable, default_ball, generate
from saved_engine.contract import Contract, boundary_set, margins
from saved_engine.data.dataset import Dataset
from saved_engine.data.independence import SPLITS, IndependentSplit
from saved_engine.data.splits import Split, split_rows
from saved_engine.data.storage import load_data
from saved_engine.devices import exact_float32, pick_device
from saved_engine.errors import DamagedError
from saved_engine.masks.compensation.calibration import Calibration, calibrate, require_memory
from saved_engine.masks.compensation.tuning import tuned
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import LearnerState
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.validation import Validation
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Network
from saved_engine.pipeline.finding import MaskSearch
from saved_engine.pipeline.scoring import score_rows
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.plan import Plan, Settings, Subject
from saved_engine.runs.record import StageRecord, Try
from saved_engine.runs.run import StoredRun
from saved_engine.runs.tries import Tries, now, rows_digest, sketch
from saved_engine.storage.arrays import read_columns, write_columns
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.records import Record
from saved_engine.storage.store import Store
from saved_engine.verdict import Verdict, flawless

LOGITS, SUMS = "logits.parquet", "sums.safetensors"


class CalibrationRecord(StageRecord, frozen=True):
    damping: float
    blend: float


@dataclass(eq=False)
class LoadedSubject:
    """Each stage is cached in the store, so a new γ or η repeats none of them."""

    store: Store
    subject: Subject
    model: Model
    data: Dataset
    _logits: np.ndarray | None = field(default=None, init=False)
    _calibration: tuple[list[Any], Calibration] | None = field(default=None, init=False)

    @classmethod
    def open(cls, store: Store, subject: Subject, device: str | None = None) -> "LoadedSubject":
        """The last one stays loaded, so that a slider does not wait for the model."""
        return _open(store, subject, pick_device(device))

    @classmethod
    def of(cls, run: StoredRun, device: str | None, progress: Progress) -> "LoadedSubject":
        """A run's, with the reference's logits at hand."""
        progress("Loading the model and the data", 0, 1)
        loaded = cls.open(run.store, run.plan.subject, device)
        loaded.logits(progress)
        return loaded

    def decomposition(self, run: StoredRun) -> Decomposition:
        return Decomposition.from_arrays(run.read_components(), self.model.network)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.model, self.data, self.split.train)

    @cached_property
    def keys(self) -> np.ndarray:
        return self.data.rows["key"].to_numpy()

    @cached_property
    def labels(self) -> np.ndarray:
        return self.data.label_indices(self.model.classes)

    @cached_property
    def split(self) -> Split:
        return self.full_split.sampled(self.subject.fit_rows, self.subject.held_out_rows)

    @cached_property
    def independent(self) -> IndependentSplit:
        if self.subject.split:
            return IndependentSplit.read(self.store.get(SPLITS, self.subject.split))
        start, trained_on = self.subject.held_out_from, self.model.trained_on
        return IndependentSplit(split_rows(self.keys, held_out_from=start, trained_on=trained_on))

    @property
    def full_split(self) -> Split:
        return self.independent.split.checked()

    def logits(self, progress: Progress = silent) -> np.ndarray:
        """[row, class] the reference's. Rows that are in no part of the split are zero."""

        def build(folder: Path, checkpoint: Checkpoint) -> StageRecord:
            logits = np.zeros((len(self.data), len(self.model.classes)), np.float32)
            # Part by part: padding shifts rounding, so held-out rows may not share a fit batch.
            for part, rows in vars(self.split).items():
                stage = f"Reference on {part.replace('_', '-')} rows"
                logits[rows] = self.inputs.logits(rows, progress, stage, checkpoint.part(part))
            write_columns(folder / LOGITS, logits=logits)
            return StageRecord("reference", self.subject.id)

        if self._logits is None:
            self._logits = read_columns(self.stage("reference", [], build).file(LOGITS))["logits"]
        return self._logits

    def low_margin(self, rows: np.ndarray, kappa: float) -> np.ndarray:
        """Those of `rows` that lie below their own τ."""
        return rows[boundary_set(margins(self.logits()[rows]), kappa)[0]]

    def validation(self, kappa: float, *, as_held_out: bool = False) -> Validation:
        """Its lowest share κ of margins or, for an estimate alone, those under held-out's τ."""
        margin, rows = margins(self.logits()), self.split.fit_shuffled[: len(self.split.validation)]
        tau = boundary_set(margin[self.split.held_out if as_held_out else rows], kappa)[1]
        rows = rows[margin[rows] < tau]
        return Validation(self.inputs, rows, self.logits()[rows], self.groups_of(rows))

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.independent.groups is None else self.independent.groups[rows]

    def evidence(self, rows: np.ndarray, logits: np.ndarray, scores: np.ndarray) -> Evidence:
        return Evidence(rows, self.labels[rows], logits, scores, self.groups_of(rows))

    def scored(
        self,
        components: Sequence[Network],
        rows: np.ndarray,
        progress: Progress = silent,
        checkpoint: Checkpoint = NO_CHECKPOINT,
        stage: str = "Scoring",
    ) -> Evidence:
        with exact_float32():
            scores = score_rows(components, self.inputs, rows, progress, stage, checkpoint)
        return self.evidence(rows, self.logits()[rows], scores)

    @cached_property
    def first_try(self) -> Try:
        """It names the held-out rows, and no masks yet."""
        rows = self.full_split.held_out
        keys = self.data.kind.plain_keys(self.data.subset(rows))
        return Try(rows_digest(self.keys[rows]), sketch(keys), "", 0, "natural", now())

    def next_verdict(self, contract: Contract) -> Verdict:
        """That of the next masks to be judged, were none of their answers to flip."""
        number = Tries(self.store, self.subject.model).next_number(self.first_try)
        return flawless(contract, self.split.held_out, self.independent.groups, number)

    def pool(self, plan: Plan, progress: Progress) -> TrainingPool:
        train, points = self.split.train, None
        logits = self.logits(progress)[train]
        if plan.method.uses_generated_inputs:
            points = self.training_points(plan, progress)
        return TrainingPool(self.inputs, train, logits, plan.kappa, points)

    def search(
        self, plan: Plan, progress: Progress, checkpoint: Checkpoint = NO_CHECKPOINT
    ) -> MaskSearch:
        if plan.settings.refits:
            require_memory(self.model.network)
        pool = self.pool(plan, progress)
        return MaskSearch(
            pool,
            plan,
            start_of(self.store, plan),
            progress,
            checkpoint,
            self.validation(plan.kappa, as_held_out=True),
            lambda: self.calibration(plan, progress),
        )

    def calibration(self, plan: Plan, progress: Progress = silent) -> Calibration:
        """It does not depend on γ or η, so a root run and its refinements share one."""
        settings, network = self._point_settings(plan), self.model.network
        classes, seed = len(self.model.classes), plan.settings.seed
        count = max(one.calibration_inputs(classes) for one in (settings, plan.settings))

        def build(folder: Path, checkpoint: Checkpoint) -> CalibrationRecord:
            pool, rng = self.pool(plan, progress), np.random.default_rng([seed, 3])
            validation = self.validation(2 * plan.kappa).first(count // 12)
            found = tuned(calibrate(pool, count, rng, progress, checkpoint), validation, progress)
            safetensors.torch.save_file(found.sums, folder / SUMS)
            return CalibrationRecord("calibration", self.subject.id, found.damping, found.blend)

        points = plan.method.uses_generated_inputs and [settings.useful_points, settings.seed]
        key = [count, seed, plan.kappa, points, settings.norm]
        if self._calibration is None or self._calibration[0] != key:
            self._calibration = None  # so that two are never in memory
            entry = self.stage("calibration sums", key, build)
            about = entry.record(CalibrationRecord)
            sums = safetensors.torch.load_file(entry.file(SUMS))
            self._calibration = key, Calibration(network, sums, about.damping, about.blend)
        return self._calibration[1]

    def training_points(self, plan: Plan, progress: Progress = silent) -> Points:
        """Generated from fit sources. A source may serve several times, at other margins."""
        count = min(self._point_settings(plan).useful_points, 4 * len(self.split.train))
        return self._points(count, plan, progress, for_training=True)

    def stress_points(self, plan: Plan, progress: Progress = silent) -> Points:
        """Generated from held-out sources, one a source, so that they stay independent."""
        sources = self.low_margin(self.split.held_out, plan.kappa)
        count = min(self._point_settings(plan).useful_points // 2, len(sources))
        return self._points(count, plan, progress, for_training=False)

    def judged_rows(self, plan: Plan) -> np.ndarray:
        """The held-out rows that the plan is judged on, lowest margin first."""
        rows = self.split.sampled(None, plan.settings.judged_rows).held_out
        return rows[np.argsort(margins(self.logits()[rows]), kind="stable")]

    def _point_settings(self, plan: Plan) -> Settings:
        """A refinement takes its root's points, unless it learns for long enough to use more."""
        if plan.root is None:
            return plan.settings
        root = stored_run(plan.root, self.store).plan.settings
        return max(root, plan.settings, key=lambda settings: settings.useful_points)

    def _points(self, count: int, plan: Plan, progress: Progress, *, for_training: bool) -> Points:
        settings = self._point_settings(plan)
        rows = self.split.train if for_training else self.split.held_out

        def build(folder: Path, checkpoint: Checkpoint) -> PointsRecord:
            rng, logits = np.random.default_rng(settings.seed), self.logits()
            margin, sources = margins(logits[rows]), self.low_margin(rows, plan.kappa)
            if len(sources):
                sources = np.resize(rng.permutation(sources), affordable(self.inputs, count))
            points = generate(
                self.inputs,
                sources,
                logits[sources],
                tau=min(boundary_set(margin, plan.kappa)[1], float(margin.max())),
                ball=default_ball(self.inputs, self.split.train, settings.norm),
                rng=rng,
                progress=progress,
                stage="Finding boundary inputs" if for_training else "Making the stress set",
                checkpoint=checkpoint,
            )
            return points.write(folder, self.subject.id)

        key = [for_training, count, plan.kappa, settings.seed, settings.norm]
        if found := self.store.find("stages", digest("points", self.subject.id, key)):
            with suppress(DamagedError):
                return _read_points(found.path)
        return _read_points(self.stage("points", key, build).path)

    def stage(
        self, name: str, key: list[Any], build: Callable[[Path, Checkpoint], Record]
    ) -> Entry:
        """No engine version is in the id: a stage that comes to differ needs a new `name`."""
        with exact_float32():
            return self.store.ensure_resumably("stages", digest(name, self.subject.id, key), build)


@lru_cache(maxsize=2)  # a plan's training points and its stress set
def _read_points(folder: Path) -> Points:
    """Reading checks the files, once."""
    return Points.read(Entry.open(folder))


@lru_cache(maxsize=1)
def _open(store: Store, subject: Subject, device: torch.device) -> LoadedSubject:
    model = Model.read(store.get("models", subject.model)).to(device)
    return LoadedSubject(store, subject, model, load_data(store, subject.data))


def start_of(store: Store, plan: Plan) -> LearnerState | None:
    """The state of the plan's parent, if that learned its masks, and they are of use here."""
    parent = StoredRun.of(store.get("runs", plan.parent), store) if plan.parent else None
    if parent is None or not parent.record.has_scores:
        return None
    if plan.is_far_looser(parent.plan, len(parent.classes)):
        return None
    arrays = parent.arrays
    multipliers = arrays["multipliers"] * (plan.gamma <= parent.plan.gamma)
    heads = Heads(arrays["head_weight"], arrays["head_bias"])
    same_method = parent.plan.settings.method == plan.settings.method
    limits = (parent.plan.size(len(parent.classes)), parent.plan.gamma)
    scores = np.broadcast_to(arrays["scores"], arrays["masks"].shape)
    return LearnerState(scores, heads, multipliers, parent.overlap, limits if same_method else None)
