"""How long work reports on itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from tqdm import tqdm


class Progress(Protocol):
    """Called as work advances. It may raise to cancel the work, so call it often."""

    def __call__(self, stage: str, done: int, total: int, **metrics: float) -> None: ...


def silent(stage: str, done: int, total: int, **metrics: float) -> None:
    """Report nothing."""


def prefixed(progress: Progress, prefix: str) -> Progress:
    """Report one part of a larger job under that part's name."""

    def report(stage: str, done: int, total: int, **metrics: float) -> None:
        progress(f"{prefix}: {stage}", done, total, **metrics)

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
            bars[stage] = tqdm(desc=stage, total=total, mininterval=1)
        if metrics:
            bars[stage].set_postfix(metrics, refresh=False)
        bars[stage].update(done - bars[stage].n)

    try:
        yield report
    finally:
        close()
