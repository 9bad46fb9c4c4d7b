"""Proving or refuting that a prediction holds in an L∞ ball, for the reference and its parts."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from saved_engine import api
from saved_engine.components import proofs
from saved_engine.components.piecewise import Box, Mlp, as_mlp, side_by_side, weighted
from saved_engine.components.proofs import SUBJECTS, Question
from saved_engine.components.solver import decide
from saved_engine.components.standalone import feed
from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.models.network import Batch, Network
from saved_engine.pipeline.live import Live
from saved_engine.pipeline.scoring import scores_of
from saved_engine.progress import Progress, silent
from saved_engine.runs.run import Run
from saved_engine.storage.store import Store

DIGITS_WHITE = 16


@dataclass(frozen=True, eq=False)
class Claim:
    gaps: list[Mlp]  # the claim holds where each of them is below zero
    answer: Callable[[np.ndarray], str]  # of the real network, in float32


def verify(run: Run, question: Question, progress: Progress = silent) -> dict[str, Any]:
    """A proof, a counterexample or neither, for each chosen input and each of SUBJECTS."""
    if reason := proofs.unsupported(run):
        raise InputError(reason)
    live, rows = Live.of(run), question.chosen(run)
    (points,) = feed(live.model, run.data.subset(rows)).values()
    prover = Prover(live, points.shape[1:])
    found: list[dict[str, Any]] = []
    for row, point in zip(rows, points, strict=True):
        for subject in SUBJECTS:
            progress("Verifying", len(found), len(rows) * len(SUBJECTS))
            found.append({"row": int(row)} | prover.prove(subject, point.ravel(), question))
    progress("Verifying", len(found), len(found))
    return {
        "run": run.id,
        "question": asdict(question),
        "totals": proofs.totals(found),
        "finding": proofs.in_words(found),
        "scope": proofs.SCOPE,
        "proofs": found,
    }


def digits_run(store: Store, progress: Progress = silent) -> Run:
    """An MLP on the 8 × 8 digits that come with scikit-learn, decomposed with every default."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    data = replace(Dataset.from_arrays(digits.images / DIGITS_WHITE, digits.target), name="digits")
    how: dict[str, Any] = {"store": store, "progress": progress, "device": "cpu"}
    return api.decompose(api.train("mlp", data, **how), data, **how)


@dataclass(frozen=True, eq=False)
class Prover:
    live: Live
    shape: tuple[int, ...]  # of one input; points are flat

    @cached_property
    def reference(self) -> Mlp:
        return self._matrices(self.live.model.network)

    @cached_property
    def components(self) -> list[Mlp]:
        return [self._matrices(component) for component in self.live.components]

    def prove(self, subject: str, point: np.ndarray, question: Question) -> dict[str, Any]:
        claim, box = getattr(self, f"_{subject}_claim")(point), self.ball(point, question.radius)
        prediction = claim.answer(point)

        def refutes(candidate: np.ndarray) -> bool:
            return claim.answer(_inside(candidate, box)) != prediction

        decision = decide(claim.gaps, box, refutes, question.time_limit)
        witness = None if decision.point is None else _inside(decision.point, box)
        return {
            "subject": subject,
            "prediction": prediction,
            "status": decision.status,
            "becomes": None if witness is None else claim.answer(witness),
            "seconds": decision.seconds,
            "programs": decision.programs,
            "binaries": decision.binaries,
            "counterexample": None if witness is None else witness.reshape(self.shape).tolist(),
        }

    def ball(self, point: np.ndarray, radius: float) -> Box:
        ends = (point.astype(float) + sign * radius for sign in (-1, 1))
        return Box(*(end.clip(0, 1) if self.live.model.image else end for end in ends))

    def _reference_claim(self, point: np.ndarray) -> Claim:
        networks, eye = [self.live.model.network], np.eye(len(self.live.run.classes))
        own = self._scores(networks, point).argmax()
        gaps = [weighted(self.reference, row - eye[own]) for row in np.delete(eye, own, 0)]
        return Claim(gaps, lambda other: self._class(networks, other))

    def _decomposed_claim(self, point: np.ndarray) -> Claim:
        """Each rival needs only two components: its own and the winner's."""
        networks = self.live.components
        own = self._scores(networks, point).argmax()
        gaps = [
            weighted(side_by_side(rival, self.components[own]), np.array([1.0, -1.0]))
            for at, rival in enumerate(self.components)
            if at != own
        ]
        return Claim(gaps, lambda other: self._class(networks, other))

    def _detector_claim(self, point: np.ndarray) -> Claim:
        own = int(self._scores(self.live.components, point).argmax())
        name, threshold = self.live.run.classes[own], float(self.live.run.arrays["thresholds"][own])

        def answer(other: np.ndarray) -> str:
            fires = self._scores([self.live.components[own]], other)[0] > threshold
            return name if fires else f"not {name}"

        sign = -1.0 if answer(point) == name else 1.0
        return Claim([weighted(self.components[own], np.array([sign]), -sign * threshold)], answer)

    def _class(self, networks: Sequence[Network], point: np.ndarray) -> str:
        return self.live.run.classes[self._scores(networks, point).argmax()]

    def _scores(self, networks: Sequence[Network], point: np.ndarray) -> np.ndarray:
        return scores_of(networks, Batch(torch.tensor(point).view(1, *self.shape)))[0].numpy()

    def _matrices(self, network: Network) -> Mlp:
        tensors = {name: tensor.numpy() for name, tensor in network.tensors.items()}
        return as_mlp(self.live.model.network.config, tensors, int(np.prod(self.shape)))


def _inside(point: np.ndarray, box: Box) -> np.ndarray:
    """`point` in float32, stepped back wherever rounding took it out of the box."""
    rounded = point.clip(box.lower, box.upper).astype(np.float32)
    rounded = np.where(rounded > box.upper, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return np.where(rounded < box.lower, np.nextafter(rounded, np.float32(np.inf)), rounded)
