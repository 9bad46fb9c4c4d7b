"""Choosing the damping and the blend on the validation slice."""

from dataclasses import replace
from functools import cache

import numpy as np

from saved_engine.masks.compensation.calibration import Calibration
from saved_engine.masks.compensation.refit import compensated
from saved_engine.masks.compensation.surgeon import choose_units
from saved_engine.masks.validation import Validation
from saved_engine.progress import Progress

CHOICES = {"damping": (0.001, 0.01, 0.1, 1.0), "blend": (0.03, 0.2, 0.6)}
MOST_TRIALS = sum(map(len, CHOICES.values()))
SIZE = 0.5  # of the components that are tried, so that the choice serves every γ and η
LEAST_INPUTS = 16


def tuned(calibration: Calibration, validation: Validation, progress: Progress) -> Calibration:
    """Each setting in turn moves along its choices for as long as that lowers the error."""
    if len(validation.rows) < LEAST_INPUTS:
        return calibration
    masks = choose_units(calibration, SIZE, 1.0, np.random.default_rng(0))

    @cache
    def error(damping: float, blend: float) -> float:
        progress("Choosing the damping", error.cache_info().currsize, MOST_TRIALS)
        found = compensated(replace(calibration, damping=damping, blend=blend), masks)
        return validation.gap_error(found)

    best = {name: getattr(calibration, name) for name in CHOICES}
    for name in CHOICES if len(calibration.sums["effect"]) > 1 else ["damping"]:
        start, choices = best[name], CHOICES[name]
        at = choices.index(start)
        for way in (choices[at + 1 :], choices[:at][::-1]):
            for value in way if best[name] == start else ():
                if error(**best | {name: value}) >= error(**best):
                    break
                best[name] = value
    return replace(calibration, **best)
