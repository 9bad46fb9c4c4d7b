"""What sparsity costs in fidelity and overlap. Each point carries its run's id."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from saved_engine.analysis import curve
from saved_engine.contract import Contract
from saved_engine.figures import theme
from saved_engine.figures.theme import ACCENT, MUTED, captioned, faded, label, styled
from saved_engine.masks.overlap import chance_overlap, overlap_floor
from saved_engine.runs.plan import FROZEN, REFITTED

SYMBOLS = {"pass": "circle", "inconclusive": "diamond", "fail": "x"}
LEVELS = {FROZEN: MUTED, REFITTED: ACCENT}
SHADE = faded(ACCENT, 0.14)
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
        figure.add_trace(_band(x, preview["low"], preview["high"]))
        figure.add_scatter(
            x=x,
            y=preview["disagreement"],
            customdata=preview["eta"].tolist(),
            name="refitted, validation",
            mode="lines+markers",
            line={"color": ACCENT, "dash": "dot"},
            hovertemplate="η %{customdata}: about %{y:.1%}<extra></extra>",
        )
    for weights, runs in table.groupby("weights"):
        best = curve.front(runs, contract)
        figure.add_trace(_line(best["sparsity"], best["disagreement"], weights, LEVELS[weights]))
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
    floor = [overlap_floor(share, classes) for share in kept]
    figure.add_trace(_line(1 - kept, list(map(chance_overlap, kept)), "chance", MUTED, "dash"))
    figure.add_trace(_line(1 - kept, floor, "least possible", MUTED, "dot"))
    _add_runs(figure, table, "overlap", current)
    _add_passing(figure, contract.eta, contract.gamma)
    figure.update_yaxes(range=[0, min(1.05, 1.25 * max(table["overlap"].max(), contract.gamma))])
    return _framed(figure, table, contract, "Overlap of the worst pair")


def _add_runs(figure: go.Figure, table: pd.DataFrame, measure: str, current: str) -> None:
    for at, (_, ranges) in enumerate(curve.spread(table).groupby(["method", "weights", "gamma"])):
        band = _band(ranges["sparsity"], ranges[f"{measure}_low"], ranges[f"{measure}_high"])
        figure.add_trace(band.update(name="range over seeds", showlegend=not at, line_width=6))
    x, y = table.loc[table["run"] == current, ["sparsity", measure]].to_numpy().T
    ring = {"size": 24, "symbol": "circle-open", "color": ACCENT, "line_width": 2}
    figure.add_scatter(x=x, y=y, mode="markers", marker=ring, name="this run", hoverinfo="skip")
    for status, runs in table.groupby("status"):
        hover = [
            f"{label(run.method)}, {run.weights}, seed {run.seed}, γ {run.gamma:g}, "
            f"η {run.eta:g}<br>"
            f"disagreement {run.disagreement:.1%}, bound {run.bound:.1%}, overlap {run.overlap:.2f}"
            for run in runs.itertuples()
        ]
        rates = runs["disagreement"]
        figure.add_scatter(
            x=runs["sparsity"],
            y=runs[measure],
            error_y=theme.whiskers(rates, rates, runs["bound"], visible=measure == "disagreement"),
            mode="markers",
            name=status,
            marker={"size": 12, "color": theme.STATUS[status], "symbol": SYMBOLS[status]},
            customdata=runs["run"].tolist(),
            hovertext=hover,
            hoverinfo="text",
        )


def _add_passing(figure: go.Figure, eta: float, limit: float) -> None:
    caption = {
        "text": "within the limits",
        "textposition": "bottom left",
        "font": {"color": theme.GOOD},
    }
    box = {"x0": eta, "x1": 1, "y0": 0, "y1": limit}
    figure.add_shape(type="rect", **box, fillcolor=theme.PASSING, **theme.BEHIND, label=caption)


def _line(x: ArrayLike, y: ArrayLike, name: str, colour: str, dash: str = "solid") -> go.Scatter:
    line = {"color": colour, "dash": dash}
    return go.Scatter(x=x, y=y, name=name, line=line, mode="lines", hoverinfo="skip")


def _band(x: pd.Series, low: pd.Series, high: pd.Series) -> go.Scatter:
    outline = _line([*x, *x[::-1]], [*low, *high[::-1]], "", SHADE)
    return outline.update(fill="toself", fillcolor=SHADE, line_width=0, showlegend=False)


def _framed(figure: go.Figure, table: pd.DataFrame, contract: Contract, y: str) -> go.Figure:
    left = max(-0.02, min(table["sparsity"].min(), contract.eta) - 0.08)
    figure.update_xaxes(tickformat=".0%", range=[left, 1])
    return styled(figure, x=SPARSITY, y=y, height=440)
