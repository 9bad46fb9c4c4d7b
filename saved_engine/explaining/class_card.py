"""All about one class, for a notebook, a page, the report and a command. It needs no torch."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from saved_engine.analysis import samples, units
from saved_engine.analysis.class_survey import ClassSurvey
from saved_engine.data.class_names import class_indices
from saved_engine.figures.network import network
from saved_engine.figures.theme import as_chart, for_paper, rendered
from saved_engine.figures.top_units import top_units
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import to_json

NEIGHBOURS, FLIPS_SHOWN = 5, 6


@dataclass(frozen=True, eq=False)
class ClassCard:
    run: StoredRun
    index: int

    @property
    def name(self) -> str:
        return self.run.classes[self.index]

    @property
    def survey(self) -> ClassSurvey | None:
        """None until it is measured."""
        return ClassSurvey.find(self.run, self.index)

    @property
    def facts(self) -> dict[str, tuple[str, str]]:
        """Title → its value, and what that is of."""
        run, counts = self.run, self.run.record.counts
        own, judged = counts.components[self.index], run.judged[run.judged.reference == self.index]
        return {
            "Size": (f"{run.sizes[self.index]:.0%}", f"{own.parameters:,} parameters in all"),
            "FLOPs": (f"{own.flops / counts.reference.flops:.0%}", f"{own.flops:,} an input"),
            "Disagreement": (
                f"{judged.differs.mean():.1%}" if len(judged) else "–",
                f"{judged.differs.sum():,} of its {len(judged):,} boundary inputs",
            ),
        }

    @property
    def neighbours(self) -> pd.Series:
        """The overlap with the classes that it shares most with."""
        nearest = units.nearest_classes(self.run.overlaps, self.index, NEIGHBOURS)[1:]
        names = pd.Index([self.run.classes[at] for at in nearest], name="class")
        return pd.Series(self.run.overlaps[self.index, nearest], names, name="overlap")

    @property
    def flipped(self) -> Evidence:
        """The inputs of any margin that the class loses or gains, the surest first."""
        flips = samples.chosen(self.run, flips=True, everywhere=True)
        return flips[(flips.rivals == self.index).any(1)]

    @property
    def check(self) -> str:
        """Whether the units matter."""
        if not (survey := self.survey):
            return f"Its units are not measured yet. Run: saved card {self.run.id} {self.index}"
        found, when = survey.removal, ", before its repair," * survey.is_repaired
        return (
            f"On {found.inputs} other inputs, its component{when} scores this class "
            f"{found.intact:.1f} above the rest. Without its top {found.units} units that is "
            f"{found.without_top:.1f}, and without as many random ones {found.without_random:.1f}."
        )

    def figures(self, against: str | int | None = None) -> dict[str, go.Figure]:
        """With a class to draw it `against`, the network shows their difference."""
        other = None if against is None else class_indices(self.run.classes, [str(against)])[0]
        figures = {"network": network(self.run, self.index, other)}
        if survey := self.survey:
            figures["top_units"] = top_units(self.run, self.index, survey)
        return for_paper(figures)

    def to_json(self) -> dict[str, Any]:
        counts, survey = self.run.record.counts.components[self.index], self.survey
        rates = self.run.judged.by_class(self.run.classes, self.run.contract.delta)[self.name]
        return {
            "class": self.name,
            "size": float(self.run.sizes[self.index]),
            **to_json(counts),
            **rates,
            "shares_most_with": self.neighbours.to_dict(),
            "flipped_rows": self.run.data.rows["row"].iloc[self.flipped.rows].tolist(),
            "units": {one.unit: one.relevance for one in (survey.top if survey else ())},
            "removal": to_json(survey.removal) if survey else None,
        }

    def html(self, with_plotly: bool = True) -> str:
        figures = enumerate(self.figures().values())
        charts = [as_chart(figure, plotly=with_plotly and not at) for at, figure in figures]
        flips = samples.illustrated(self.run, self.flipped[:FLIPS_SHOWN])
        return rendered(__file__, card=self, charts=charts, flips=flips)

    _repr_html_ = html

    def __repr__(self) -> str:
        return f"<ClassCard {self.name}: {self.check}>"
