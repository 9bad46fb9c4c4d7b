"""Where each figure goes in the report."""

from collections import defaultdict
from dataclasses import dataclass

from saved_engine.components import figures as component_figures
from saved_engine.diagnosis import figures as diagnosis_figures
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.figures import gallery
from saved_engine.runs.run import StoredRun

SECTIONS = {  # of the figures, by their names in the galleries
    "verdict": ("accuracy", "controls"),
    "boundary": ("map", "margins", "disagreement_by_margin"),
    "masks": ("masks", "kept_by_layer", "unit_usage", "learning"),
    "overlap": ("overlap", "overlap_by_layer"),
    "tradeoff": ("tradeoff", "tradeoff_overlap"),
    "components": ("flops", "detection"),
}
WIDE = ("map", "masks", "learning")
CONFIG = {"displaylogo": False, "responsive": True, "toImageButtonOptions": {"format": "svg"}}


@dataclass(frozen=True)
class Chart:
    title: str
    reading: str
    html: str  # from Plotly, which escapes its JSON for a script element
    wide: bool


def charts(run: StoredRun, diagnosis: Diagnosis) -> dict[str, list[Chart]]:
    """By section."""
    figures = gallery.gallery(run)
    figures |= {f"diagnosis/{n}": f for n, f in diagnosis_figures.gallery(diagnosis).items()}
    figures |= {
        "flops": component_figures.flops(run),
        "detection": component_figures.detection(run),
    }
    found = defaultdict(list)
    of_diagnosis = [name for name in figures if name.startswith("diagnosis/")]
    for section, names in (*SECTIONS.items(), ("diagnosis", of_diagnosis)):
        for name in filter(figures.__contains__, names):
            # Importing Streamlit swaps the default template for one that only its pages can draw.
            figure = figures[name].update_layout(template="plotly_white")
            html = figure.to_html(
                CONFIG, include_plotlyjs=False, full_html=False, div_id=f"chart-{name}"
            )
            found[section].append(Chart(**figure.layout.meta, html=html, wide=name in WIDE))
    return found
