"""Where each figure goes in the report."""

from collections import defaultdict
from typing import Any

import plotly.graph_objects as go

from saved_engine.components.figures import detection, flops
from saved_engine.diagnosis import figures as diagnosis_figures
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.figures.gallery import gallery
from saved_engine.figures.theme import as_chart, for_paper
from saved_engine.runs.run import StoredRun

SECTIONS = {  # of the figures, by their names in the galleries
    "verdict": ("accuracy", "controls"),
    "boundary": ("map", "margins", "disagreement_by_margin"),
    "masks": ("masks", "learning"),
    "overlap": ("overlap", "overlap_by_layer"),
    "tradeoff": ("tradeoff", "tradeoff_overlap"),
    "components": ("flops", "detection"),
}
WIDE = ("map", "masks", "learning", "overlap", "overlap_by_layer")


def every_figure(run: StoredRun) -> dict[str, go.Figure]:
    of_diagnosis = diagnosis_figures.gallery(Diagnosis.read(run))
    figures = {f"diagnosis/{name}": figure for name, figure in of_diagnosis.items()}
    return gallery(run) | for_paper(figures | {"flops": flops(run), "detection": detection(run)})


def charts(run: StoredRun) -> dict[str, list[dict[str, Any]]]:
    """By section."""
    figures, found = every_figure(run), defaultdict(list)
    of_diagnosis = [name for name in figures if name.startswith("diagnosis/")]
    for section, names in (*SECTIONS.items(), ("diagnosis", of_diagnosis)):
        for name in filter(figures.__contains__, names):
            found[section].append(as_chart(figures[name], f"chart-{name}") | {"wide": name in WIDE})
    return found
