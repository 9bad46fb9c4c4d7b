"""Long lists of unit numbers, stored as the few runs that they consist of."""

from collections.abc import Iterable

import numpy as np

Runs = list[list[int]]  # [first, step, length]


def as_runs(numbers: Iterable[int]) -> Runs:
    runs: Runs = []
    for number in numbers:
        if runs and runs[-1][2] == 1:
            runs[-1][1:] = number - runs[-1][0], 2
        elif runs and number == runs[-1][0] + runs[-1][1] * runs[-1][2]:
            runs[-1][2] += 1
        else:
            runs.append([number, 0, 1])
    return runs


def from_runs(runs: Runs) -> np.ndarray:
    return np.concatenate([first + step * np.arange(length) for first, step, length in runs])
