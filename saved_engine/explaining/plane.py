"""The plane through an input and a near point on each model's boundary."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from saved_engine.analysis.plane import ARRAYS, Plane
from saved_engine.boundary.search import movable
from saved_engine.data.schema import fixed_inputs
from saved_engine.explaining.specimen import Specimen
from saved_engine.models.network import Batch
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.scoring import scores_of
from saved_engine.progress import Progress, silent
from saved_engine.runs.run import Workspace
from saved_engine.storage.arrays import write_arrays
from saved_engine.storage.records import Record

STEPS, TOLERANCE = 20, 0.01  # of the search; the second is a share of the gap at its start
REACH = 2  # of the plane, in distances to the further boundary
FLOPS, HALF_SIDES = 5e10, (3, 8)  # the grid is as fine as that allows, within limits


def store_plane(space: Workspace, row: int, generated: bool) -> Record:
    space.progress("Loading the model", 0, 1)
    one = Specimen.at(LoadedRun.of(space.run), row, generated)
    write_arrays(space.folder / ARRAYS, vars(plane_through(one, space.progress)))
    return Record()


def plane_through(one: Specimen, progress: Progress = silent) -> Plane:
    loaded, start = one.loaded, one.batch
    free = movable(start, fixed_inputs(loaded.model.columns)).expand_as(start.points)
    free = free * (free.sum() > 1)  # one number spans no plane
    first, second = (_way_to_zero(gap, start, free) for gap in one.gaps.values())
    across = F.normalize(first, dim=0)
    # If the two ways agree, any direction at right angles will do.
    noise = (free * torch.randn(free.shape, generator=torch.Generator().manual_seed(0))).flatten()
    aside = F.normalize(second, dim=0) + 1e-3 * F.normalize(noise, dim=0)
    up = F.normalize(aside - (aside @ across) * across, dim=0)

    counts, reach = loaded.run.record.counts, REACH * float(max(first.norm(), second.norm()))
    flops = sum(part.flops for part in (counts.reference, *counts.components))
    half = int(np.clip((FLOPS / flops) ** 0.5 / 2, *HALF_SIDES))
    axis, lines = torch.linspace(-reach, reach, 2 * half + 1), []
    for at, height in enumerate(axis):
        progress("Scoring the plane", at, len(axis))
        moves = (axis[:, None] * across + height * up).view(-1, *start.points.shape[1:])
        line = start.moved(start.points + moves)
        lines.append(torch.stack([loaded.model.network(line), scores_of(loaded.components, line)]))
    both = torch.stack(lines, 1).numpy()
    classes = np.array([*dict.fromkeys([*one.scored.rivals[0], *np.unique(both.argmax(-1))])])
    ends = torch.cat([start.points, start.points + first.view_as(start.points)])
    return Plane(axis.numpy(), classes, both[0][..., classes], both[1][..., classes], ends.numpy())


def _way_to_zero(gap: Callable[[Batch], Tensor], start: Batch, free: Tensor) -> Tensor:
    """[number] a short displacement that closes the gap, by Newton's method, as in DeepFool."""
    points, enough = start.points, TOLERANCE * gap(start).abs()
    for _ in range(STEPS):
        with torch.enable_grad():
            points = points.detach().requires_grad_()
            value = gap(start.moved(points))
        if value.abs() <= enough or not value.requires_grad:
            break
        slope = torch.autograd.grad(value, points)[0].nan_to_num() * free
        points = points - value * slope / slope.square().sum().clamp(min=1e-12)
    return (points - start.points).detach().flatten()
