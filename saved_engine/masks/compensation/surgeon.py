"""Choosing each class's units by Optimal Brain Surgeon, within the size and the overlap allowed."""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit

from saved_engine.masks.compensation.calibration import Calibration
from saved_engine.masks.overlap import (
    enforce_overlap_limit,
    feasible_density,
    jaccard,
    use_spare_room,
)
from saved_engine.masks.selection import Selector
from saved_engine.models.network import HEAD_BIAS
from saved_engine.progress import Progress, silent

ROUNDS, LOOK_AHEADS = 24, 4
OWN_CORRECTION = 0.25  # how far a price follows its own unit's measured effect, and not its block's
CURVATURE = 0.2  # prices are compared on a scale between logarithms, at 0, and themselves, at 1
NOISE = 0.03  # sets classes apart that would otherwise choose alike
MULTIPLIER_RATE, SOFTNESS, OVERLAP_MARGIN = 3.0, 1.0, 0.005
DAMPING = 0.001  # blocks are narrow, so their covariances need little
YIELDING = 0.5  # how much more a class gives way for being in contest less often
MOST_RISE = 10  # of a price, when the others of its round are cut first
GONE = -1e9


class Prices:
    """What cutting each unit of a block costs, if the rest make up for it, for all classes at once.

    With C the units' covariance and M their gradients', unit u costs M[u, u] / C⁻¹[u, u]. That
    takes positions to be independent, so it is scaled to agree with the units' measured effects.
    """

    def __init__(self, calibration: Calibration, number: int, classes: int) -> None:
        block = self.block = calibration.blocks[number]
        is_query = any(one.heads and block.start in one.units for one in calibration.consumers)
        covariance, _ = calibration.covariance(
            calibration.blended(f"active:{number}"), centred=not is_query
        )
        slopes, effect = calibration.blended(f"slopes:{number}"), calibration.blended("effect")
        # As correlations, and with slopes of mean 1, all stays well within float32.
        spread = covariance.diagonal(0, 1, 2).sqrt()
        outer = spread[:, :, None] * spread[:, None]
        slopes = slopes / slopes.amax((1, 2), keepdim=True).clamp(min=1e-30) * outer
        slopes /= slopes.diagonal(0, 1, 2).mean(1)[:, None, None].clamp(min=1e-30)
        measured = effect[:, block].mean(1, keepdim=True)
        own = (effect[:, block] / measured.clamp(min=1e-30) + 1e-3) / (
            slopes.diagonal(0, 1, 2) + 1e-3
        )
        self.scale = measured * own**OWN_CORRECTION
        self.inverse, self.slopes = (
            one.expand(classes, -1, -1).clone()
            for one in (torch.linalg.inv(covariance / outer), slopes)
        )

    def current(self) -> np.ndarray:
        """[class, unit]; meaningless for a unit that is cut."""
        prices = self.slopes.diagonal(0, 1, 2) / self.inverse.diagonal(0, 1, 2).clamp(min=1e-6)
        return (prices * self.scale).numpy()

    def spared(self, going: np.ndarray) -> np.ndarray:
        """Of units that are cheap only because they make up for each other, the last must stay."""
        is_real, units = _padded(going)
        among = self.inverse[
            torch.arange(len(going))[:, None, None], units[..., None], units[:, None]
        ]
        among = among * is_real[..., None] * is_real[:, None] + torch.diag_embed(1 - is_real)
        in_turn = torch.linalg.cholesky_ex(among).L.diagonal(0, 1, 2).square()
        is_dearer = in_turn * MOST_RISE < among.diagonal(0, 1, 2)
        return torch.zeros(going.shape, dtype=torch.bool).scatter(1, units, is_dearer).numpy()

    def cut(self, going: np.ndarray) -> None:
        """`going` is bool [class, unit]."""
        (is_real, units), each = _padded(going), torch.arange(len(going))[:, None]
        rows = self.inverse[each, units] * is_real[..., None]
        among = rows.take_along_dim(units[:, None], 2) * is_real[:, None]
        shares = torch.linalg.solve(among + torch.diag_embed(1 - is_real), rows)
        self.inverse.baddbmm_(rows.mT, shares, alpha=-1)
        self.slopes.baddbmm_(self.slopes.take_along_dim(units[:, None], 2), shares, alpha=-1)
        self.slopes.baddbmm_(shares.mT, self.slopes[each, units], alpha=-1)


def _padded(going: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """Each class's units [class, most], after a 1 for those that are real and not padding."""
    return torch.tensor(going, dtype=torch.float32).topk(int(going.sum(1).max()))


def choose_units(
    calibration: Calibration,
    size: float,
    gamma: float,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> np.ndarray:
    """Bool masks [class, unit]. Each round cuts the units that are cheapest for their parameters.

    A multiplier for each pair of classes charges for keeping what the other keeps. Before each
    round, the multipliers are moved by the overlap that cutting all the way at once would give.
    """
    layout, classes = calibration.network.layout, len(calibration.network.weights[HEAD_BIAS])
    calibration = replace(calibration, damping=DAMPING)
    blocks = [Prices(calibration, number, classes) for number in range(len(calibration.blocks))]
    prices = calibration.blended("effect").expand(classes, -1).numpy().copy()  # if no consumer
    masks, costs = np.ones(prices.shape, bool), layout.costs.astype(np.float32)
    noise, merit = NOISE * rng.standard_normal(masks.shape, np.float32), np.zeros_like(prices)
    expected, multipliers = np.ones_like(prices), np.zeros((classes, classes), np.float32)
    # Of two classes that want the same units, the one that is less often in contest gives way.
    yielding = (calibration.sums["contests"].numpy()[:, None] + 0.1) ** -YIELDING

    # Where layers share weights, a size has more units than its share, and γ may not allow them.
    aim, most_cost = size, max(1e-9, feasible_density(gamma, classes)) * costs.sum()

    def best(share: float, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The masks, and how far each unit is above its class's cut-off."""
        scores = np.where(masks, values, GONE)
        kept, cut_off = Selector(layout, share, torch.device("cpu"))(torch.from_numpy(scores))
        return masks & (kept.numpy() > 0), scores - cut_off.numpy()

    for done in range(1, ROUNDS + 1):
        progress("Choosing the units", done - 1, ROUNDS)
        left = (1 - done / ROUNDS) ** 2  # of what is to be cut
        for one in blocks:
            prices[:, one.block] = one.current()
        merit = np.where(masks, np.log(np.maximum(prices / costs, 1e-30)) + noise, merit)
        chosen = best(aim, merit)[0]
        aim /= max(1, (chosen @ costs).mean() / most_cost)
        at_cut_off = np.median(np.where(chosen, merit, -GONE).min(1))
        values = np.expm1(CURVATURE * np.minimum(merit - at_cut_off, 50)) / CURVATURE
        for _ in range(LOOK_AHEADS * (gamma < 1)):
            lead = best(aim, values - yielding * multipliers @ expected)[1]
            expected += 0.3 * (
                expit(np.clip(lead / (SOFTNESS * (left + 0.02)), -15, 15)) - expected
            )
            shared = (expected * costs) @ expected.T
            np.fill_diagonal(shared, expected @ costs)
            excess = jaccard(shared) - gamma + OVERLAP_MARGIN
            multipliers = (multipliers + MULTIPLIER_RATE * excess / (classes - 1) ** 0.5).clip(0)
            np.fill_diagonal(multipliers, 0)
        kept = best(aim + (1 - aim) * left, values - yielding * multipliers @ expected)[0]
        for one in blocks if left else ():
            if (going := (masks & ~kept)[:, one.block]).any():
                kept[:, one.block] |= (spared := one.spared(going))
                one.cut(going & ~spared)
        masks, expected = kept, expected * kept
    masks = enforce_overlap_limit(masks, merit, layout, gamma)
    return use_spare_room(masks, merit, layout, size, gamma)
