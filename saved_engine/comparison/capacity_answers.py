"""What the study of spare capacity says, in words, as a table and as a chart."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.analysis.capacity import LEAST_MODELS, TRUSTED_CORRELATION, CapacityStudy
from saved_engine.contract import Contract
from saved_engine.data.kinds import IMAGES, TEXT
from saved_engine.figures.theme import ACCENT, MUTED, PASSING, SECOND, label, styled
from saved_engine.runs.plan import FROZEN, REFITTED

COMPARISONS = {
    "as they come": (),
    "with as many parameters in units": ("units",),
    "with as much to spare": ("error",),
}


def levels(study: CapacityStudy) -> dict[str, CapacityStudy]:
    """By the level of weights, where there are enough models for an answer."""
    each = {weights: study.with_weights(weights) for weights in (FROZEN, REFITTED)}
    return {weights: one for weights, one in each.items() if one.can_be_fitted}


def sentences(study: CapacityStudy) -> list[str]:
    lines = []
    for weights, one in levels(study).items():
        factors = []
        for title, held_equal in COMPARISONS.items():
            factor, low, high = one.image_penalty(*held_equal)
            factors.append(f"{factor:.1f} ({low:.1f} to {high:.1f}) {title}")
        enough = "enough" if one.correlation >= TRUSTED_CORRELATION else "too little"
        lines.append(
            f"With {weights} weights, image models disagree more than text models by a factor of "
            f"{', '.join(factors)}, each with its 95% interval. For families left out of its fit, "
            f"the forecast has a rank correlation of {one.correlation:.2f}: {enough} for `inspect` "
            "to show it."
        )
    return lines or [f"An answer needs {LEAST_MODELS} models, of both text and images."]


def results_table(study: CapacityStudy) -> pd.DataFrame:
    rows = {
        one.title: {
            "Parameters in units": f"{one.unit_parameters:,}",
            "Accuracy": f"{one.accuracy:.1%}",
            "Error when halved": f"{one.halving_error:.2f}",
            "Samples": f"{one.samples:,}",
            "Frozen weights": f"{one.disagreement:.1%}, {one.status}",
            "Refitted weights": (
                f"{one.refitted_disagreement:.1%}, {one.refitted_status}"
                if one.refitted_status
                else "not measured"
            ),
            "MFLOPs of a component": f"{one.component_flops / 1e6:,.1f}",
        }
        for one in study.results
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def disagreement_by_capacity(study: CapacityStudy) -> go.Figure:
    table, figure = study.table, go.Figure()
    for kind, colour in ((TEXT, ACCENT), (IMAGES, SECOND)):
        own = table[table["kind"] == kind]
        usual = "circle" if kind.has_tokens else "square"
        symbols = np.where(own["family"] == "aware", "star", usual)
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
