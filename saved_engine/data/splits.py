"""Which rows may shape the masks, and which only judge them."""

from dataclasses import dataclass

import numpy as np

from saved_engine.errors import InputError

FIT_PERCENT = 60
VALIDATION_ONE_IN = 10
LEAST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Split:
    """Row positions. `train` and `validation` together are the fit split."""

    train: np.ndarray
    validation: np.ndarray
    held_out: np.ndarray

    def counts(self) -> dict[str, int]:
        fit = len(self.train) + len(self.validation)
        return {"fit": fit, "validation": len(self.validation), "held_out": len(self.held_out)}

    @property
    def fit_shuffled(self) -> np.ndarray:
        """The validation slice first."""
        rng = np.random.default_rng(0)
        return np.concatenate([rng.permutation(self.validation), rng.permutation(self.train)])

    def sampled(self, fit: int | None, held_out: int | None) -> "Split":
        """At most so many rows a side, drawn at random: no result has a say in which."""

        def some(rows: np.ndarray, count: int | None) -> np.ndarray:
            return np.sort(np.random.default_rng(0).permutation(rows)[:count])

        validation = None if fit is None else min(len(self.validation), fit // VALIDATION_ONE_IN)
        train = None if fit is None else fit - (validation or 0)
        return Split(
            some(self.train, train),
            some(self.validation, validation),
            some(self.held_out, held_out),
        )

    @property
    def is_enough(self) -> bool:
        return min(len(self.train), len(self.held_out)) >= LEAST_ROWS

    def checked(self) -> "Split":
        if not self.is_enough:
            raise InputError(
                f"There are too few rows: {len(self.train)} to learn from and {len(self.held_out)} "
                f"held out, and each part needs {LEAST_ROWS}. Copies count once, and rows the "
                "model was trained on are never held out, nor are their copies or their groups. "
                "A verdict takes a few thousand rows."
            )
        return self


def split_rows(
    keys: np.ndarray, *, held_out_from: int | None = None, trained_on: np.ndarray | None = None
) -> Split:
    """Split by the hash of each row's content, so that no seed, order or duplicate can leak.

    With `held_out_from`, the rows from that position on are the held-out part, less any that also
    stand before it.
    """
    if held_out_from is None:
        fit = keys % 100 < FIT_PERCENT
        if trained_on is not None:
            fit |= np.isin(keys, trained_on)
    else:
        fit = np.arange(len(keys)) < held_out_from
    seen = keys[fit] if trained_on is None else np.concatenate([keys[fit], trained_on])
    validation = fit & (keys // 100 % VALIDATION_ONE_IN == 0)
    return Split(
        np.flatnonzero(fit & ~validation), np.flatnonzero(validation), unseen_rows(keys, seen)
    )


def unseen_rows(keys: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The first row of each content that is not in `seen`."""
    first = np.sort(np.unique(keys, return_index=True)[1])
    return first[~np.isin(keys[first], seen)]
