"""Deciding exactly whether a ReLU network's output can reach zero in a box."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from saved_engine.components.piecewise import Box, Mlp, bounds, likely_worst

Status = Literal["verified", "counterexample", "timed out", "too close", "too wide"]
SLACK = 1e-4  # a proof must hold by this many logits: room for float32 and the solver's tolerances
ANY_SOLUTION = 1e9  # as a relative gap
OPTIMAL, OUT_OF_TIME, INFEASIBLE = 0, 1, 2  # scipy.optimize.milp's statuses
HIGHS_INFEASIBLE = "HiGHS Status 8:"  # SciPy gives INFEASIBLE for a model that HiGHS rejects, too
LARGEST_BOUND = 1e6  # beyond it, the solver's tolerances are no longer small beside SLACK


@dataclass(frozen=True, eq=False)
class Decision:
    status: Status
    seconds: float
    programs: int  # given to the solver; 0 if bounds, or one corner of the box, settled it
    binaries: int  # in the largest of them
    point: np.ndarray | None = None  # the counterexample


def decide(
    gaps: Sequence[Mlp], box: Box, refutes: Callable[[np.ndarray], bool], seconds: float
) -> Decision:
    """Prove that the one output of each network in `gaps` stays below zero all over `box`.

    A point counts against that only if `refutes`, which asks the real network, agrees.
    """
    start, programs, binaries = time.perf_counter(), 0, 0

    def decision(status: Status, point: np.ndarray | None = None) -> Decision:
        return Decision(status, time.perf_counter() - start, programs, binaries, point)

    bounded = [(gap, bounds(gap, box)) for gap in gaps]
    bounded = [(gap, found) for gap, found in bounded if not found[-1].upper[0] < -SLACK]  # or NaN
    bounded.sort(key=lambda one: -one[1][-1].upper[0])
    for gap, found in bounded:
        if refutes(corner := likely_worst(gap, box, found)):
            return decision("counterexample", corner)

    status: Status = "verified"
    for gap, found in bounded:
        ends = np.concatenate([end for span in (box, *found) for end in (span.lower, span.upper)])
        if not np.abs(ends).max() <= LARGEST_BOUND:
            return decision("too wide")
        program = _Program.of(gap, box, found)
        programs, binaries = programs + 1, max(binaries, int(program.integrality.sum()))
        try:
            for point in program.candidates(start + seconds):
                if refutes(point):
                    return decision("counterexample", point)
                status = "too close"
        except TimeoutError:
            return decision("timed out")
        except FloatingPointError:
            return decision("too wide")
    return decision(status)


@dataclass(frozen=True, eq=False)
class _Program:
    """Variables: the input, then per hidden layer its outputs y and switches s, then the gap.

    With z a neuron's input, known to lie in [l, u], y = relu(z) is exactly
        y ≥ z,  y ≥ 0,  y ≤ z − l (1 − s),  y ≤ u s,  s ∈ {0, 1}.
    The switch of a neuron that is always on, or always off, is fixed.
    """

    constraint: LinearConstraint
    ranges: Bounds
    integrality: np.ndarray
    inputs: int

    @classmethod
    def of(cls, network: Mlp, box: Box, found: list[Box]) -> "_Program":
        lower, upper, integral = [box.lower], [box.upper], [np.zeros(len(box.lower))]
        rows: list[dict[int, np.ndarray]] = []  # variable block → its coefficients
        limits, source = [], 0
        for layer, span in zip(network[:-1], found, strict=False):
            low, high = np.minimum(span.lower, 0), np.maximum(span.upper, 0)
            y, s, eye = len(lower), len(lower) + 1, np.eye(len(low))
            rows.append({source: layer.weight, y: -eye})
            rows.append({source: -layer.weight, y: eye, s: -np.diag(low)})
            rows.append({y: eye, s: -np.diag(high)})
            limits += [-layer.bias, layer.bias - low, np.zeros(len(low))]
            lower += [np.maximum(span.lower, 0), (low == 0) & (high > 0)]
            upper += [high, high > 0]
            integral += [np.zeros(len(low)), (low < 0) & (high > 0)]
            source = y
        rows.append({source: -network[-1].weight, len(lower): np.eye(1)})
        limits.append(network[-1].bias)
        lower, upper = [*lower, np.array([-SLACK])], [*upper, found[-1].upper + SLACK]
        blocks = [
            [sparse.coo_array(row[at]) if at in row else None for at in range(len(lower))]
            for row in rows
        ]
        return cls(
            LinearConstraint(sparse.block_array(blocks), ub=np.concatenate(limits)),
            Bounds(np.concatenate(lower), np.concatenate(upper)),
            np.concatenate([*integral, [0]]),
            len(box.lower),
        )

    def candidates(self, deadline: float) -> Iterator[np.ndarray]:
        """Any input whose gap is at least −SLACK, then the best; nothing if there is none."""
        cost = np.zeros(len(self.integrality))
        cost[-1] = -1
        for tolerance in (ANY_SOLUTION, 0):
            if (left := deadline - time.perf_counter()) <= 0:
                raise TimeoutError
            result = milp(
                cost,
                constraints=self.constraint,
                bounds=self.ranges,
                integrality=self.integrality,
                options={"time_limit": left, "mip_rel_gap": tolerance},
            )
            if result.status == INFEASIBLE and HIGHS_INFEASIBLE in result.message:
                return
            if result.x is not None:
                yield result.x[: self.inputs]
            if result.status != OPTIMAL:  # no proof either way
                raise TimeoutError if result.status == OUT_OF_TIME else FloatingPointError
