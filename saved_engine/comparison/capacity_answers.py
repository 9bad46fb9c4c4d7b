"""What the study of spare capacity says, in words, as a table and as a chart."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.analysis.capacity import LEAST_MODELS, TRUSTED_CORRELATION, CapacityStudy
from saved_engine.contract import Contract
from saved_engine.data.kinds import IMAGES, TEXT
from saved_engine.figures.theme import ACCENT, MUTED, PASSING, SECOND, label, styled

COMPARISONS = {
    "As they come": (),
    "With as many parameters in units": ("units",),
    "With as much to spare": ("error",),
}


def sentences(study: CapacityStudy) -> list[str]:
    if not study.can_be_fitted:
        return [f"An answer needs {LEAST_MODELS} models, of both text and images."]
    lines = []
    for title, held_equal in COMPARISONS.items():
        factor, low, high = study.image_penalty(*held_equal)
        meaning = "a clear difference" if low > 1 or high < 1 else "no clear difference"
        lines.append(
            f"{title}, image models disagree {factor:.1f} times as often as text models "
            f"(95% interval {low:.1f} to {high:.1f}): {meaning}."
        )
    enough = "enough" if study.correlation >= TRUSTED_CORRELATION else "too little"
    return [
        *lines,
        f"For families left out of its fit, the forecast has a rank correlation of "
        f"{study.correlation:.2f}: {enough} for `inspect` to show it.",
    ]


def results_table(study: CapacityStudy) -> pd.DataFrame:
    rows = {
        one.title: {
            "Parameters in units": f"{one.unit_parameters:,}",
            "Accuracy": f"{one.accuracy:.1%}",
            "Error when halved": f"{one.halving_error:.2f}",
            "Disagreement": f"{one.disagreement:.1%}",
            "Samples": f"{one.samples:,}",
            "Verdict": one.status.upper(),
            "MFLOPs of a component": f"{one.component_flops / 1e6:,.1f}",
        }
        for one in study.results
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def disagreement_by_capacity(study: CapacityStudy) -> go.Figure:
    table, figure = study.table, go.Figure()
    for kind, colour in ((TEXT, ACCENT), (IMAGES, SECOND)):
        own = table[table["kind"] == kind]
        symbols = np.where(
            own["family"] == "aware", "star", "circle" if kind.has_tokens else "square"
        )
        figure.add_scatter(
            x=own["halving_error"],
            y=own["disagreement"],
            text=[label(title) for title in own["title"]],
            mode="markers",
            name=kind,
            marker={"color": colour, "size": 11, "symbol": symbols},
            hovertemplate="%{text}: %{y:.1%}<extra></extra>",
        )
    if study.can_be_fitted:
        errors = np.geomspace(table["halving_error"].min(), table["halving_error"].max(), 30)
        line = {"color": MUTED, "dash": "dot"}
        figure.add_scatter(
            x=errors, y=list(map(study.forecast, errors)), name="fit", mode="lines", line=line
        )
    figure.add_hrect(0, Contract.epsilon, fillcolor=PASSING, line_width=0, layer="below")
    figure.update_xaxes(type="log", tickvals=[0.05, 0.1, 0.2, 0.5, 1, 2]).update_yaxes(
        tickformat=".0%", rangemode="tozero"
    )
    return styled(figure, x="Error when halved: less to spare →", y="Disagreement", height=420)
