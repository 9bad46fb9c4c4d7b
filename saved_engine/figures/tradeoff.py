"""What sparsity costs in fidelity and overlap. Each point carries its run's id."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.analysis import curve
from saved_engine.contract import Contract
from saved_engine.figures.theme import (
    ACCENT,
    GOOD,
    MUTED,
    PASSING,
    STATUS,
    captioned,
    label,
    styled,
)
from saved_engine.masks.overlap import chance_overlap, overlap_floor
from saved_engine.runs.plan import FROZEN, REFITTED

SYMBOLS = {"pass": "circle", "inconclusive": "diamond", "fail": "x"}
LEVELS = {FROZEN: MUTED, REFITTED: ACCENT}
SHADE = {
    "mode": "none",
    "fill": "toself",
    "fillcolor": "rgba(61, 127, 217, 0.14)",
    "hoverinfo": "skip",
}
SPARSITY = "Sparsity (share of unit parameters removed)"


@captioned(
    "Disagreement against sparsity",
    "A point is a run. To pass, the top of its whisker, the bound, must be in the green.",
)
def disagreement(
    table: pd.DataFrame, contract: Contract, current: str, preview: pd.DataFrame
) -> go.Figure:
    """`preview` is the refitted curve on validation inputs. Its points carry their η."""
    figure, x = go.Figure(), preview["sparsity"]
    if len(preview):
        band = {"x": [*x, *x[::-1]], "y": [*preview["low"], *preview["high"][::-1]]}
        figure.add_scatter(**band, **SHADE, showlegend=False)
        figure.add_scatter(
            x=x,
            y=preview["disagreement"],
            customdata=preview["eta"].tolist(),
            name="refitted, on validation inputs",
            mode="lines+markers",
            line={"color": ACCENT, "dash": "dot"},
            hovertemplate="η %{customdata}: about %{y:.1%}<extra></extra>",
        )
    for weights, runs in table.groupby("weights"):
        best, line = curve.front(runs, contract), {"color": LEVELS[weights], "width": 2}
        figure.add_scatter(
            x=best["sparsity"],
            y=best["disagreement"],
            line=line,
            name=weights,
            mode="lines",
            hoverinfo="skip",
        )
    _add_runs(figure, table, "disagreement", current)
    _add_passing(figure, contract.eta, contract.epsilon)
    top = 1.15 * max(table["bound"].max(), contract.epsilon, *preview["disagreement"])
    figure.update_yaxes(tickformat=".0%", range=[0, top])
    both = pd.concat([table, preview]) if len(preview) else table
    return _framed(figure, both, contract, "Disagreement near the boundary")


@captioned(
    "Overlap against sparsity",
    "Below the dashed line, components share less than random masks would.",
)
def overlap(table: pd.DataFrame, contract: Contract, current: str, classes: int) -> go.Figure:
    figure, kept = go.Figure(), np.linspace(0.005, 1, 200)
    levels = {
        "chance": ([chance_overlap(share) for share in kept], "dash"),
        "least possible": ([overlap_floor(share, classes) for share in kept], "dot"),
    }
    for name, (values, dash) in levels.items():
        line = {"color": MUTED, "dash": dash, "width": 1.5}
        figure.add_scatter(
            x=1 - kept, y=values, mode="lines", name=name, line=line, hoverinfo="skip"
        )
    _add_runs(figure, table, "overlap", current)
    _add_passing(figure, contract.eta, contract.gamma)
    figure.update_yaxes(range=[0, min(1.05, 1.25 * max(table["overlap"].max(), contract.gamma))])
    return _framed(figure, table, contract, "Overlap of the worst pair")


def _add_runs(figure: go.Figure, table: pd.DataFrame, measure: str, current: str) -> None:
    for index, (_, ranges) in enumerate(
        curve.spread(table).groupby(["method", "weights", "gamma"])
    ):
        figure.add_scatter(
            x=[*ranges["sparsity"], *ranges["sparsity"][::-1]],
            y=[*ranges[f"{measure}_low"], *ranges[f"{measure}_high"][::-1]],
            **SHADE | {"mode": "lines", "line": {"color": SHADE["fillcolor"], "width": 6}},
            name="range over seeds",
            showlegend=index == 0,
        )
    here = table[table["run"] == current]
    ring = {"size": 24, "symbol": "circle-open", "color": ACCENT, "line_width": 2}
    figure.add_scatter(
        x=here["sparsity"],
        y=here[measure],
        mode="markers",
        marker=ring,
        name="this run",
        hoverinfo="skip",
    )
    for status, runs in table.groupby("status"):
        hover = [
            f"{label(run.method)}, {run.weights}, seed {run.seed}, γ {run.gamma:g}, "
            f"η {run.eta:g}<br>"
            f"disagreement {run.disagreement:.1%}, bound {run.bound:.1%}, overlap {run.overlap:.2f}"
            for run in runs.itertuples()
        ]
        whiskers = {"array": runs["bound"] - runs["disagreement"], "arrayminus": [0] * len(runs)}
        figure.add_scatter(
            x=runs["sparsity"],
            y=runs[measure],
            error_y=whiskers | {"thickness": 1.5, "visible": measure == "disagreement"},
            mode="markers",
            name=status,
            marker={"size": 12, "color": STATUS[status], "symbol": SYMBOLS[status]},
            customdata=runs["run"].tolist(),
            hovertext=hover,
            hoverinfo="text",
        )


def _add_passing(figure: go.Figure, eta: float, limit: float) -> None:
    caption = {"text": "within the limits", "textposition": "bottom left", "font": {"color": GOOD}}
    box = {"x0": eta, "x1": 1, "y0": 0, "y1": limit}
    figure.add_shape(
        type="rect", **box, fillcolor=PASSING, line_width=0, layer="below", label=caption
    )


def _framed(figure: go.Figure, table: pd.DataFrame, contract: Contract, y: str) -> go.Figure:
    left = max(-0.02, min(table["sparsity"].min(), contract.eta) - 0.08)
    return styled(
        figure.update_xaxes(tickformat=".0%", range=[left, 1]), x=SPARSITY, y=y, height=440
    )
