"""Where the boundary inputs lie, and how each is scored."""

import math

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.analysis import samples
from saved_engine.analysis.input_map import InputMap
from saved_engine.figures import theme
from saved_engine.figures.theme import ACCENT, BAD, MUTED, captioned, class_colours, label, styled
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun

MOST_BARS = 10
MOST_NAMED, NAME_SIZE = 14, (0.12, 0.05)  # on the map; the size is in shares of its sides


@captioned(
    "The held-out inputs", "A point is an input, in its class's colour. Distances are only a guide."
)
def input_map(
    run: StoredRun, layout: InputMap, shown: Evidence, selected: int | None = None
) -> go.Figure:
    """All mapped inputs in pale colour, `shown` in full colour, and their flips as crosses."""
    figure, colours = go.Figure(), class_colours(len(run.classes))
    places, texts = pd.DataFrame(layout.places, layout.rows), run.data.rows["text"].to_numpy()
    others = run.evidence[np.isin(run.evidence.rows, np.setdiff1d(layout.rows, shown.rows))]
    shown = shown[np.isin(shown.rows, layout.rows)]
    near = "source of a stress input" if run.contract.judged_on == "stress" else "boundary set"
    for name, own, marker in (
        ("other inputs", others, {"size": 4, "opacity": 0.22}),
        (near, shown[~shown.differs], {"size": 5, "opacity": 0.85}),
        ("components disagree", shown[shown.differs], {"size": 9, "symbol": "x", "color": BAD}),
    ):
        x, y = places.loc[own.rows].to_numpy().T
        about = zip(own.reference, texts[own.rows], strict=True)
        figure.add_scattergl(
            x=x,
            y=y,
            name=name,
            marker={"color": own.reference, "cmin": 0, "cmax": len(colours) - 1} | marker,
            customdata=own.rows,
            hovertext=[f"{label(run.classes[at])}<br>{label(text, 50)}" for at, text in about],
            unselected_marker_opacity=marker.get("opacity", 1),
        )
    if selected in places.index:
        x, y = places.loc[selected]
        ring = {"size": 22, "symbol": "circle-open", "color": ACCENT, "line": {"width": 3}}
        figure.add_scattergl(x=[x], y=[y], marker=ring, name="selected")
    figure.update_traces(mode="markers", hoverinfo="text", marker_colorscale=colours)
    middles = places.loc[others.rows].groupby(others.reference).median()
    middles = middles.loc[pd.Series(others.reference).value_counts().index[:MOST_NAMED]]
    apart = np.abs(middles.values[:, None] - middles.values) / np.ptp(layout.places, 0)
    for index, x, y in middles[~np.tril((apart < NAME_SIZE).all(2), -1).any(1)].itertuples():
        tag = {"font": {"color": "white", "size": 12}, "bgcolor": colours[index], "x": x, "y": y}
        figure.add_annotation(text=f"<b>{label(run.classes[index])}</b>", showarrow=False, **tag)
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False}
    figure.update_layout(xaxis=bare, yaxis=bare, dragmode="pan", legend_itemsizing="constant")
    return styled(figure, x=f"{layout.method} axis 1", y=f"{layout.method} axis 2", height=480)


def scores(classes: list[str], one: Evidence) -> go.Figure:
    """Each component's score beside the reference's logit, for one input."""
    logits, given = one.logits[0], one.scores[0]
    order = np.argsort(-np.maximum(logits, given))[:MOST_BARS]
    order = order[np.argsort(-logits[order])]
    figure, colours = go.Figure(), np.array(class_colours(len(classes)))[order]
    for at, ends in enumerate(zip(logits[order], given[order], strict=True)):
        figure.add_shape(type="line", x0=ends[0], x1=ends[1], y0=at, y1=at, line_color=colours[at])
    ring = {"symbol": "circle-open", "size": 14, "color": MUTED, "line_width": 2}
    figure.add_scatter(x=logits[order], name="reference", marker=ring)
    figure.add_scatter(x=given[order], name="component", marker={"color": colours, "size": 10})
    figure.update_traces(mode="markers", hovertemplate="%{x:.2f}").update_xaxes(zeroline=False)
    figure.update_yaxes(**theme.name_axis([classes[at] for at in order]), autorange="reversed")
    return styled(figure, x="Score", height=110 + 26 * len(order))


@captioned(
    "How close the calls are",
    "A margin is the top logit less the next. The shaded band is the boundary set.",
)
def margin_histogram(run: StoredRun) -> go.Figure:
    margins, differs, figure = run.evidence.margins, run.evidence.differs, go.Figure()
    edges = np.histogram_bin_edges(margins, 50, (0, margins.max()))
    for name, colour, among in (("agree", ACCENT, ~differs), ("disagree", BAD, differs)):
        counts, _ = np.histogram(margins[among], edges)
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, marker_color=colour)
    styled(figure, x="Margin of the reference", y="Held-out inputs", barmode="stack", bargap=0.05)
    figure.update_yaxes(range=[0, 1.12 * np.histogram(margins, edges)[0].max()])  # room for τ
    return _with_band(figure, run)


@captioned(
    "Disagreement against margin",
    "It rises towards 50% at the boundary itself. Whiskers are confidence intervals.",
)
def disagreement_by_margin(run: StoredRun) -> go.Figure:
    figure, sets = go.Figure(), {"held-out": run.evidence, "stress set": run.stress}
    for (name, evidence), colour in zip(sets.items(), (ACCENT, theme.SECOND), strict=True):
        bands = samples.by_margin(evidence, run.contract.delta)
        line = {"name": name, "line_color": colour, "customdata": bands["inputs"]}
        figure.add_scatter(x=bands["margin"], y=bands["disagreement"], error_y=_ends(bands), **line)
    figure.update_traces(mode="lines+markers", hovertemplate="%{y:.1%} of %{customdata} inputs")
    figure.update_yaxes(tickformat=".0%", rangemode="tozero")
    if (far := 3 * run.verdict().margin_threshold) < run.evidence.margins.max():
        flips = run.evidence.margins[run.evidence.differs]
        figure.update_xaxes(range=[0, flips.max(initial=far)])  # beyond it, nothing flips
    return _with_band(styled(figure, x="Margin of the reference", y="Disagreement"), run)


@captioned(
    "Which inputs flip",
    "The commonest values among the judged inputs, with exact intervals. Green is within ε.",
)
def slices(table: pd.DataFrame, epsilon: float) -> go.Figure:
    """Of a table from `analysis.slices`. A click gives a position in it."""
    dots = go.Scatter(
        x=table["disagreement"],
        y=np.arange(len(table)),
        error_x=_ends(table),
        mode="markers",
        cliponaxis=False,
        marker={"color": ACCENT, "size": 10},
        customdata=list(range(len(table))),
        hovertext=table["flips"].astype(str) + " of " + table["inputs"].astype(str),
        hovertemplate="%{x:.1%}: %{hovertext}<extra></extra>",
    )
    figure = go.Figure(dots).add_vrect(0, epsilon, fillcolor=theme.PASSING, **theme.BEHIND)
    figure.update_xaxes(tickformat=".0%", rangemode="tozero")
    figure.update_yaxes(**theme.name_axis(list(table.index)), autorange="reversed")
    height = theme.rows_height(len(table), 24, 130)
    return styled(figure, x="Disagreement", y=label(table.index.name), height=height)


def _ends(table: pd.DataFrame) -> dict[str, object]:
    return theme.whiskers(table["disagreement"], table["low"], table["high"], width=0)


def _with_band(figure: go.Figure, run: StoredRun) -> go.Figure:
    tau = run.verdict().margin_threshold
    text = f"τ = {tau:.3g}" if math.isfinite(tau) else "every input"
    note = {"annotation_text": text, "annotation_position": "outside top right"}
    end = min(tau, float(run.evidence.margins.max()))
    return figure.add_vrect(0, end, fillcolor=theme.BAND, **theme.BEHIND, **note)
