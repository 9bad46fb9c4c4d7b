"""Proving or refuting that a prediction holds in an L∞ ball, for the reference and its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from saved_engine import api
from saved_engine.components import proofs
from saved_engine.components.piecewise import Box, Mlp, as_mlp, side_by_side, weighted
from saved_engine.components.proofs import SUBJECTS, ProofsRecord, VerifyOptions
from saved_engine.components.solver import decide
from saved_engine.data import Dataset
from saved_engine.data.schema import fixed_inputs
from saved_engine.models.network import Batch, Network
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.scoring import scores_of
from saved_engine.progress import Progress, silent
from saved_engine.reference_models.api import train
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.store import Store

DIGITS_WHITE = 16


def prove_all(space: Workspace, options: VerifyOptions) -> ProofsRecord:
    """A proof, a counterexample or neither, for each chosen input and each of SUBJECTS."""
    run, progress = space.run, space.progress
    loaded_run, rows = LoadedRun.of(run), options.chosen(run)
    (points,) = loaded_run.model.feed(run.data.subset(rows)).values()
    prover = Prover(loaded_run, points.shape[1:])
    found: list[dict[str, Any]] = []
    for row, point in zip(rows, points, strict=True):
        for subject in SUBJECTS:
            progress("Verifying", len(found), len(rows) * len(SUBJECTS))
            found.append({"row": int(row)} | prover.prove(subject, point.ravel(), options))
    progress("Verifying", len(found), len(found))
    return ProofsRecord(
        run.id, options, proofs.totals(found), proofs.in_words(found), proofs.SCOPE, found
    )


def digits_run(store: Store, progress: Progress = silent) -> StoredRun:
    """An MLP on the 8 × 8 digits that come with scikit-learn, decomposed with every default."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    data = replace(Dataset.from_arrays(digits.images / DIGITS_WHITE, digits.target), name="digits")
    model = train("mlp", data, device="cpu", store=store, progress=progress)
    return api.decompose(model, data, device="cpu", store=store, progress=progress).stored


@dataclass(frozen=True, eq=False)
class Prover:
    loaded_run: LoadedRun
    shape: tuple[int, ...]  # of one input; points are flat

    @cached_property
    def reference(self) -> Mlp:
        return self._matrices(self.loaded_run.model.network)

    @cached_property
    def components(self) -> list[Mlp]:
        return [self._matrices(component) for component in self.loaded_run.components]

    def prove(self, subject: str, point: np.ndarray, options: VerifyOptions) -> dict[str, Any]:
        box, run = self.ball(point, options.radius), self.loaded_run.run
        is_whole = subject == "reference"
        networks = [self.loaded_run.model.network] if is_whole else self.loaded_run.components
        own = int(self._scores(networks, point).argmax())

        def answer(candidate: np.ndarray) -> str:
            """Of the real network, in float32."""
            if subject != "detector":
                return run.classes[self._scores(networks, candidate).argmax()]
            fires = self._scores([networks[own]], candidate)[0] > run.thresholds[own]
            return run.classes[own] if fires else f"not {run.classes[own]}"

        prediction = answer(point)
        gaps = self._gaps(subject, own, fires=prediction == run.classes[own])
        decision = decide(
            gaps, box, lambda other: answer(_inside(other, box)) != prediction, options.time_limit
        )
        witness = None if decision.point is None else _inside(decision.point, box)
        return {
            "subject": subject,
            "prediction": prediction,
            "status": decision.status,
            "becomes": None if witness is None else answer(witness),
            "seconds": decision.seconds,
            "programs": decision.programs,
            "binaries": decision.binaries,
            "counterexample": None if witness is None else witness.reshape(self.shape).tolist(),
        }

    def ball(self, point: np.ndarray, radius: float) -> Box:
        moves = ~np.isin(np.arange(len(point)), fixed_inputs(self.loaded_run.model.columns))
        ends = (point.astype(float) + sign * radius * moves for sign in (-1, 1))
        return Box(*(end.clip(0, 1) if self.loaded_run.model.image else end for end in ends))

    def _gaps(self, subject: str, own: int, fires: bool) -> list[Mlp]:
        """The prediction holds where each of them is below zero."""
        eye = np.eye(len(self.loaded_run.run.classes))
        rivals = [at for at in range(len(eye)) if at != own]
        if subject == "reference":
            return [weighted(self.reference, eye[at] - eye[own]) for at in rivals]
        if subject == "decomposed":  # each rival needs only its own component and the winner's
            pairs = (side_by_side(self.components[at], self.components[own]) for at in rivals)
            return [weighted(pair, np.array([1.0, -1.0])) for pair in pairs]
        sign, threshold = -1.0 if fires else 1.0, float(self.loaded_run.run.thresholds[own])
        return [weighted(self.components[own], np.array([sign]), -sign * threshold)]

    def _scores(self, networks: Sequence[Network], point: np.ndarray) -> np.ndarray:
        return scores_of(networks, Batch(torch.tensor(point).view(1, *self.shape)))[0].numpy()

    def _matrices(self, network: Network) -> Mlp:
        tensors = {name: tensor.numpy() for name, tensor in network.tensors.items()}
        return as_mlp(self.loaded_run.model.network.config, tensors, int(np.prod(self.shape)))


def _inside(point: np.ndarray, box: Box) -> np.ndarray:
    """`point` in float32, stepped back wherever rounding took it out of the box."""
    rounded = point.clip(box.lower, box.upper).astype(np.float32)
    rounded = np.where(rounded > box.upper, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return np.where(rounded < box.lower, np.nextafter(rounded, np.float32(np.inf)), rounded)
