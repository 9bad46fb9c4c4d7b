"""A data set as one model reads it, ready to be drawn in batches."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from saved_engine.data.dataset import Dataset
from saved_engine.data.schema import fixed_inputs
from saved_engine.devices import abilities, halving
from saved_engine.errors import InputError
from saved_engine.models.model import Model
from saved_engine.models.network import PADDING, Batch, Network
from saved_engine.precision import TRIAL_INPUTS, learning_precision
from saved_engine.progress import Progress, silent
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

RESIDENT_BYTES = 4 << 30  # larger data stays on the host, memory-mapped
LEAST_CHUNK = 8  # inputs; with fewer, a large model spends its time on reading its weights
TOKEN_STEP = 16  # each length of batch is recorded anew, so there should be few


class Inputs:
    def __init__(self, model: Model, data: Dataset, fit_rows: np.ndarray | None = None) -> None:
        """Without `fit_rows`, learning may look at any row."""
        self.network = model.network
        self.kind, self.fixed = model.kind, fixed_inputs(model.columns)
        raw = model.encoded(data)
        self.lengths = (raw != PADDING).sum(1) if self.kind.has_tokens else np.ones(len(raw), int)
        self.raw = torch.from_dlpack(raw) if raw.flags.writeable else torch.tensor(raw)
        if raw.nbytes <= RESIDENT_BYTES:
            self.raw = self.raw.to(self.network.device)
        first = self.network.embed(self.raw[:1].to(self.network.device))
        self.shape = tuple(first.points.shape[1:])
        self.chunk = abilities(self.network.device).chunk
        self.fit_rows = np.arange(len(raw)) if fit_rows is None else fit_rows

    @cached_property
    def precision(self) -> Callable[[], torch.autocast]:
        """To learn under."""
        rows = np.random.default_rng(0).permutation(self.fit_rows)[:TRIAL_INPUTS]

        def trial() -> Tensor:
            logits = self.map(lambda batch, _: self.network(batch).float(), rows)
            return torch.from_numpy(logits)

        return learning_precision(
            self.network.device, trial, may_gain=self.kind.bears_low_precision
        )

    def batch(self, rows: np.ndarray) -> Batch:
        return self._embedded(torch.as_tensor(rows.copy()), int(self.lengths[rows].max()))

    def typical(self, rows: np.ndarray) -> Batch:
        """The one of median length."""
        return self.batch(rows[np.argsort(self.lengths[rows], kind="stable")][[len(rows) // 2]])

    def take(self, rows: Tensor, tokens: int) -> Batch:
        """A batch to learn from, of rows that are on the device and whose longest is known."""
        if abilities(self.network.device).records_steps:
            tokens += -tokens % TOKEN_STEP
        return self._embedded(rows, tokens)

    def _embedded(self, rows: Tensor, tokens: int) -> Batch:
        raw = self.raw[:, :tokens] if self.kind.has_tokens else self.raw
        return self.network.embed(raw[rows.to(raw.device)].to(self.network.device))

    def chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Positions in `rows`, in groups of like length, so that little is spent on padding."""
        order = np.argsort(-self.lengths[rows], kind="stable")
        per_position = self.shape[-1] if self.kind.has_tokens else int(np.prod(self.shape)) * 3
        while len(order):
            longest = int(self.lengths[rows[order[0]]])
            count = max(LEAST_CHUNK, self.chunk // (per_position * longest))
            yield order[:count]
            order = order[count:]

    def learning_bytes(self, rows: np.ndarray, masks: int) -> int:
        """What the backward pass keeps for the longest of `rows`, run under that many masks."""
        network, kept = self.network, {}

        def note(tensor: Tensor) -> Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        gates = torch.ones(1, masks, network.layout.units, device=network.device)
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            network.features(
                self.batch(rows[[self.lengths[rows].argmax()]]), gates.requires_grad_()
            )
        weights = {weight.untyped_storage().data_ptr() for weight in network.parameters()}
        return sum(size for address, size in kept.items() if address not in weights)

    def map(
        self,
        function: Callable[[Batch, np.ndarray], Tensor],
        rows: np.ndarray,
        progress: Progress = silent,
        stage: str = "",
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> np.ndarray:
        """`function(batch, positions in rows)` over all `rows`, without gradients, in order."""
        places, results, done = [], [], np.zeros(len(rows), bool)
        if saved := checkpoint.resume():
            places.append(saved["places"])
            results.append(torch.tensor(saved["results"], device=self.network.device))
            done[saved["places"]] = True

        def so_far() -> dict[str, np.ndarray]:
            return {"places": np.concatenate(places), "results": torch.cat(results).cpu().numpy()}

        def attempt(chunk: int) -> None:
            self.chunk, count = chunk, int(done.sum())
            for group in self.chunks(rows):
                if len(positions := group[~done[group]]):
                    results.append(function(self.batch(rows[positions]), positions))
                    places.append(positions)
                    done[positions], count = True, count + len(positions)
                    with checkpoint.safe_point(so_far):
                        progress(stage, count, len(rows))

        with torch.no_grad():
            if not len(rows):
                return function(self.batch(np.zeros(1, int)), np.zeros(0, int))[:0].cpu().numpy()
            halving(attempt, self.chunk)
        found = so_far()
        return found["results"][np.argsort(found["places"])]

    def outputs(self, network: Network, rows: np.ndarray) -> np.ndarray:
        return self.map(lambda batch, _: network(batch), rows)

    def logits(
        self,
        rows: np.ndarray,
        progress: Progress = silent,
        stage: str = "",
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> np.ndarray:
        logits = self.map(lambda batch, _: self.network(batch), rows, progress, stage, checkpoint)
        if not np.isfinite(logits).all():
            broken = int((~np.isfinite(logits)).any(1).sum())
            raise InputError(
                f"The model returns NaN or infinity on {broken:,} of {len(rows):,} inputs. "
                "Check its weights and its preprocessing."
            )
        return logits
