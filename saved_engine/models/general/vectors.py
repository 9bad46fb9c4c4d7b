"""Long lists of unit numbers, stored as the few runs that they consist of."""

import numpy as np

Runs = list[list[int]]  # [first, step, length]


class Vectors:
    def __init__(self) -> None:
        self.runs: list[Runs] = []
        self._places: dict[bytes, int] = {}

    def add(self, vector: np.ndarray) -> int:
        """Its place in `runs`. An equal vector is stored once."""
        if (place := self._places.setdefault(vector.tobytes(), len(self.runs))) == len(self.runs):
            self.runs.append(as_runs(vector.tolist()))
        return place


def as_runs(numbers: list[int]) -> Runs:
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
