"""PGD, then bisection: move each input until its signed margin is the one asked for.

The signed margin is the reference's margin, taken as negative once the prediction has left the
source's class. It is continuous, and zero on the boundary.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from saved_engine.boundary.ball import Ball
from saved_engine.models.network import Batch, Network

BISECTIONS = 24
LEVELS = 127  # a displacement is stored as int8 times one number


@dataclass(frozen=True, eq=False)
class SearchResult:
    """Each result is its source + weight × direction. Failed searches stay in, to be counted."""

    direction: Tensor  # [input, ...] int8
    weight: Tensor  # [input]
    logits: Tensor  # [input, class] from asking the model again about the result
    reached: Tensor  # [input] bool


@dataclass
class Trail:
    """Every point that the search tried for its first input, for showing how it works."""

    pgd: list[Tensor] = field(default_factory=list)
    bisection: list[Tensor] = field(default_factory=list)


def search(
    network: Network,
    batch: Batch,
    *,
    own: Tensor,
    rival: Tensor,
    target: Tensor,
    tolerance: Tensor,
    ball: Ball,
    trail: Trail | None = None,
) -> SearchResult:
    """All tensors are [input]: the source's class, the class to move towards, the signed margin."""
    direction, unit, side, passed = _descend(network, batch, own, rival, target, ball, trail)
    with torch.no_grad():
        low, high, weight = torch.zeros_like(unit), unit.clone(), unit.clone()
        active = passed.nonzero()[:, 0]
        for _ in range(BISECTIONS):
            if not len(active):
                break
            weight[active] = middle = (low[active] + high[active]) / 2
            tried = displace(batch[active], direction[active], middle)
            if trail and active[0] == 0:
                trail.bisection.append(tried.points[0])
            excess = signed_margin(network(tried), own[active]) - target[active]
            short = excess * side[active] > 0
            low[active] = middle.where(short, low[active])
            high[active] = high[active].where(short, middle)
            active = active[excess.abs() > 0.9 * tolerance[active]]
        logits = network(displace(batch, direction, weight))
    return SearchResult(
        direction, weight, logits, (signed_margin(logits, own) - target).abs() <= tolerance
    )


def displace(batch: Batch, direction: Tensor, weight: Tensor) -> Batch:
    """`direction` may be padded to more tokens than the batch has."""
    direction = direction[:, : batch.points.shape[1]]
    return batch.moved(batch.points + _each(weight, direction) * direction)


def signed_margin(logits: Tensor, own: Tensor) -> Tensor:
    top = logits.topk(2)
    return (top.values[:, 0] - top.values[:, 1]) * torch.where(top.indices[:, 0] == own, 1, -1)


def _descend(
    network: Network,
    batch: Batch,
    own: Tensor,
    rival: Tensor,
    target: Tensor,
    ball: Ball,
    trail: Trail | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Step until the target is passed. Returns direction, unit, starting side and who passed."""
    direction = torch.zeros_like(batch.points, dtype=torch.int8)
    unit, side = torch.zeros_like(target), torch.zeros_like(target)
    passed = torch.zeros_like(target, dtype=torch.bool)
    active = torch.arange(len(batch), device=target.device)
    for step in range(ball.steps + 1):
        source = batch[active]
        points = displace(source, direction[active], unit[active]).points.requires_grad_()
        if trail and active[0] == 0:
            trail.pgd.append(points[0].detach())
        with torch.enable_grad():
            logits = network(source.moved(points))
            gaps = logits.gather(1, own[active, None]) - logits.gather(1, rival[active, None])
            gap = gaps.sum()
        excess = signed_margin(logits.detach(), own[active]) - target[active]
        if step == 0:
            side = excess.sign()
        going = excess * side[active] > 0
        passed[active[~going]] = True
        if step == ball.steps or not going.any():
            break
        slope = torch.autograd.grad(gap, points)[0].nan_to_num() * movable(source, ball.fixed)
        offset = points.detach() - source.points - _each(side[active], slope) * _stride(slope, ball)
        offset = _project(offset, source.points, ball)[going]
        active = active[going]
        # Rounding towards zero keeps the point inside both the ball and the pixel range.
        unit[active] = offset.flatten(1).abs().amax(1).clamp(min=1e-12) / LEVELS
        direction[active] = (offset / _each(unit[active], offset)).trunc().to(torch.int8)
    return direction, unit, side, passed


def movable(batch: Batch, fixed: tuple[int, ...]) -> Tensor:
    """0 for a table's `fixed` inputs, for padding, and for a sentence's first and last token."""
    if batch.present is None:
        free = torch.ones_like(batch.points[:1])
        free[:, list(fixed)] = 0
        return free
    position = torch.arange(batch.present.shape[1], device=batch.present.device)
    return ((position > 0) & (position < batch.present.sum(1, keepdim=True) - 1))[..., None]


def _stride(slope: Tensor, ball: Ball) -> Tensor:
    steepest = slope.sign() if ball.norm == "linf" else slope / _length(slope).clamp(min=1e-20)
    return steepest * ball.radius * ball.stride


def _project(offset: Tensor, source: Tensor, ball: Ball) -> Tensor:
    if ball.norm == "linf":
        offset = offset.clamp(-ball.radius, ball.radius)
    else:
        offset = offset * (ball.radius / _length(offset)).clamp(max=1)
    return (source + offset).clamp(0, 1) - source if ball.clip else offset


def _length(values: Tensor) -> Tensor:
    return _each(values.flatten(1).norm(dim=1), values)


def _each(numbers: Tensor, like: Tensor) -> Tensor:
    return numbers.view(-1, *[1] * (like.dim() - 1))
