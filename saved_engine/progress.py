"""How long work reports on itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

import numpy as np
from tqdm import tqdm

LEARNING = "Learning masks"  # the stage that can be watched and stopped


class Progress(Protocol):
    """Called as work advances. It may raise to cancel the work, so call it often."""

    def __call__(self, stage: str, done: int, total: int, **metrics: float) -> None: ...


def silent(stage: str, done: int, total: int, **metrics: float) -> None:
    """Report nothing."""


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"about {max(1, seconds):.0f} s"
    return f"about {seconds / 60:.0f} min" if seconds < 6_000 else f"about {seconds / 3_600:.1f} h"


def prefixed(progress: Progress, prefix: str) -> Progress:
    """Report one part of a larger job under that part's name."""

    def report(stage: str, done: int, total: int, **metrics: float) -> None:
        progress(f"{prefix}: {stage}", done, total, **metrics)

    return report


def one_of(progress: Progress, index: int, count: int) -> Progress:
    """Report one of `count` equal parts as its stretch of a single bar."""

    def report(stage: str, done: int, total: int, **metrics: float) -> None:
        progress(stage, index * total + done, count * total, **metrics)

    return report


@contextmanager
def console() -> Iterator[Progress]:
    """A bar per stage, on stderr."""
    bars: dict[str, tqdm] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def report(stage: str, done: int, total: int, **metrics: float) -> None:
        if stage not in bars:
            close()
            bars[stage] = tqdm(desc=stage, total=total, initial=done, mininterval=1)
        if metrics:
            bars[stage].set_postfix(metrics, refresh=False)
        bars[stage].update(done - bars[stage].n)

    try:
        yield report
    finally:
        close()


class StopAndJudge(BaseException):
    """A `Progress` raises this while masks are learned, to have them judged as they are."""

    def __init__(self, done: int) -> None:
        self.done = done


@runtime_checkable
class MaskWatcher(Protocol):
    """A `Progress` that also wants to see masks as they are learned."""

    def show_masks(self, masks: Callable[[], np.ndarray]) -> None:
        """`masks` gives bool [class, unit]. It costs a little, so call it only when needed."""
