"""The contract, its bounds and its verdict: pure functions of stored evidence."""

import math
from collections.abc import Callable
from dataclasses import InitVar, dataclass, replace
from functools import cached_property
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
    independent: float | None = None  # what the samples are worth, if they come in groups
    find_warnings: InitVar[Callable[["Verdict"], list[str]] | None] = None

    def __post_init__(self, find_warnings: Callable[["Verdict"], list[str]] | None) -> None:
        vars(self)["_find_warnings"] = find_warnings

    @cached_property
    def warnings(self) -> list[str]:
        """Why the status may say less than it seems to. They need all of a run's evidence."""
        find = vars(self)["_find_warnings"]
        return find(self) if find else []

    @property
    def effective_samples(self) -> float:
        return self.samples if self.independent is None else self.independent

    @property
    def margins_in_words(self) -> str:
        tau = self.margin_threshold
        return f"margins under τ = {tau:.3g}" if math.isfinite(tau) else "margins of any size"

    @property
    def disagreement(self) -> float:
        return self.disagreeing / max(1, self.samples)

    @property
    def interval(self) -> tuple[float, float]:
        delta, method = self.contract.delta, self.contract.bound
        return rate_bounds(self.disagreeing, self.samples, delta, method, self.independent)

    def bound_at(self, rate: float) -> float:
        """The bound that another disagreement would have on the same samples."""
        count, contract = round(rate * self.samples), self.contract
        return rate_bounds(count, self.samples, contract.delta, contract.bound, self.independent)[1]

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
        independent = math.log(1 / self.contract.delta) / (2 * gap**2)
        return math.ceil(independent * self.samples / self.effective_samples)

    @property
    def explanation(self) -> str:
        """The verdict in plain words."""
        contract, (fidelity, overlap, size) = self.contract, self.clauses
        sure, limit = f"{100 * (1 - contract.delta):g}% confidence", f"{100 * contract.epsilon:g}%"
        seen = (
            f"The components disagree with the reference on {self.disagreement:.1%} of "
            f"{self.samples:,} {JUDGED_SETS[contract.judged_on]}"
        )
        if self.effective_samples < self.samples:
            seen += f", which come in groups and count as {self.effective_samples:,.0f}"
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
            "effective_samples": self.effective_samples,
            "samples_needed": self.samples_needed,
            "margin_threshold": self.margin_threshold if finite else None,
            "overlap": self.overlap,
            "size": self.size,
            "clauses": {clause.name: clause.status for clause in self.clauses},
            "contract": self.contract.thresholds(),
            "bound_method": self.contract.bound,
            "judged_on": self.contract.judged_on,
            "warnings": self.warnings,
        }


def rate_bounds(
    count: float, samples: float, delta: float, method: str, independent: float | None = None
) -> tuple[float, float]:
    """A lower and an upper bound on a true rate. Each is wrong with probability at most `delta`.

    The samples must have had no part in choosing the masks. If they come in groups, `independent`
    is their `effective_samples`.
    """
    if samples == 0:
        return 0.0, 1.0
    if independent is not None:
        count, samples = count / samples * independent, independent
    if method == "hoeffding":
        slack = math.sqrt(math.log(1 / delta) / (2 * samples))
        return max(0.0, count / samples - slack), min(1.0, count / samples + slack)
    from scipy.special import betaincinv

    lower = betaincinv(count, samples - count + 1, delta) if count else 0.0
    upper = betaincinv(count + 1, samples - count, 1 - delta) if count < samples else 1.0
    return float(lower), float(upper)


def effective_samples(groups: np.ndarray) -> float:
    """What samples in these groups are worth if each group's always agree (Kish).

    Hoeffding's bound on that many independent samples is his bound on the groups' weighted mean.
    """
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / max(1, np.square(sizes).sum()))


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
