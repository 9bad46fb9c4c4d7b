"""What determines a study, apart from the model and the texts."""

from dataclasses import dataclass

from saved_engine.errors import InputError
from saved_engine.options import natural, option

CONVENTIONS = ("unit", "normalised")
GROUP_RANGE = (2, 8)
MINIMA = {"draws": 1, "population": 3, "generations": 0, "scrambles": 1, "seed": 0, "max_tokens": 2}


@dataclass(frozen=True)
class LogpoolSettings:
    """The budget and conventions of a study; the scrambled controls get exactly the same."""

    groups: int = option(3, "groups in a partition, 2 to 8", type=natural)
    convention: str = option("unit", "how logits are scaled", choices=CONVENTIONS)
    draws: int = option(100, "random partitions per null", type=natural)
    population: int = option(24, "partitions per generation", type=natural)
    generations: int = option(20, "generations after the random start", type=natural)
    scrambles: int = option(3, "scrambled controls", type=natural)
    max_tokens: int | None = option(None, "keep only the start of each text", type=natural)
    grouping: str | None = None  # the user's own partition, which replaces the search
    seed: int = 0

    def __post_init__(self) -> None:
        if self.convention not in CONVENTIONS:
            raise InputError(f"Unknown convention {self.convention!r}; use unit or normalised.")
        fewest, most = GROUP_RANGE
        if not fewest <= self.groups <= most:
            raise InputError(f"Got {self.groups} groups; use {fewest} to {most}.")
        for name, minimum in MINIMA.items():
            value = getattr(self, name)
            if value is not None and value < minimum:
                raise InputError(f"{name.replace('_', ' ')} is {value}; use {minimum} or more.")


PRESETS = {
    "quick": LogpoolSettings(draws=15, population=12, generations=6, scrambles=1),
    "full": LogpoolSettings(),
}
