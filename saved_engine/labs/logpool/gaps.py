"""The gap of a group at each position: E_P[s] − E_Q[s], for its logits s and Q = softmax(s).

The first term is linear in the members, so it is computed once per component. The second needs
the group's logits over the whole vocabulary, and is where all the time goes.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from saved_engine.labs.logpool.components import CHUNK, Components, cap_ratio
from saved_engine.labs.logpool.partitions import Floats
from saved_engine.progress import Progress, silent

PRODUCT_ROWS = 768  # rows that make a matrix product run at full speed
TILE_LOGITS = {"cpu": 2**20, "gpu": 2**26}  # logits alive at once; on a CPU they stay in cache
# Below 2^-60 of the largest a probability adds nothing, and exp is many times slower on underflow.
LOWEST_EXPONENT = -60.0


class GapScorer:
    """Scores groups on fixed components, a batch at a time, and never the same group twice."""

    def __init__(self, components: Components) -> None:
        self.components = components
        self.pooled = _pooled_expectations(components)  # [component, position]
        self.known: dict[bytes, Floats] = {}

    def gaps(self, weights: Floats, progress: Progress = silent) -> Floats:
        """[group, position] gaps in nats. A row of `weights` is nonzero on a group's members."""
        keys = [row.tobytes() for row in weights]
        new = {key: row for key, row in zip(keys, weights, strict=True) if key not in self.known}
        if new:
            batch = np.stack(list(new.values()))
            fresh = batch @ self.pooled - _own_expectations(self.components, batch, progress)
            self.known.update(zip(new, fresh, strict=True))
        return np.stack([self.known[key] for key in keys])


def _pooled_expectations(components: Components) -> Floats:
    """E_P of each component's logits: its vector against the mean unembedding row under P."""
    found = []
    for vectors in components.vectors.split(CHUNK):
        logits = vectors.sum(1) @ components.unembedding.T
        ratio = cap_ratio(logits, components.cap) if components.cap else 1.0
        mass = _softmax(logits * ratio) * ratio
        found.append(torch.einsum("tnd,td->nt", vectors, mass @ components.unembedding))
    return torch.cat(found, dim=1).cpu().double().numpy()


def _softmax(logits: Tensor) -> Tensor:
    return (logits - logits.amax(-1, keepdim=True)).clamp_(min=LOWEST_EXPONENT).softmax(-1)


def _factor(weights: Floats, width: int) -> tuple[Floats | None, Floats]:
    """Write `weights` as mixing @ basis with few basis rows; mixing is None if that saves nothing.

    Logits are linear in the members, so only a basis of the batch needs unembedding. The groups
    of every partition share one sum, relatives in a search share most members, and no batch has
    a higher rank than there are components.
    """
    _, strengths, directions = np.linalg.svd(weights, full_matrices=False)
    basis = directions[strengths > 1e-9 * strengths[0]]
    if len(basis) * (width + len(weights)) >= len(weights) * width:
        return None, weights
    return weights @ basis.T, basis


def _own_expectations(components: Components, weights: Floats, progress: Progress) -> Floats:
    """[group, position] E_Q[s], worked in base 2 because exp2 is the faster exponential."""
    vectors = components.vectors
    mixing, basis = _factor(weights, vectors.shape[-1])
    rows = torch.from_numpy(basis / math.log(2)).to(vectors)
    mix = None if mixing is None else torch.from_numpy(mixing).to(vectors)
    step = min(CHUNK, max(1, PRODUCT_ROWS // len(basis)))
    found = []
    for start in range(0, len(vectors), step):
        tiles = _logit_tiles(components, vectors[start : start + step], rows, mix)
        found.append(_softmax_mean(tiles))
        progress("Scoring groups", min(start + step, len(vectors)), len(vectors))
    return torch.cat(found).T.cpu().double().numpy() * math.log(2)


def _logit_tiles(
    components: Components, vectors: Tensor, basis: Tensor, mixing: Tensor | None
) -> Iterator[Tensor]:
    """The groups' logits, [position, group, token], one slice of the vocabulary at a time."""
    summed, total = basis @ vectors, vectors.sum(1)
    groups = len(basis if mixing is None else mixing)
    budget = TILE_LOGITS["cpu" if vectors.is_cpu else "gpu"]
    tokens = min(max(256, budget // (len(vectors) * groups)), budget // 512) // 64 * 64
    for rows in components.unembedding.split(tokens):
        logits = summed @ rows.T
        if components.cap:
            logits *= cap_ratio(total @ rows.T, components.cap)[:, None]
        yield logits if mixing is None else mixing.expand(len(logits), -1, -1).bmm(logits)


def _softmax_mean(tiles: Iterator[Tensor]) -> Tensor:
    """The mean of base-2 logits under their own softmax, taken over all tiles together."""
    peaks, totals, moments = [], [], []
    for logits in tiles:
        peak = logits.amax(-1, keepdim=True)
        odds = logits.sub_(peak).clamp_(min=LOWEST_EXPONENT).exp2()
        peaks.append(peak[..., 0])
        totals.append(odds.sum(-1))
        moments.append(odds.mul_(logits).sum(-1))
    peak, total, moment = torch.stack(peaks), torch.stack(totals), torch.stack(moments)
    highest = peak.amax(0)
    below = peak - highest
    share = below.exp2()
    return highest + (share * (moment + below * total)).sum(0) / (share * total).sum(0)


def top_tokens(components: Components, weights: Floats, count: int) -> tuple[np.ndarray, Floats]:
    """The likeliest next tokens and their probabilities: [position, group + the model, rank]."""
    rows = torch.from_numpy(np.vstack([weights, np.ones(weights.shape[1])])).to(components.vectors)
    found = []
    for vectors in components.vectors.split(max(1, CHUNK // len(rows))):
        logits = rows @ vectors @ components.unembedding.T
        if components.cap:
            logits *= cap_ratio(logits[:, -1:], components.cap)
        found.append(_softmax(logits).topk(min(count, logits.shape[-1])))
    probabilities, ids = (torch.cat(part).cpu().numpy() for part in zip(*found, strict=True))
    return ids, probabilities
