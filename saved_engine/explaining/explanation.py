"""Why the reference and the components answer as they do on one input."""

import html
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from saved_engine.data.dataset import Dataset
from saved_engine.figures.attribution import attribution_html, full_colour
from saved_engine.figures.theme import ACCENT, SECOND, class_colours
from saved_engine.runs.evidence import Evidence

if TYPE_CHECKING:
    from torch import Tensor

    from saved_engine.explaining.word_edits import WordEdit
    from saved_engine.models.network import Batch
    from saved_engine.pipeline.loaded_run import LoadedRun

TITLES = {
    "reference": "The reference",
    "components": "The components",
    "difference": "Their difference",
}
UNITS_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Explanation:
    """The *gap* is the score of the reference's class less that of its rival."""

    input: Dataset
    classes: list[str]
    scored: Evidence
    parts: list[str] | None  # the words, or the features' names; None for an image
    attributions: dict[str, np.ndarray]  # to the gap, by the keys of TITLES
    baseline_gaps: dict[str, float]  # the attributions add up to the gap less this
    units: pd.DataFrame  # `class`, `unit`, `gain` and `name` of the cut units, best first
    edits: "list[WordEdit]"  # that take a sentence across the reference's boundary

    @classmethod
    def of(cls, loaded: "LoadedRun", one: Dataset, *, with_edits: bool = True) -> "Explanation":
        from saved_engine.explaining.attribution import Attributor
        from saved_engine.explaining.blame import blamed_units
        from saved_engine.explaining.word_edits import word_edits

        model, scored = loaded.model, loaded.score(one)
        first, second = scored.rivals[0].tolist()
        own, rival = (loaded.components[index] for index in (first, second))

        def of_reference(batch: "Batch") -> "Tensor":
            logits = model.network(batch)
            return logits[:, first] - logits[:, second]

        gaps = {
            "reference": of_reference,
            "components": lambda batch: (own(batch) - rival(batch))[:, 0],
        }
        attributor = Attributor.of(model, one, loaded.run.data)
        found = {name: attributor.attribute(gap) for name, gap in gaps.items()}
        return cls(
            input=one,
            classes=loaded.run.classes,
            scored=scored,
            parts=attributor.parts.names,
            attributions=found | {"difference": found["components"] - found["reference"]},
            baseline_gaps={name: attributor.at_baseline(gap) for name, gap in gaps.items()},
            units=blamed_units(loaded, attributor.batch, scored.rivals),
            edits=word_edits(model, one.rows["text"].iloc[0])
            if with_edits and model.tokenizer
            else [],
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
        return {
            name: -float(np.diff(values[self.scored.rivals[0]])[0])
            for name, values in sides.items()
        }

    @property
    def in_words(self) -> str:
        outcome = f"say {self.decomposed}" if self.scored.differs[0] else "agree"
        return (
            f"The reference says {self.reference}, and the components {outcome}. Its lead over "
            f"{self.rival} goes from {self.gaps['reference']:+.2f} "
            f"to {self.gaps['components']:+.2f}."
        )

    def pictures(self) -> dict[str, str]:
        """Title → HTML, on one scale. A part takes the colour of the class that it speaks for."""
        scale = full_colour(*self.attributions.values())
        return {
            TITLES[name]: attribution_html(self.input, self.parts, values, scale, self.colours)
            for name, values in self.attributions.items()
        }

    @property
    def colours(self) -> tuple[str, str]:
        """Those of the two classes, unless they have the same."""
        first, second = (class_colours(len(self.classes))[at] for at in self.scored.rivals[0])
        return (first, second) if first != second else (ACCENT, SECOND)

    def legend(self) -> str:
        marks = zip(self.colours, (self.reference, self.rival), strict=True)
        return " &nbsp; ".join(
            f'<span style="color: {colour}">■</span> speaks for {html.escape(name)}'
            for colour, name in marks
        )

    def to_json(self, units: int = UNITS_SHOWN) -> dict[str, Any]:
        return {
            "reference": self.reference,
            "decomposed": self.decomposed,
            "rival": self.rival,
            "gaps": self.gaps,
            "baseline_gaps": self.baseline_gaps,
            "parts": self.parts,
            "attributions": {name: values.tolist() for name, values in self.attributions.items()},
            "units": self.units.head(units).to_dict("records"),
            "edits": [asdict(edit) for edit in self.edits],
        }

    def _repr_html_(self) -> str:
        cells = "".join(
            f'<div style="flex: 1"><b>{title}</b><br>{picture}</div>'
            for title, picture in self.pictures().items()
        )
        edits = (
            f"<p>Edits: {html.escape('; '.join(map(str, self.edits)))}</p>" if self.edits else ""
        )
        table = self.units.head(UNITS_SHOWN).to_html(index=False, float_format="{:.3f}".format)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.in_words)}</p>'
            f'<div style="display: flex; gap: 1.5em">{cells}</div><p>{self.legend()}</p>'
            f"{table}{edits}</div>"
        )

    def __repr__(self) -> str:
        return f"<Explanation: {self.in_words}>"
