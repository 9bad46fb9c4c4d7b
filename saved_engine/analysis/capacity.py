"""The study of spare capacity: its results, and the forecast that is fitted to them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import pandas as pd
import scipy

from saved_engine.data.kinds import IMAGES
from saved_engine.errors import InputError
from saved_engine.paths import ASSETS
from saved_engine.runs.plan import REFITTED
from saved_engine.storage.files import write_atomically
from saved_engine.storage.records import Record, to_json

SHIPPED_CAPACITY = ASSETS / "capacity.json"
TRUSTED_CORRELATION = 0.8
LEAST_MODELS = 8


class ModelResult(Record, frozen=True):
    """Counts and shares only, so that it can be published where the data cannot."""

    case: str
    title: str
    family: str
    kind: str  # of input
    unit_parameters: int
    accuracy: float
    halving_error: float  # see `estimates.spare_capacity`
    disagreement: float
    samples: int
    status: str
    reference_flops: int
    component_flops: int  # of the largest
    # With refitted weights; the two above are with frozen ones. A study of format 2 has neither.
    refitted_disagreement: float | None = None
    refitted_status: str | None = None


class StudyFile:
    """A study's results as one JSON file, which holds figures and no data."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{path} is not the record of this study, and is left as it is. Move it away or "
                "choose another --out, and run `saved study` again."
            ) from error

    def write(self, path: Path) -> None:
        write_atomically(path, (json.dumps(to_json(self), indent=1) + "\n").encode())


@dataclass(frozen=True)
class CapacityStudy(StudyFile):
    results: list[ModelResult]

    def with_weights(self, weights: str) -> "CapacityStudy":
        """The study as if it had measured that level alone."""
        refitted = [
            msgspec.structs.replace(
                one, disagreement=one.refitted_disagreement, status=one.refitted_status
            )
            for one in self.results
            if one.refitted_status
        ]
        return CapacityStudy(refitted) if weights == REFITTED else self

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(to_json(self.results))

    @property
    def plain(self) -> pd.DataFrame:
        """The models that are fitted. The probe does not apply after aware training."""
        table = self.table
        return table[table["family"] != "aware"].assign(
            error=lambda t: np.log(t["halving_error"]),
            units=lambda t: np.log(t["unit_parameters"]),
            rate=lambda t: np.log(t["disagreement"] + 0.5 / t["samples"]),
            image=lambda t: (t["kind"] == IMAGES).astype(float),
        )

    @property
    def can_be_fitted(self) -> bool:
        plain = self.plain if self.results else pd.DataFrame()
        return len(plain) >= LEAST_MODELS and plain["kind"].nunique() > 1

    def forecast(self, halving_error: float) -> float:
        return min(1.0, float(np.exp(_line(self.plain)(np.log(halving_error)))))

    def left_out(self) -> pd.DataFrame:
        """The plain models, each with its `forecast` from a fit that left its family out."""
        plain = self.plain
        parts = [
            own.assign(forecast=np.exp(_line(plain[plain["family"] != family])(own["error"])))
            for family, own in plain.groupby("family")
        ]
        return pd.concat(parts)

    @property
    def correlation(self) -> float:
        """Spearman's, between forecasts for families left out and what was measured."""
        table = self.left_out()
        return float(table["forecast"].rank().corr(table["disagreement"].rank()))

    def forecast_with_range(self, halving_error: float) -> dict[str, float]:
        """The range is as wide as nine in ten forecasts for families left out needed."""
        table, rate = self.left_out(), self.forecast(halving_error)
        factor = float(np.exp((np.log(table["forecast"]) - table["rate"]).abs().quantile(0.9)))
        return {"disagreement": rate, "low": rate / factor, "high": min(1.0, rate * factor)}

    def aware_training_in_words(self) -> str:
        """The whole range of what it did, worst case included."""
        rates = {one.case: one.disagreement for one in self.results}
        changes = sorted(
            (rates[f"{case}-aware"] / max(before, 1e-9), before, rates[f"{case}-aware"])
            for case, before in rates.items()
            if f"{case}-aware" in rates
        )
        best, worst = ("from {1:.0%} to {2:.0%}".format(*changes[at]) for at in (0, -1))
        return (
            f"On the {len(changes)} models of our study, the disagreement went {best} at best and "
            f"{worst} at worst. Yours may differ, and may lose accuracy."
        )

    def image_penalty(self, *held_equal: str) -> tuple[float, float, float]:
        """How many times more an image model disagrees than a text one, with a 95% interval.

        `held_equal` names columns of `plain`, which a least-squares fit accounts for.
        """
        plain = self.plain.assign(constant=1.0)
        design = plain[["image", "constant", *held_equal]].to_numpy()
        slopes, squares, *_ = np.linalg.lstsq(design, plain["rate"].to_numpy())
        freedom = len(design) - design.shape[1]
        error = np.sqrt(squares[0] / freedom * np.linalg.inv(design.T @ design)[0, 0])
        factor, low, high = np.exp(
            slopes[0] + scipy.special.stdtrit(freedom, 0.975) * error * np.array([0, -1, 1])
        )
        return float(factor), float(low), float(high)


def _line(plain: pd.DataFrame) -> np.polynomial.Polynomial:
    return np.polynomial.Polynomial.fit(plain["error"], plain["rate"], 1)
