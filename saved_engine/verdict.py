"""The verdict: a contract's three clauses, judged on what was measured."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from saved_engine.bounds import Rate, risk_of_try
from saved_engine.contract import JUDGED_SETS, ROUNDING, Contract, boundary_count

Status = Literal["pass", "fail", "inconclusive"]
MOST_SAMPLES_ASKED = 50_000
CLASSES_NAMED = 3


@dataclass(frozen=True)
class Clause:
    value: float
    limit: float
    status: Status

    @classmethod
    def exact(cls, value: float, limit: float) -> "Clause":
        return cls(value, limit, "pass" if value <= limit + ROUNDING else "fail")

    @property
    def slack(self) -> float:
        return self.limit - self.value


@dataclass(frozen=True)
class ClassRate:
    """The inputs that the reference gives to one class."""

    name: str
    flips: int
    samples: int
    lower: float  # a bound on their disagreement, which holds for all classes at once


@dataclass(frozen=True)
class Verdict:
    contract: Contract
    disagreeing: int
    samples: int  # distinct inputs
    margin_threshold: float  # τ; infinite when the boundary set is everything
    overlap: float  # of the worst pair
    size: float  # of the largest component
    independent: float | None = None  # what the samples are worth, if they come in groups
    rows: Rate | None = None  # as they come, if some are copies
    groups: Rate | None = None
    try_number: int | None = None  # on these rows; None if they are drawn for this verdict alone
    worst_classes: tuple[ClassRate, ...] = ()
    skipped: float = 0  # rows that would have been among the held-out ones, could they be read
    weights_kept: float | None = None  # of all weights, where units hold too few to judge size by
    doubts: tuple[str, ...] = ()  # why no pass can follow from these rows, with how to settle it
    weights: str = "frozen"  # or "refitted"
    find_warnings: InitVar[Callable[[], list[str]]] = list

    def __post_init__(self, find_warnings: Callable[[], list[str]]) -> None:
        vars(self)["_find_warnings"] = find_warnings

    @classmethod
    def of(
        cls,
        contract: Contract,
        differs: np.ndarray,
        tau: float,
        groups: np.ndarray | None = None,
        **measured: Any,
    ) -> "Verdict":
        """From bool [input] over the boundary set. `measured` are the remaining fields."""
        rate = Rate.of(differs, groups)
        if groups is not None and rate.effective_samples < rate.samples:
            measured |= {"independent": rate.independent, "groups": Rate.by_group(differs, groups)}
        return cls(contract, int(differs.sum()), len(differs), tau, **measured)

    @cached_property
    def warnings(self) -> list[str]:
        """What else to know. None of it can make a pass untrue. They need the run's controls."""
        return vars(self)["_find_warnings"]()

    @property
    def inputs(self) -> Rate:
        return Rate(self.disagreeing, self.samples, self.independent)

    @property
    def rates(self) -> dict[str, Rate]:
        """Every way of counting that a pass has to hold for."""
        ways = {"inputs": self.inputs, "rows": self.rows, "groups": self.groups}
        return {name: rate for name, rate in ways.items() if rate}

    @property
    def disagreement(self) -> float:
        return self.inputs.value

    @property
    def risk(self) -> float:
        """This try's share of δ."""
        delta = self.contract.delta
        return risk_of_try(delta, self.try_number) if self.try_number else delta

    @cached_property
    def interval(self) -> tuple[float, float]:
        return self.interval_if(lambda rate: rate)

    def interval_if(self, change: Callable[[Rate], Rate]) -> tuple[float, float]:
        """Bounds on the highest of the rates, had each been measured as `change` makes it."""
        ends = (change(rate).bounds(self.risk, self.contract.bound) for rate in self.rates.values())
        lower, upper = map(max, zip(*ends, strict=True))
        return lower, upper

    @property
    def bound(self) -> float:
        return self.interval[1]

    def bound_at(self, disagreement: float, times: float = 1) -> float:
        """The bound of another disagreement, on so many times the samples."""
        return self.interval_if(lambda rate: rate.at(disagreement).scaled(times))[1]

    @property
    def bound_with_skipped(self) -> float:
        """The bound if every skipped row were a boundary input that flips."""

        def worst(rate: Rate) -> Rate:
            added = 0 if rate.of_groups else self.contract.kappa * self.skipped
            return rate.at((rate.flips + self.skipped) / max(1, rate.samples + added))

        return self.interval_if(worst)[1] if self.skipped else self.bound

    @property
    def lost_classes(self) -> list[ClassRate]:
        return [one for one in self.worst_classes if one.lower > self.contract.epsilon]

    @property
    def least_epsilon(self) -> float:
        """The smallest limit on disagreement that the measurements meet."""
        return max([self.bound_with_skipped, *(one.lower for one in self.worst_classes)])

    @cached_property
    def clauses(self) -> dict[str, Clause]:
        contract = self.contract
        fidelity: Status = "inconclusive"
        if self.interval[0] > contract.epsilon or self.lost_classes:
            fidelity = "fail"
        elif self.samples and self.least_epsilon <= contract.epsilon and not self.doubts:
            fidelity = "pass"
        return {
            "fidelity": Clause(self.bound, contract.epsilon, fidelity),
            "overlap": Clause.exact(self.overlap, contract.gamma),
            "size": Clause.exact(max(self.size, self.weights_kept or 0), 1 - contract.eta),
        }

    @property
    def statuses(self) -> dict[str, Status]:
        return {name: clause.status for name, clause in self.clauses.items()}

    @property
    def status(self) -> Status:
        return overall(self.statuses.values())

    @property
    def samples_needed(self) -> int | None:
        """How many samples at these rates would put both bounds on one side of ε."""

        def settles(samples: int) -> bool:
            lower, upper = self.interval_if(lambda rate: rate.scaled(samples / self.samples))
            return not lower <= self.contract.epsilon < upper

        counts = range(self.samples, 10**9)
        if self.status != "inconclusive" or not self.samples or settles(counts[0]):
            return None
        return counts[bisect_left(counts, True, key=settles)] if settles(counts[-1]) else None

    @property
    def margins_in_words(self) -> str:
        tau = self.margin_threshold
        return f"margins under τ = {tau:.3g}" if math.isfinite(tau) else "margins of any size"

    @property
    def explanation(self) -> str:
        """The verdict in plain words. It may name a class, so it is a user's text."""
        overlap, size = self.clauses["overlap"], self.clauses["size"]
        parts = [self._fidelity_in_words(), *self._lost_in_words()]
        if self.status == "inconclusive":
            parts += [*self._skipped_in_words(), *self.doubts]
        if overlap.status == "fail":
            parts.append(f"Two components overlap by {self.overlap:.2f}, over {overlap.limit:.2f}.")
        if size.status == "fail":
            what = (
                "the units" if size.value == self.size else "the weights, most of them uncuttable"
            )
            parts.append(f"A component keeps {size.value:.0%} of {what}, over {size.limit:.0%}.")
        if self.status == "pass":
            parts.append("They are small enough and distinct enough too.")
        if self.weights != Verdict.weights:
            parts.append("Their kept weights are refitted, so they are not strict sub-networks.")
        return " ".join(parts)

    def _fidelity_in_words(self) -> str:
        contract, (lower, upper) = self.contract, self.interval
        if not self.samples:
            return "There are no inputs to judge on. Widen the boundary set or bring more data."
        sure, limit = f"{100 * (1 - contract.delta):g}% confidence", f"{100 * contract.epsilon:g}%"
        seen = (
            f"The components disagree with the reference on {self.disagreement:.1%} of "
            f"{self.samples:,} {JUDGED_SETS[contract.judged_on]}"
        )
        if self.rows:
            seen += f", and on {self.rows.value:.1%} of the rows as they come, copies included"
        if self.groups:
            seen += f", which come in {self.groups.samples:,} groups with a mean of "
            seen += f"{self.groups.value:.1%}"
        if upper <= contract.epsilon:
            return f"{seen}: at most {upper:.1%} with {sure}, within the {limit} allowed."
        if lower > contract.epsilon:
            return f"{seen}: at least {lower:.1%} with {sure}, over the {limit} allowed."
        seen += f": too few to tell, with {sure}, whether the true rate is within {limit}."
        if self.status == "fail":
            return seen
        if not (needed := self.samples_needed) or needed > MOST_SAMPLES_ASKED:
            return f"{seen} It is too near the limit for more data to settle."
        highest = max(rate.value for rate in self.rates.values())
        leaning = "passing" if highest < contract.epsilon else "failing"
        return f"{seen} It leans towards {leaning}; about {needed:,} samples would settle it."

    def _lost_in_words(self) -> list[str]:
        """Not where all classes together are over the limit, which says more."""
        if not (lost := self.lost_classes) or self.interval[0] > self.contract.epsilon:
            return []
        named = [
            f"'{one.name}' ({one.flips:,} of its {one.samples:,} closest calls flip)"
            for one in lost[:CLASSES_NAMED]
        ]
        more = f" and {len(lost) - len(named):,} more" if lost[CLASSES_NAMED:] else ""
        return [
            f"They lose the class{'es' if lost[1:] else ''} {', '.join(named)}{more}, "
            "which is surely over the limit."
        ]

    def _skipped_in_words(self) -> list[str]:
        if not self.bound <= self.contract.epsilon < self.bound_with_skipped:
            return []
        return [
            f"But about {math.ceil(self.skipped):,} more rows were skipped, and could raise that "
            f"to {self.bound_with_skipped:.1%}. Fill in what they lack, or take them out of the "
            "data if the model never meets such rows."
        ]

    def to_json(self) -> dict[str, Any]:
        def counted(rate: Rate) -> dict[str, float]:
            bound = rate.bounds(self.risk, self.contract.bound)[1]
            return {"disagreement": rate.value, "samples": rate.samples, "bound": bound}

        finite = math.isfinite(self.margin_threshold)
        return {
            "status": self.status,
            "explanation": self.explanation,
            "disagreement": self.disagreement,
            "bound": self.bound,
            "lower_bound": self.interval[0],
            "risk": self.risk,
            "try": self.try_number,
            "samples": self.samples,
            "effective_samples": self.inputs.effective_samples,
            "samples_needed": self.samples_needed,
            "rates": {name: counted(rate) for name, rate in self.rates.items()},
            "lost_classes": [one.name for one in self.lost_classes],
            "margin_threshold": self.margin_threshold if finite else None,
            "overlap": self.overlap,
            "size": self.size,
            "weights": self.weights,
            "clauses": self.statuses,
            "contract": self.contract.thresholds(),
            "bound_method": self.contract.bound,
            "judged_on": self.contract.judged_on,
            "warnings": self.warnings,
        }


def overall(clauses: Collection[Status]) -> Status:
    return "fail" if "fail" in clauses else "pass" if set(clauses) == {"pass"} else "inconclusive"


def flawless(
    contract: Contract, held_out: np.ndarray, groups: np.ndarray | None, try_number: int = 1
) -> Verdict:
    """The verdict on some rows if nothing flipped. Its `bound_at` says what could pass."""
    near = np.random.default_rng(0).permutation(held_out)
    near = near[: boundary_count(len(near), contract.kappa)]
    own, measured = None if groups is None else groups[near], {"overlap": 0, "size": 0}
    return Verdict.of(
        contract, np.zeros(len(near), bool), math.inf, own, **measured, try_number=try_number
    )
