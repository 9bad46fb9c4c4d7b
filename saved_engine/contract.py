"""The contract, its bounds and its verdict: pure functions of stored evidence."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from saved_engine.errors import InputError
from saved_engine.options import option

Status = Literal["pass", "fail", "inconclusive"]
THRESHOLDS = ("epsilon", "kappa", "gamma", "eta", "delta")
BOUNDS = {"hoeffding": "Hoeffding", "clopper-pearson": "Clopper–Pearson"}
JUDGED_SETS = {"natural": "boundary inputs", "stress": "generated stress inputs"}
MOST_SAMPLES_ASKED = 50_000
ROUNDING = 1e-9  # so that a size of 3/10 meets 1 − 0.7


@dataclass(frozen=True)
class Contract:
    """What a decomposition has to meet."""

    epsilon: float = option(0.10, "the most disagreement allowed on the boundary set", type=float)
    kappa: float = option(
        0.20, "the share of held-out inputs, lowest margin first, in the boundary set", type=float
    )
    gamma: float = option(0.50, "the most overlap allowed between two components", type=float)
    eta: float = option(0.50, "the least share of unit parameters a component loses", type=float)
    delta: float = option(0.05, "the chance that the bound is wrong", type=float)
    bound: str = option("hoeffding", "the kind of bound", choices=BOUNDS)
    judged_on: str = option("natural", "the inputs to judge on", choices=JUDGED_SETS)

    def __post_init__(self) -> None:
        ranges = {
            "epsilon": (0 <= self.epsilon <= 1, "from 0 to 1"),
            "kappa": (0 < self.kappa <= 1, "above 0 and at most 1"),
            "gamma": (0 <= self.gamma <= 1, "from 0 to 1"),
            "eta": (0 <= self.eta < 1, "at least 0 and below 1"),
            "delta": (0 < self.delta < 1, "above 0 and below 1"),
            "bound": (self.bound in BOUNDS, " or ".join(BOUNDS)),
            "judged_on": (self.judged_on in JUDGED_SETS, " or ".join(JUDGED_SETS)),
        }
        for name, (valid, allowed) in ranges.items():
            if not valid:
                raise InputError(
                    f"{name} is {getattr(self, name)}, and must be {allowed}. "
                    f"The default is {getattr(Contract, name)}."
                )
        for name in THRESHOLDS:
            object.__setattr__(self, name, float(getattr(self, name)))

    def thresholds(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in THRESHOLDS}

    def changed(self, **changes: Any) -> "Contract":
        """A copy with those of `changes` that are not None."""
        return replace(self, **{name: to for name, to in changes.items() if to is not None})


@dataclass(frozen=True)
class Clause:
    name: str
    value: float
    limit: float
    status: Status

    @property
    def slack(self) -> float:
        return self.limit - self.value


@dataclass(frozen=True)
class Verdict:
    contract: Contract
    disagreeing: int
    samples: int
    margin_threshold: float  # τ; infinite when the boundary set is everything
    overlap: float  # of the worst pair
    size: float  # of the largest component

    @property
    def disagreement(self) -> float:
        return self.disagreeing / max(1, self.samples)

    @property
    def interval(self) -> tuple[float, float]:
        return rate_bounds(self.disagreeing, self.samples, self.contract.delta, self.contract.bound)

    @property
    def bound(self) -> float:
        return self.interval[1]

    @property
    def clauses(self) -> tuple[Clause, Clause, Clause]:
        """Fidelity, overlap and size."""
        contract, (lower, upper) = self.contract, self.interval
        fidelity: Status = "fail" if lower > contract.epsilon else "inconclusive"
        if self.samples and upper <= contract.epsilon:
            fidelity = "pass"

        def exact(name: str, value: float, limit: float) -> Clause:
            return Clause(name, value, limit, "pass" if value <= limit + ROUNDING else "fail")

        return (
            Clause("fidelity", upper, contract.epsilon, fidelity),
            exact("overlap", self.overlap, contract.gamma),
            exact("size", self.size, 1 - contract.eta),
        )

    @property
    def status(self) -> Status:
        statuses = {clause.status for clause in self.clauses}
        return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "inconclusive"

    @property
    def samples_needed(self) -> int | None:
        """How many samples at this rate would settle an inconclusive verdict, by Hoeffding."""
        gap = abs(self.disagreement - self.contract.epsilon)
        if self.status != "inconclusive" or not self.samples or gap < ROUNDING:
            return None
        return math.ceil(math.log(1 / self.contract.delta) / (2 * gap**2))

    @property
    def explanation(self) -> str:
        """The verdict in plain words."""
        contract, (fidelity, overlap, size) = self.contract, self.clauses
        sure, limit = f"{100 * (1 - contract.delta):g}% confidence", f"{100 * contract.epsilon:g}%"
        seen = (
            f"The components disagree with the reference on {self.disagreement:.1%} of "
            f"{self.samples:,} {JUDGED_SETS[contract.judged_on]}"
        )
        if not self.samples:
            parts = ["There are no inputs to judge on. Widen the boundary set or bring more data."]
        elif fidelity.status == "pass":
            parts = [f"{seen}: at most {self.bound:.1%} with {sure}, within the {limit} allowed."]
        elif fidelity.status == "fail":
            parts = [
                f"{seen}: at least {self.interval[0]:.1%} with {sure}, over the {limit} allowed."
            ]
        else:
            parts = [
                f"{seen}: too few to tell, with {sure}, whether the true rate is within {limit}."
            ]
        if (needed := self.samples_needed) and needed > MOST_SAMPLES_ASKED:
            parts.append("It is too near the limit for more data to settle.")
        elif needed:
            leaning = "passing" if self.disagreement < contract.epsilon else "failing"
            parts.append(f"It leans towards {leaning}; about {needed:,} samples would settle it.")
        if overlap.status == "fail":
            parts.append(f"Two components overlap by {self.overlap:.2f}, over {overlap.limit:.2f}.")
        if size.status == "fail":
            parts.append(f"A component keeps {self.size:.0%} of the units, over {size.limit:.0%}.")
        if self.status == "pass":
            parts.append("They are small enough and distinct enough too.")
        return " ".join(parts)

    def to_json(self) -> dict[str, Any]:
        finite = math.isfinite(self.margin_threshold)
        return {
            "status": self.status,
            "explanation": self.explanation,
            "disagreement": self.disagreement,
            "bound": self.bound,
            "lower_bound": self.interval[0],
            "samples": self.samples,
            "samples_needed": self.samples_needed,
            "margin_threshold": self.margin_threshold if finite else None,
            "overlap": self.overlap,
            "size": self.size,
            "clauses": {clause.name: clause.status for clause in self.clauses},
            "contract": self.contract.thresholds(),
            "bound_method": self.contract.bound,
            "judged_on": self.contract.judged_on,
        }


def rate_bounds(count: int, samples: int, delta: float, method: str) -> tuple[float, float]:
    """A lower and an upper bound on a true rate. Each is wrong with probability at most `delta`.

    The samples must be independent, and must have had no part in choosing the masks.
    """
    if samples == 0:
        return 0.0, 1.0
    if method == "hoeffding":
        slack = math.sqrt(math.log(1 / delta) / (2 * samples))
        return max(0.0, count / samples - slack), min(1.0, count / samples + slack)
    from scipy.special import betaincinv

    lower = betaincinv(count, samples - count + 1, delta) if count else 0.0
    upper = betaincinv(count + 1, samples - count, 1 - delta) if count < samples else 1.0
    return float(lower), float(upper)


def margins(logits: np.ndarray) -> np.ndarray:
    """[input] the top logit minus the runner-up."""
    top = np.partition(logits, -2, axis=-1)
    return top[..., -1] - top[..., -2]


def boundary_count(inputs: int, kappa: float) -> int:
    """The size of the boundary set, unless margins are tied at τ."""
    return int(kappa * inputs + ROUNDING)


def margin_threshold(margins: np.ndarray, kappa: float) -> float:
    """τ, the next margin above the lowest share κ. The boundary set lies strictly below it."""
    count = boundary_count(len(margins), kappa)
    return float(np.partition(margins, count)[count]) if count < len(margins) else math.inf


def judge(
    contract: Contract, logits: np.ndarray, scores: np.ndarray, *, overlap: float, size: float
) -> Verdict:
    """The verdict from the reference's logits and the components' scores, both [input, class]."""
    margin = margins(logits)
    tau = margin_threshold(margin, contract.kappa)
    differs = (logits.argmax(1) != scores.argmax(1))[margin < tau]
    return Verdict(contract, int(differs.sum()), len(differs), tau, overlap, size)
