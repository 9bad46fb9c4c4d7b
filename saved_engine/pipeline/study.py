"""A model and its data in memory, with the stages that all runs on them share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from saved_engine.boundary.points import Points, affordable, default_ball, generate
from saved_engine.contract import margin_threshold, margins
from saved_engine.data.dataset import Dataset
from saved_engine.data.splits import Split, split_rows
from saved_engine.data.storage import load_data
from saved_engine.devices import exact_float32, pick_device
from saved_engine.masks.pool import Pool
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.progress import Progress, silent
from saved_engine.runs.plan import Plan, Subject
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.store import Store
from saved_engine.storage.tables import read_columns, write_columns

LOGITS = "logits.parquet"


@dataclass(eq=False)
class Study:
    """Each stage is cached in the store, so a new γ or η repeats none of them."""

    store: Store
    subject: Subject
    model: Model
    data: Dataset
    _logits: np.ndarray | None = field(default=None, init=False)

    @classmethod
    def open(cls, store: Store, subject: Subject, device: str | None = None) -> "Study":
        """The last study stays loaded, so that a slider does not wait for the model."""
        return _open(store, subject, pick_device(device))

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.model, self.data)

    @cached_property
    def keys(self) -> np.ndarray:
        return self.data.rows["key"].to_numpy()

    @cached_property
    def labels(self) -> np.ndarray:
        return self.data.label_indices(self.model.classes)

    @cached_property
    def split(self) -> Split:
        return split_rows(
            self.keys, held_out_from=self.subject.held_out_from, trained_on=self.model.trained_on
        ).checked()

    def logits(self, progress: Progress = silent) -> np.ndarray:
        """[row, class] the reference's. Rows that are in no part of the split are zero."""

        def build(folder: Path) -> dict[str, Any]:
            logits = np.zeros((len(self.data), len(self.model.classes)), np.float32)
            # Part by part: padding shifts rounding, so held-out rows may not share a fit batch.
            for part, rows in vars(self.split).items():
                stage = f"Reference on {part.replace('_', '-')} rows"
                logits[rows] = self.inputs.logits(rows, progress, stage)
            write_columns(folder / LOGITS, logits=logits)
            return {}

        if self._logits is None:
            self._logits = read_columns(self._stage("reference", [], build).file(LOGITS))["logits"]
        return self._logits

    def low_margin(self, rows: np.ndarray, kappa: float) -> np.ndarray:
        """Those of `rows` that lie below their own τ."""
        margin = margins(self.logits()[rows])
        return rows[margin < margin_threshold(margin, kappa)]

    def pool(self, plan: Plan, progress: Progress) -> Pool:
        train, points = self.split.train, None
        logits = self.logits(progress)[train]
        if plan.settings.method != "lbmask-no-boundary":
            points = self.training_points(plan, progress)
        return Pool(self.inputs, train, logits, plan.kappa, points)

    def training_points(self, plan: Plan, progress: Progress = silent) -> Points:
        """Generated from fit sources. A source may serve several times, at other margins."""
        count = min(plan.settings.useful_points, 4 * len(self.split.train))
        return self._points("Finding boundary inputs", self.split.train, count, plan, progress)

    def stress_points(self, plan: Plan, progress: Progress = silent) -> Points:
        """Generated from held-out sources, one a source, so that they stay independent."""
        held_out = self.split.held_out
        count = min(plan.settings.useful_points // 2, len(self.low_margin(held_out, plan.kappa)))
        return self._points("Making the stress set", held_out, count, plan, progress)

    def _points(
        self, stage: str, rows: np.ndarray, count: int, plan: Plan, progress: Progress
    ) -> Points:
        settings = plan.settings

        def build(folder: Path) -> dict[str, Any]:
            rng, logits = np.random.default_rng(settings.seed), self.logits()
            margin, low = margins(logits[rows]), self.low_margin(rows, plan.kappa)
            tau = min(margin_threshold(margin, plan.kappa), float(margin.max()))
            sources = np.resize(
                rng.permutation(low), affordable(self.inputs, count) * bool(len(low))
            )
            ball = default_ball(self.inputs, self.split.train, settings.norm)
            how: dict[str, Any] = {"rng": rng, "progress": progress, "stage": stage}
            points = generate(self.inputs, sources, logits[sources], tau=tau, ball=ball, **how)
            return points.write(folder)

        given = [rows is self.split.train, count, plan.kappa, settings.seed, settings.norm]
        return _read_points(self._stage("points", given, build).path)

    def _stage(self, name: str, given: list[Any], build: Callable[[Path], dict[str, Any]]) -> Entry:
        def labelled(folder: Path) -> dict[str, Any]:
            with exact_float32():
                return build(folder) | {"kind": name, "subject": self.subject.id}

        return self.store.ensure("stages", digest(name, self.subject.id, given), labelled)


@lru_cache(maxsize=2)  # a plan's training points and its stress set
def _read_points(folder: Path) -> Points:
    return Points.read(Entry.open(folder))


@lru_cache(maxsize=1)
def _open(store: Store, subject: Subject, device: torch.device) -> Study:
    model = Model.read(store.get("models", subject.model)).to(device)
    return Study(store, subject, model, load_data(store, subject.data))
