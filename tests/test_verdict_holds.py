"""The whole protocol, where the true disagreement is known."""

import numpy as np
import pytest

import saved_engine
from saved_engine import Contract, Verdict
from saved_engine.contract import boundary_set
from saved_engine.pipeline.loaded_run import LoadedRun
from tests import tiny

HELD_OUT, TRIALS = 2000, 600


def judge(contract, sample):
    near, tau = boundary_set(sample.margins, contract.kappa)
    return Verdict.of(contract, sample.differs[near], tau, overlap=0, size=0)


def false_pass_rate(world, bound, tries=1):
    """How often held-out samples from `world` pass an ε that the true rate breaks by a hair.

    τ comes from each sample, and the truth is the world's rate below that τ. With several
    `tries`, the kindest sample is kept, as when settings are chosen on held-out data.
    """
    rng, order = np.random.default_rng(0), np.argsort(world.margins)
    rate_below = np.cumsum(world.differs[order]) / np.arange(1, len(world) + 1)
    sorted_margins, passes = world.margins[order], 0
    for _ in range(TRIALS):
        samples = [world[rng.integers(len(world), size=HELD_OUT)] for _ in range(tries)]
        verdicts = [judge(Contract(), sample) for sample in samples]
        sample, seen = min(zip(samples, verdicts, strict=True), key=lambda pair: pair[1].bound)
        truth = rate_below[np.searchsorted(sorted_margins, seen.margin_threshold) - 1]
        broken = Contract(epsilon=truth - 1e-9, bound=bound)
        passes += judge(broken, sample).status == "pass"
    return passes / TRIALS


@pytest.mark.parametrize("bound", ["hoeffding", "clopper-pearson"])
def test_masks_that_break_the_contract_pass_at_most_delta_of_the_time(store, blob_model, bound):
    """The search runs once: tests/pipeline shows that held-out data cannot change its winner."""
    root = saved_engine.decompose(blob_model, tiny.blobs(), device="cpu", **tiny.QUICK)
    winner = saved_engine.refine(root, eta=0.9, search=True, device="cpu")
    world = LoadedRun.of(winner).score(tiny.blobs(30_000, seed=7))
    noise = 2 * (0.05 * 0.95 / TRIALS) ** 0.5
    assert false_pass_rate(world, bound) <= 0.05 + noise
    if bound == "clopper-pearson":  # the simulation does notice a leak
        assert false_pass_rate(world, bound, tries=4) > 0.05 + noise
