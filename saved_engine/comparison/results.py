"""A run reduced to the figures that it is compared by. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from saved_engine.contract import Contract
from saved_engine.runs.run import StoredRun
from saved_engine.verdict import Status, Verdict, overall


@dataclass(frozen=True)
class RunFigures:
    """Counts and shares only, so that it can be published where the data cannot."""

    run: str
    disagreeing: int
    samples: int
    overlap: float
    size: float
    reference_accuracy: float | None
    decomposed_accuracy: float | None
    random_masks: float  # the disagreement of this control
    no_units: float  # and of this one
    warnings: tuple[str, ...] = ()
    # Under the contract that it was measured for. A study of format 2 has neither.
    bound: float = 1.0
    clauses: dict[str, Status] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.clauses:
            verdict = Verdict(
                Contract(), self.disagreeing, self.samples, 0, self.overlap, self.size
            )
            vars(self).update(bound=verdict.bound, clauses=verdict.statuses)

    @classmethod
    def of(cls, run: StoredRun) -> "RunFigures":
        verdict, controls = run.verdict(), run.controls
        return cls(
            run.id,
            verdict.disagreeing,
            verdict.samples,
            verdict.overlap,
            verdict.size,
            **run.evidence.accuracies(),
            random_masks=controls.random.disagreement,
            no_units=controls.no_units.disagreement,
            warnings=tuple(verdict.warnings),
            bound=verdict.bound,
            clauses=verdict.statuses,
        )

    @property
    def disagreement(self) -> float:
        return self.disagreeing / max(1, self.samples)

    @property
    def status(self) -> Status:
        return overall(self.clauses.values())


@dataclass(frozen=True)
class Series:
    """Results that differ in their seed alone; or one run."""

    name: str
    results: Sequence[RunFigures]

    def mean(self, figure: str) -> float:
        return fmean(getattr(result, figure) for result in self.results)

    def spread(self, figure: str, style: str) -> str:
        """The mean, followed by the range over seeds if there is one."""
        values = [getattr(result, figure) for result in self.results]
        low, high = (format(value, style) for value in (min(values), max(values)))
        return format(fmean(values), style) + (f" ({low} to {high})" if low != high else "")

    @property
    def outcome(self) -> str:
        """Such as "pass", or "2 pass, 1 inconclusive" where seeds differ."""
        statuses = [result.status for result in self.results]
        if len(set(statuses)) == 1:
            return statuses[0]
        return ", ".join(f"{statuses.count(one)} {one}" for one in sorted(set(statuses))[::-1])
