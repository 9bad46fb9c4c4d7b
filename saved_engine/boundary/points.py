"""Sets of generated boundary points: those that train the masks, and the stress set."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor

from saved_engine.boundary.ball import Ball
from saved_engine.boundary.search import displace, search
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Batch
from saved_engine.progress import Progress
from saved_engine.storage.arrays import read_columns, write_columns
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record

OTHER_RIVALS = 0.25  # the share of searches that aim at a class other than the runner-up
TOLERANCE = 0.02  # of τ
LEAST_TOLERANCE = 1e-3
MEMORY_BYTES = 256 << 20  # caps the number of points where inputs are large
POINTS, DIRECTIONS = "points.parquet", "directions.parquet"


class PointsRecord(Record, frozen=True):
    subject: str
    shape: tuple[int, ...]  # of the directions
    failed: int
    ball: Ball
    kind: str = "points"


@dataclass(frozen=True, eq=False)
class Points:
    """Generated inputs, each its source + weight × direction."""

    sources: np.ndarray  # [point] rows of the data
    directions: np.ndarray  # [point, ...] int8
    weights: np.ndarray  # [point]
    logits: np.ndarray  # [point, class] the reference's
    failed: int  # searches that did not reach their margin inside the ball
    ball: Ball

    def __len__(self) -> int:
        return len(self.sources)

    def from_sources(self, rows: np.ndarray) -> "Points":
        kept = np.isin(self.sources, rows)
        arrays = (self.sources, self.directions, self.weights, self.logits)
        sources, directions, weights, logits = (values[kept] for values in arrays)
        return Points(sources, directions, weights, logits, self.failed, self.ball)

    def displace(self, sources: Batch, positions: np.ndarray) -> Batch:
        """The points at `positions`, given the batch of their sources."""
        direction, weight = (
            torch.as_tensor(values[positions], device=sources.points.device)
            for values in (self.directions, self.weights)
        )
        return displace(sources, direction, weight) if len(positions) else sources

    def write(self, folder: Path, subject: str) -> PointsRecord:
        write_columns(folder / POINTS, source=self.sources, weight=self.weights, logits=self.logits)
        table = pa.table({"direction": pa.array(map(bytes, self.directions), pa.large_binary())})
        pq.write_table(table, folder / DIRECTIONS, compression="zstd", use_dictionary=False)
        return PointsRecord(subject, self.directions.shape, self.failed, self.ball)

    @classmethod
    def read(cls, entry: Entry) -> "Points":
        columns, about = read_columns(entry.file(POINTS)), entry.record(PointsRecord)
        cells = pq.ParquetFile(entry.file(DIRECTIONS)).read()["direction"].to_pylist()
        directions = np.frombuffer(bytearray().join(cells), np.int8).reshape(about.shape)
        arrays = columns["source"], directions, columns["weight"], columns["logits"]
        return cls(*arrays, about.failed, about.ball)


def default_ball(inputs: Inputs, rows: np.ndarray, norm: str = "linf") -> Ball:
    """An L2 ball passes through the corners of the L∞ one."""
    sample = inputs.batch(rows[:64])
    numbers = sample.points if sample.present is None else sample.points[sample.present]
    if moving := [at for at in range(inputs.shape[0]) if inputs.fixed and at not in inputs.fixed]:
        numbers = numbers[:, moving]
    radius = inputs.kind.search_radius(float(numbers.std(0).mean()))
    if norm == "l2":
        radius *= math.sqrt(numbers.numel() / len(sample))
    return Ball(radius, norm, clip=inputs.kind.has_pixels, fixed=inputs.fixed)


def affordable(inputs: Inputs, count: int) -> int:
    return min(count, MEMORY_BYTES // math.prod(inputs.shape))


def generate(
    inputs: Inputs,
    rows: np.ndarray,
    logits: np.ndarray,
    *,
    tau: float,
    ball: Ball,
    rng: np.random.Generator,
    progress: Progress,
    stage: str,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Points:
    """A point per row, at a margin drawn uniformly from (0, τ], on a random side."""
    count, classes = logits.shape
    ranked = np.argsort(-logits, axis=1, kind="stable")
    margin = tau * (1 - rng.random(count))
    target = margin * rng.choice([-1, 1], count)
    # Only the runner-up can be pushed away from; any class can be moved towards.
    elsewhere = (target < 0) & (rng.random(count) < 2 * OTHER_RIVALS)
    rank = np.where(elsewhere, rng.geometric(0.4, count) + 1, 1).clip(max=classes - 1)
    tolerance = np.minimum(margin / 2, tau - margin).clip(max=TOLERANCE * tau)
    plan = {
        "own": ranked[:, 0],
        "rival": ranked[np.arange(count), rank],
        "target": target.astype(np.float32),
        "tolerance": tolerance.clip(min=LEAST_TOLERANCE).astype(np.float32),
    }
    directions = np.zeros((count, *inputs.shape), np.int8)

    def run(batch: Batch, at: np.ndarray) -> Tensor:
        wanted = {k: torch.as_tensor(v[at], device=inputs.network.device) for k, v in plan.items()}
        found = search(inputs.network, batch, **wanted, ball=ball, trail=None)
        directions[at, : found.direction.shape[1]] = found.direction.cpu().numpy()
        return torch.column_stack([found.reached, found.weight, found.logits])

    table = np.zeros((0, 2 + classes), np.float32)
    if count:
        table = inputs.map(run, rows, progress, stage, checkpoint.part(directions=directions))
    kept = table[:, 0] > 0
    failed = count - int(kept.sum())
    return Points(rows[kept], directions[kept], table[kept, 1], table[kept, 2:], failed, ball)
