"""Why the reference and the components answer as they do on one input."""

import textwrap
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.analysis.samples import who_is_right
from saved_engine.data.dataset import Dataset
from saved_engine.figures.attribution import attribution_html, bars, side_by_side
from saved_engine.figures.theme import ACCENT, SECOND, label, on_paper, rendered
from saved_engine.runs.evidence import Evidence

if TYPE_CHECKING:
    from saved_engine.explaining.specimen import Specimen
    from saved_engine.explaining.word_edits import WordEdit

TITLES = {
    "reference": "The reference",
    "components": "The components",
    "difference": "Their difference",
}
UNITS_SHOWN, PARTS_DRAWN = 8, 14


@dataclass(frozen=True, eq=False)
class Explanation:
    """The *gap* is the score of the reference's class less that of its rival."""

    input: Dataset
    seen: Dataset  # the same, but an image is scaled and cropped as for the model
    classes: list[str]
    scored: Evidence
    parts: list[str] | None  # the words, or the features' names; None for an image
    attributions: dict[str, np.ndarray]  # to the gap, by the keys of TITLES
    baseline_gaps: dict[str, float]  # words' and features' attributions add up to the gap less this
    units: pd.DataFrame  # `class`, `unit`, `gain` and `name` of the cut units, best first
    edits: "list[WordEdit]"  # that take a sentence across the reference's boundary

    @classmethod
    def of(cls, one: "Specimen") -> "Explanation":
        from saved_engine.explaining.attribution import Attributor
        from saved_engine.explaining.blame import blamed_units
        from saved_engine.explaining.word_edits import word_edits

        model, run, gaps = one.loaded.model, one.loaded.run, one.gaps
        by = Attributor.of(model, one.source, one.batch, run.data)
        attribute = by.occlude if model.kind.has_pixels else by.attribute
        found = {name: attribute(gap) for name, gap in gaps.items()}
        return cls(
            input=one.source,
            seen=by.seen,
            classes=run.classes,
            scored=one.scored,
            parts=by.parts.names,
            attributions=found | {"difference": found["components"] - found["reference"]},
            baseline_gaps={name: by.at_baseline(gap) for name, gap in gaps.items()},
            units=blamed_units(one.loaded, one.batch, one.scored.rivals),
            edits=word_edits(model, one.source.rows["text"].iloc[0]) if model.tokenizer else [],
        )

    @property
    def reference(self) -> str:
        return self.classes[self.scored.reference[0]]

    @property
    def decomposed(self) -> str:
        return self.classes[self.scored.decomposed[0]]

    @property
    def rival(self) -> str:
        """The components' class if it differs, and otherwise the reference's runner-up."""
        return self.classes[self.scored.rivals[0, 1]]

    @property
    def gaps(self) -> dict[str, float]:
        sides = {"reference": self.scored.logits[0], "components": self.scored.scores[0]}
        first, second = self.scored.rivals[0]
        return {name: float(values[first] - values[second]) for name, values in sides.items()}

    @property
    def in_words(self) -> str:
        outcome = f"say {self.decomposed}" if self.scored.differs[0] else "agree"
        return (
            f"The reference says {self.reference}, and the components {outcome}. Its lead over "
            f"{self.rival} goes from {self.gaps['reference']:+.2f} "
            f"to {self.gaps['components']:+.2f}. {who_is_right(self.classes, self.scored)}"
        ).strip()

    def pictures(self) -> dict[str, str]:
        """Title → HTML, on one scale. An image comes first as it is."""
        scale = max(np.abs(values).max(initial=0) for values in self.attributions.values())
        clean = {}
        if self.seen.kind.has_pixels:
            url = self.seen.shown(0, 224)
            clean["The input"] = f'<img alt="The input" style="max-width: 100%" src="{url}">'
        return clean | {
            TITLES[name]: attribution_html(self.seen, self.parts, values, scale)
            for name, values in self.attributions.items()
        }

    def strongest(self, count: int) -> pd.DataFrame:
        """The attributions to the words or columns that count most, in the input's order."""
        table = pd.DataFrame(self.attributions, self.parts)
        return table.iloc[np.sort(np.argsort(-table.abs().max(axis=1).to_numpy())[:count])]

    def figure(self) -> go.Figure:
        if self.parts:
            table = self.strongest(PARTS_DRAWN).drop(columns="difference")
            return on_paper(bars(table, self.reference, self.rival))
        keys = [
            f'<span style="color: {colour}">■</span> speaks for {label(name)}'
            for colour, name in ((ACCENT, self.reference), (SECOND, self.rival))
        ]
        note = "<br>".join(["     ".join(keys), *map(label, textwrap.wrap(self.in_words, 110))])
        return on_paper(side_by_side(self.pictures(), note))

    def to_json(self, units: int = UNITS_SHOWN) -> dict[str, Any]:
        return {
            "reference": self.reference,
            "decomposed": self.decomposed,
            "rival": self.rival,
            "label": self.input.rows["label"].iloc[0] or None,
            "gaps": self.gaps,
            "baseline_gaps": self.baseline_gaps,
            "parts": self.parts,
            "attributions": {name: values.tolist() for name, values in self.attributions.items()},
            "units": self.units.head(units).to_dict("records"),
            "edits": [asdict(edit) for edit in self.edits],
        }

    def html(self, units: int = UNITS_SHOWN) -> str:
        return rendered(__file__, why=self, units=units, first=ACCENT, second=SECOND)

    _repr_html_ = html

    def __repr__(self) -> str:
        return f"<Explanation: {self.in_words}>"
