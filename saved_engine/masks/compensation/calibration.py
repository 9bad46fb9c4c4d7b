"""One pass over fit inputs, which gathers all that choosing units and refitting weights need.

Let a be what a consumer reads at one position, and g the gradient of a class's logit there. Each
statistic is a sum over positions, with a 1 appended to a, so that it holds the mean too:

    read:NAME    Σ ‖g‖² a aᵀ over all that the consumer reads, to refit it
    active:N     the same over a block of units, and
    slopes:N     Σ g gᵀ over that block, to price them
    effect       for each unit, the squared effect on the logit of replacing it by its mean
    contests     how often each class is one of the top two, against the average class

Their first axis runs over classes, or has one entry that all share. None depends on γ or η.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import psutil
import torch
from torch import Tensor
from torch.nn import functional as F

from saved_engine.errors import InputError
from saved_engine.masks.compensation.consumers import Consumer, Watch, consumers_of
from saved_engine.masks.pool import TrainingPool
from saved_engine.models.network import HEAD_BIAS, Batch, Network
from saved_engine.progress import Progress, one_of, silent
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

STAGE = "Calibrating"
POSITIONS = 16  # of one input, drawn in proportion to ‖g‖²
COPY_FLOPS = 200  # what copying a number costs, as products do
PORTION = 128  # inputs between checkpoints
OWN_NUMBERS = 48 << 20  # in statistics that each class has for itself; wider layers share theirs
BLOCK_NUMBERS, WIDEST_BLOCK = 12 << 20, 512  # pricing sees redundancy only within a block


@dataclass(frozen=True, eq=False)
class Calibration:
    network: Network
    sums: dict[str, Tensor]  # on the CPU
    damping: float = 0.01  # of the covariance's diagonal
    blend: float = 0.2  # the share of all classes' mean in each class's statistics

    @cached_property
    def consumers(self) -> list[Consumer]:
        return consumers_of(self.network)

    @cached_property
    def blocks(self) -> list[slice]:
        return _blocks(self.network, self.consumers)

    def blended(self, name: str) -> Tensor:
        sums = self.sums[name]
        return sums if len(sums) == 1 else sums.lerp(sums.mean(0), self.blend)

    def covariance(self, moments: Tensor, *, centred: bool) -> tuple[Tensor, Tensor]:
        """The damped covariance [..., n, n] and the mean, from sums [..., n + 1, n + 1]."""
        squares, totals = moments[..., :-1, :-1], moments[..., -1, :-1] * centred
        mean = totals / moments[..., -1, -1:].clamp(min=1e-30)
        covariance = torch.addcmul(squares, totals[..., None], mean[..., None, :], value=-1)
        variance = covariance.diagonal(0, -2, -1)
        typical = variance.clamp_(min=0).mean(-1, keepdim=True)
        rounding = 1e-6 * squares.diagonal(0, -2, -1) + 1e-20
        variance += self.damping * (variance + 0.1 * typical) + rounding
        return covariance, mean


def calibrate(
    pool: TrainingPool,
    inputs: int,
    rng: np.random.Generator,
    progress: Progress = silent,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Calibration:
    """On about that many `inputs` in all. Two classes share their statistics, of the logit gap."""
    require_memory(pool.network)
    sums = {name: torch.zeros(shape) for name, shape in _shapes(pool.network).items()}
    found, classes, portions = Calibration(pool.network, sums), len(sums["effect"]), []
    for index in range(classes):
        luck = rng.exponential(size=len(pool.chances))
        entries = pool.entries_for(index, max(2, inputs // classes), luck)
        entries = entries[np.argsort(pool.lengths[entries], kind="stable")]
        parts = np.array_split(entries, math.ceil(len(entries) / PORTION))
        portions += [(index, part) for part in parts]
    contests = np.bincount(pool.ranked[:, :2].ravel(), pool.chances.repeat(2), pool.classes)
    sums["contests"] = torch.tensor(contests * pool.classes / 2, dtype=torch.float32)
    offsets = rng.random(len(pool.chances), np.float32)
    checkpoint = checkpoint.part(**{name: one.numpy() for name, one in sums.items()})
    done = int(checkpoint.resume().get("done", 0))

    def add(index: int, entries: np.ndarray, sources: Batch, at: np.ndarray) -> Tensor:
        own = entries[at]
        _add(found, index, pool.batch(sources, own), sources.points.new_tensor(offsets[own]))
        return sources.points.new_zeros(len(at))

    for index, entries in portions[done:]:
        report = one_of(progress, done, len(portions))
        pool.inputs.map(partial(add, index, entries), pool.sources[entries])
        done += 1
        with checkpoint.safe_point(lambda done=done: {"done": np.array(done)}):  # type: ignore[misc]
            report(STAGE, PORTION, PORTION)
    if not all(one.sum().isfinite() for one in sums.values()):
        raise InputError("Calibration met NaN or infinity. Check the scale of the model's inputs.")
    return found


def flops_needed(network: Network) -> tuple[float, float]:
    """Beyond the network's passes: for calibrating on one input, and for refitting one class."""
    consumers = consumers_of(network)
    gram = sum(2 * POSITIONS * one.width**2 for one in consumers)
    rows = (len(network.weights[one.weight]) for one in consumers)
    solve = sum(
        one.width**2 * (one.width / 12 + n + COPY_FLOPS)
        for one, n in zip(consumers, rows, strict=True)
    )
    return gram, solve


def memory_needed(network: Network) -> int:
    """Bytes: for the statistics, a copy as they are stored, and work on the largest."""
    sizes = [math.prod(shape) for shape in _shapes(network).values()]
    return 4 * (2 * sum(sizes) + 2 * max(sizes))


def require_memory(network: Network) -> None:
    if (needed := memory_needed(network)) > (free := psutil.virtual_memory().available):
        raise InputError(
            f"Refitting this model's weights needs {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB are free. Free some, or keep the weights frozen: --method lbmask."
        )


def _shapes(network: Network) -> dict[str, tuple[int, ...]]:
    consumers, classes = consumers_of(network), len(network.weights[HEAD_BIAS])
    classes, room = 1 if classes == 2 else classes, OWN_NUMBERS
    shapes: dict[str, tuple[int, ...]] = {"effect": (classes, network.layout.units)}
    for one in sorted(consumers, key=lambda one: one.width):
        room -= classes * one.width**2
        shapes[f"read:{one.weight}"] = (classes if room > 0 else 1, one.width + 1, one.width + 1)
    for number, block in enumerate(_blocks(network, consumers)):
        width = block.stop - block.start
        shapes[f"active:{number}"] = (classes, width + 1, width + 1)
        shapes[f"slopes:{number}"] = (classes, width, width)
    return shapes


def _blocks(network: Network, consumers: list[Consumer]) -> list[slice]:
    """Runs of units, in the groups that have a consumer. A head's queries are never mixed."""
    layout, classes = network.layout, len(network.weights[HEAD_BIAS])
    widest, blocks = np.clip(BLOCK_NUMBERS // (classes * layout.units), 1, WIDEST_BLOCK), []
    for group, span in zip(layout.groups, layout.spans, strict=True):
        if readers := [one for one in consumers if span.start in one.units]:
            heads = readers[0].heads or 1
            parts = math.ceil(group.count // heads / widest)
            for head in np.split(np.arange(span.start, span.stop), heads):
                blocks += [slice(one[0], one[-1] + 1) for one in np.array_split(head, parts)]
    return blocks


def _add(found: Calibration, index: int, batch: Batch, offsets: Tensor) -> None:
    """Add a batch to the sums of class `index`."""
    network, consumers = found.network, found.consumers
    gates = batch.points.new_ones(len(batch), 1, network.layout.units).requires_grad_()
    with torch.enable_grad(), Watch(network, {one.watched for one in consumers}) as watch:
        moving = batch.moved(batch.points.detach().requires_grad_())
        logits = network.linear(network.features(moving, gates)[:, 0], "head")
        logit = (logits.diff() if logits.shape[1] == 2 else logits[:, index]).sum()
    calls = [(one, call) for one in consumers for call in watch.calls[one.watched]]
    wanted = [gates, *(part for _, call in calls for part in (call.source, call.output))]
    effect, *slopes = torch.autograd.grad(logit, wanted, materialize_grads=True)
    for (one, call), before, after in zip(calls, slopes[::2], slopes[1::2], strict=True):
        values, slope = (call.output, after) if one.heads else (call.source, before)
        values, slope = call.by_position(values.detach()), call.by_position(slope)
        _add_units(found, index, one, values, slope, effect[:, 0])
        positions, weights = _sample(call.by_position(after).square().sum(-1), offsets)
        read = (
            values.take_along_dim(positions[..., None], 1) if one.heads else call.read_at(positions)
        )
        _add_products(found.sums[f"read:{one.weight}"], index, _weighted(read, weights))
    found.sums["effect"][index] += effect[:, 0].square().sum(0).cpu()


def _add_units(
    found: Calibration, index: int, one: Consumer, values: Tensor, slopes: Tensor, effect: Tensor
) -> None:
    """`values` and `slopes` are [input, position, channel]. The mean's share leaves `effect`."""
    for number, block in enumerate(found.blocks):
        channels = np.flatnonzero((one.units >= block.start) & (one.units < block.stop))
        if not len(channels):
            continue
        channels = channels[np.argsort(one.units[channels], kind="stable")]
        by_unit = torch.as_tensor(
            channels.reshape(block.stop - block.start, -1).T, device=values.device
        )
        own, slope = (part[..., by_unit].flatten(1, 2) for part in (values, slopes))
        weights = slope.square().sum(-1)
        _add_products(found.sums[f"active:{number}"], index, _weighted(own, weights))
        _add_products(found.sums[f"slopes:{number}"], index, slope)
        if not one.heads and len(own) == len(effect):
            mean = weights.flatten() @ own.flatten(0, 1) / weights.sum().clamp(min=1e-30)
            effect[:, block] -= mean * slope.sum(1)


def _sample(weights: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """Positions [input, sample] by systematic sampling, and the weight that each stands for."""
    steps = torch.arange(min(POSITIONS, weights.shape[1]), device=weights.device)
    if weights.shape[1] <= POSITIONS:
        return steps.expand_as(weights), weights
    running, offsets = weights.cumsum(1), offsets.repeat(len(weights))[: len(weights), None]
    each = running[:, -1:] / POSITIONS
    positions = torch.searchsorted(running, (steps + offsets) * each)
    return positions.clamp(max=weights.shape[1] - 1), each.expand_as(positions)


def _weighted(values: Tensor, weights: Tensor) -> Tensor:
    return F.pad(values, (0, 1), value=1) * weights.sqrt()[..., None]


def _add_products(sums: Tensor, index: int, rows: Tensor) -> None:
    total, rows = sums[index % len(sums)], rows.flatten(0, -2)
    if rows.device == total.device:
        total.addmm_(rows.T, rows)
    else:
        total += (rows.T @ rows).cpu()
