"""A run reduced to the figures that it is compared by. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from saved_engine.contract import Contract, Verdict
from saved_engine.runs.stored_run import StoredRun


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
    independent: float | None = None  # as in `Verdict`
    warnings: tuple[str, ...] = ()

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
            independent=verdict.independent,
            warnings=tuple(verdict.warnings),
        )

    @property
    def disagreement(self) -> float:
        return self.disagreeing / max(1, self.samples)

    def verdict(self, contract: Contract) -> Verdict:
        """Under the κ that it was measured at. τ is not kept, and no clause needs it."""
        return Verdict(
            contract, self.disagreeing, self.samples, 0.0, self.overlap, self.size, self.independent
        )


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

    def statuses(self, contract: Contract) -> list[str]:
        return [result.verdict(contract).status for result in self.results]

    def outcome(self, contract: Contract) -> str:
        """Such as "pass", or "2 pass, 1 inconclusive" where seeds differ."""
        statuses = self.statuses(contract)
        if len(set(statuses)) == 1:
            return statuses[0]
        return ", ".join(f"{statuses.count(one)} {one}" for one in sorted(set(statuses))[::-1])
