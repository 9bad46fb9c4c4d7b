"""Where the boundary inputs lie, and how each is scored."""

import math

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.analysis import samples
from saved_engine.analysis.input_map import InputMap
from saved_engine.figures.theme import (
    ACCENT,
    BAD,
    BAND,
    MUTED,
    PASSING,
    SECOND,
    captioned,
    class_colours,
    label,
    styled,
)
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun

MOST_BARS = 10
MOST_NAMED = 14


@captioned(
    "The held-out inputs", "A point is an input, in its class's colour. Distances are only a guide."
)
def input_map(
    run: StoredRun, layout: InputMap, shown: Evidence, selected: int | None = None
) -> go.Figure:
    """All mapped inputs in pale colour, `shown` in full colour, and their flips as crosses."""
    position = np.full(len(run.data), -1)
    position[layout.rows] = np.arange(len(layout.rows))
    colours = class_colours(len(run.classes))
    palette = [[at / (len(colours) - 1), colour] for at, colour in enumerate(colours)]
    generated = run.contract.judged_on == "stress"

    def dots(
        evidence: Evidence, name: str, *, described: bool = True, **marker: object
    ) -> go.Scattergl:
        evidence = evidence[position[evidence.rows] >= 0]
        x, y = layout.places[position[evidence.rows]].T
        by_class = {
            "color": evidence.reference,
            "colorscale": palette,
            "cmin": 0,
            "cmax": len(colours) - 1,
        }
        texts = run.data.rows["text"].to_numpy()[evidence.rows]
        hover = [
            f"{label(run.classes[given], 30)}<br>{label(text, 70 if described else 40)}"
            for given, text in zip(evidence.reference, texts, strict=True)
        ]
        return go.Scattergl(
            x=x,
            y=y,
            mode="markers",
            name=name,
            marker=by_class | marker,
            customdata=evidence.rows,
            hovertext=hover,
            hoverinfo="text",
            unselected={"marker": {"opacity": marker.get("opacity", 1)}},
        )

    others = run.evidence[~np.isin(run.evidence.rows, shown.rows)]
    near = "source of a stress input" if generated else "boundary set"
    figure = go.Figure(
        [
            dots(others, "other inputs", described=False, size=4, opacity=0.22),
            dots(shown[~shown.differs], near, size=5, opacity=0.85),
            dots(shown[shown.differs], "components disagree", size=9, symbol="x", color=BAD),
        ]
    )
    if selected is not None and position[selected] >= 0:
        x, y = layout.places[position[selected]]
        ring = {"size": 22, "symbol": "circle-open", "color": ACCENT, "line": {"width": 3}}
        figure.add_scattergl(
            x=[x], y=[y], mode="markers", marker=ring, name="selected", hoverinfo="skip"
        )
    for index in np.argsort(-np.bincount(others.reference, minlength=len(colours)))[:MOST_NAMED]:
        members = position[others.rows[others.reference == index]]
        if (members >= 0).any():
            x, y = np.median(layout.places[members[members >= 0]], axis=0)
            text, font = f"<b>{label(run.classes[index], 18)}</b>", {"color": "white", "size": 12}
            figure.add_annotation(
                x=x, y=y, text=text, font=font, bgcolor=colours[index], showarrow=False
            )
    figure.update_xaxes(showticklabels=False, showgrid=False, zeroline=False)
    figure.update_yaxes(showticklabels=False, showgrid=False, zeroline=False)
    titles = {"x": f"{layout.method} axis 1", "y": f"{layout.method} axis 2"}
    below = {"itemsizing": "constant", "y": 0, "yref": "container"}  # clear of the toolbar
    return styled(figure, **titles, height=480, dragmode="pan", legend=below)


def scores(classes: list[str], one: Evidence) -> go.Figure:
    """Each component's score beside the reference's logit, for one input."""
    logits, given = one.logits[0], one.scores[0]
    order = np.argsort(-np.maximum(logits, given))[:MOST_BARS]
    order = order[np.argsort(-logits[order])]
    names = [label(classes[index], 22) for index in order]
    colours = [class_colours(len(classes))[index] for index in order]
    common = {"y": np.arange(len(order)), "orientation": "h", "hovertemplate": "%{x:.2f}"}
    figure = go.Figure(
        [
            go.Bar(x=logits[order], name="reference (grey)", marker_color=MUTED, **common),
            go.Bar(x=given[order], name="component (colour)", marker_color=colours, **common),
        ]
    )
    figure.update_yaxes(tickvals=common["y"], ticktext=names, autorange="reversed", showgrid=False)
    return styled(figure, x="Score", height=110 + 28 * len(order), bargap=0.25)


@captioned(
    "How close the calls are",
    "A margin is the top logit less the next. The shaded band is the boundary set.",
)
def margin_histogram(run: StoredRun) -> go.Figure:
    evidence = run.evidence
    edges = np.histogram_bin_edges(evidence.margins, 50, (0, evidence.margins.max()))
    figure = go.Figure()
    for name, colour, among in (
        ("agree", ACCENT, ~evidence.differs),
        ("disagree", BAD, evidence.differs),
    ):
        counts, _ = np.histogram(evidence.margins[among], edges)
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, marker_color=colour)
    styled(figure, x="Margin of the reference", y="Held-out inputs", barmode="stack", bargap=0.05)
    return _with_band(figure, run)


@captioned(
    "Disagreement against margin",
    "It rises towards 50% at the boundary itself. Whiskers are confidence intervals.",
)
def disagreement_by_margin(run: StoredRun) -> go.Figure:
    figure = go.Figure()
    for name, colour, evidence in (
        ("held-out", ACCENT, run.evidence),
        ("stress set", SECOND, run.stress),
    ):
        bands = samples.by_margin(evidence, run.contract.delta)
        rate = bands["disagreement"]
        error = {
            "array": bands["high"] - rate,
            "arrayminus": rate - bands["low"],
            "thickness": 1,
            "width": 0,
        }
        figure.add_scatter(
            x=bands["margin"],
            y=rate,
            error_y=error,
            name=name,
            mode="lines+markers",
            line_color=colour,
            customdata=bands["inputs"],
            hovertemplate="%{y:.1%} of %{customdata} inputs",
        )
    figure.update_yaxes(tickformat=".0%", rangemode="tozero")
    if (far := 3 * run.verdict().margin_threshold) < run.evidence.margins.max():
        flips = run.evidence.margins[run.evidence.differs]
        figure.update_xaxes(range=[0, flips.max(initial=far)])  # beyond it, nothing flips
    return _with_band(styled(figure, x="Margin of the reference", y="Disagreement"), run)


def slices(table: pd.DataFrame, epsilon: float) -> go.Figure:
    """Of a table from `analysis.slices`."""
    rate, rows = table["disagreement"], np.arange(len(table))
    error = {"array": table["high"] - rate, "arrayminus": rate - table["low"], "width": 0}
    dots = go.Scatter(
        x=rate,
        y=rows,
        error_x=error,
        mode="markers",
        marker={"color": ACCENT, "size": 9},
        customdata=table[["flips", "inputs"]],
        hovertemplate="%{x:.1%}: %{customdata[0]} of %{customdata[1]}<extra></extra>",
    )
    figure = go.Figure(dots).add_vrect(0, epsilon, fillcolor=PASSING, line_width=0, layer="below")
    figure.update_xaxes(tickformat=".0%", rangemode="tozero")
    figure.update_yaxes(
        tickvals=rows,
        ticktext=[label(name, 32) for name in table.index],
        autorange="reversed",
        zeroline=False,
    )
    return styled(
        figure,
        x="Disagreement",
        y=label(table.index.name, 32),
        height=130 + 22 * max(6, len(table)),
    )


def _with_band(figure: go.Figure, run: StoredRun) -> go.Figure:
    tau = run.verdict().margin_threshold
    return figure.add_vrect(
        0,
        tau if math.isfinite(tau) else float(run.evidence.margins.max()),
        fillcolor=BAND,
        line_width=0,
        layer="below",
        annotation_text=f"τ = {tau:.3g}" if math.isfinite(tau) else "every input",
        annotation_position="outside top right",
    )
