"""Clocks, memory and arithmetic rates."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from saved_engine.masks.lbmask import Learner
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.starts import cold_start

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """On one CPU thread this counts processor time, which other load leaves alone."""
    alone = torch.get_num_threads() == 1 and not torch.accelerator.is_available()
    clock = time.process_time if alone else time.perf_counter
    start, result = clock(), work()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return result, clock() - start


@contextmanager
def peak_memory() -> Iterator[list[float]]:
    """Yields a list whose one entry is the highest resident size so far, in GB."""
    peak, stop, process = [0.0], threading.Event(), psutil.Process()

    def watch() -> None:
        while not stop.wait(0.05):
            peak[0] = max(peak[0], process.memory_info().rss / 2**30)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        stop.set()


def step_rate(pool: TrainingPool, steps: int = 32, batch: int = 32) -> dict[str, float]:
    """The time of one learning step, and its GFLOP/s beside a plain matrix product's."""
    rng, device = np.random.default_rng(0), pool.network.device
    learner = Learner(
        pool.inputs, cold_start(pool, batch, Recipe(probe_steps=1), rng), 0.5, 0.5, Recipe()
    )

    def run() -> None:
        for draw in pool.draws(steps, batch, np.random.default_rng(0)):
            learner.step(draw, 1.0)

    with FlopCounterMode(display=False) as flops:  # this warms up too
        run()
    seconds = timed(run)[1]
    side = 1024 if device.type == "cpu" else 8192
    matrix = torch.randn(side, side, device=device)
    with pool.inputs.precision():
        product = min(timed(lambda: matrix @ matrix)[1] for _ in range(10))
    return {
        "step_ms": 1e3 * seconds / steps,
        "gflops": flops.get_total_flops() / seconds / 1e9,
        "matmul_gflops": 2 * side**3 / product / 1e9,
    }
