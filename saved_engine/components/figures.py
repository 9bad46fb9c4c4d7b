"""Figures for /components."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.components.bundles import TIMED_BATCH
from saved_engine.components.detectors import detectors
from saved_engine.components.proofs import SUBJECTS
from saved_engine.components.repairs import WAYS, Repair
from saved_engine.components.reuse import Combination
from saved_engine.figures import theme
from saved_engine.figures.theme import captioned, label, styled
from saved_engine.runs.run import StoredRun

NAME_LENGTH = 22
MOST_NUMBERED = 15  # classes, for a matrix to have counts in its cells
OUTCOMES = {
    "verified": (theme.GOOD, "circle"),
    "counterexample": (theme.BAD, "x"),
    "timed out": (theme.SECOND, "square"),
    "too close": (theme.MUTED, "diamond"),
    "too wide": (theme.MUTED, "square"),
}


@captioned(
    "Each component as a detector",
    "A dot is a component alone, and its ring the reference on that class. Top right is best.",
)
def detection(run: StoredRun) -> go.Figure:
    """Each component's precision and recall, joined to the reference's on that class."""
    figure = go.Figure()
    shown = list(zip(detectors(run), theme.class_colours(len(run.classes)), strict=True))
    is_crowded = len(shown) > MOST_NUMBERED
    for one, colour in shown:
        name = label(one.name)
        figure.add_scatter(
            x=[one.reference.recall, one.own.recall],
            y=[one.reference.precision, one.own.precision],
            name=name,
            mode="markers" if is_crowded else "lines+markers",
            line={"color": theme.ACCENT if is_crowded else colour, "width": 1.5},
            marker={"symbol": ["circle-open", "circle"], "size": 11, "line": {"width": 2}},
            customdata=[f"{name}, the reference", f"{name}, its component"],
            hovertemplate="%{customdata}<br>recall %{x:.1%}, precision %{y:.1%}<extra></extra>",
        )
    figure.update_traces(marker_line_width=[2, 0])
    if is_crowded:
        figure.update_traces(
            marker={"color": [theme.MUTED, theme.ACCENT], "size": 7, "opacity": 0.7}
        )
    shares = {"xaxis_tickformat": ".0%", "yaxis_tickformat": ".0%"}
    styled(figure, x="Recall", y="Precision", height=380, showlegend=not is_crowded, **shares)
    return figure.update_layout(legend={"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"})


@captioned("Cost", "A bar is a component's cost. The dotted line is the reference's.")
def flops(run: StoredRun, chosen: list[int] | None = None) -> go.Figure:
    """A bar per component; with `chosen`, those stacked into one."""
    colours = theme.class_colours(len(run.classes))
    figure, names = go.Figure(), [label(name, NAME_LENGTH) for name in run.classes]
    shares = run.record.counts.shares("flops")
    if chosen is None:
        hover = "%{hovertext}: %{x:.0%}<extra></extra>"
        figure.add_bar(
            x=shares, orientation="h", marker_color=colours, hovertext=names, hovertemplate=hover
        )
    for at in chosen or ():
        figure.add_bar(
            x=[shares[at]],
            y=[0],
            name=names[at],
            marker_color=colours[at],
            orientation="h",
            hovertemplate=names[at] + ": %{x:.0%}<extra></extra>",
        )
    rows = names if chosen is None else ["Components"]
    place = -1 if chosen is None else 1
    reference = {"marker_color": theme.MUTED, "hovertemplate": "The reference<extra></extra>"}
    figure.add_bar(x=[1], y=[place], orientation="h", showlegend=False, **reference)
    figure.add_vline(1, line={"color": theme.MUTED, "dash": "dot"})
    named = range(0, len(rows), 1 + len(rows) // 25)
    ticks = {"tickvals": [*named, place], "ticktext": [*(rows[at] for at in named), "Reference"]}
    return styled(
        figure,
        x="FLOPs on one input, as a share of the reference's",
        y="Network",
        height=380 if chosen is None else 300,
        barmode="stack",
        showlegend=chosen is not None,
        legend_traceorder="normal",
        xaxis_tickformat=".0%",
        yaxis=ticks | {"autorange": "reversed", "zeroline": False},
    )


def confusion(combination: Combination, given: np.ndarray) -> go.Figure:
    counts = combination.confusion(given)
    names = [label(name, NAME_LENGTH) for name in combination.answers]
    figure = go.Figure(
        go.Heatmap(
            z=counts / np.maximum(1, counts.sum(1, keepdims=True)),
            text=counts,
            customdata=[[f"{true} answered as {said}" for said in names] for true in names],
            texttemplate="%{text:,}" if len(names) <= MOST_NUMBERED else None,
            hovertemplate="%{customdata}: %{text:,} (%{z:.1%})<extra></extra>",
            colorscale=theme.SEQUENTIAL,
            zmin=0,
            zmax=1.4,  # so that the counts stay legible on the fullest cell
            showscale=False,
            xgap=2,
            ygap=2,
        )
    )
    ticks = {"tickvals": list(range(len(names))), "ticktext": names}
    ticks |= {"showgrid": False, "zeroline": False}
    axes = {"xaxis": ticks, "yaxis": ticks | {"autorange": "reversed"}}
    return styled(figure, x="Answer", y="Label", height=max(300, 30 * len(names) + 120), **axes)


def compact_curve(curve: pd.DataFrame) -> go.Figure:
    """From `CompactRequest.curve`."""
    reference, made, figure = curve[:1], curve[1:], go.Figure()
    for rows, colour, symbol in (
        (made, theme.ACCENT, "circle"),
        (reference, theme.MUTED, "diamond"),
    ):
        up = rows["bound"] - rows["disagreement"]
        figure.add_scatter(
            x=rows["latency"],
            y=rows["disagreement"],
            error_y={
                "array": up,
                "arrayminus": 0 * up,
                "color": colour,
                "thickness": 1.5,
                "visible": rows is made,
            },
            text=rows["network"],
            textposition="middle right" if rows is reference else "bottom left",
            mode="lines+markers+text",
            line={"color": colour, "width": 1, "dash": "dot"},
            marker={"color": colour, "symbol": symbol, "size": 11},
            cliponaxis=False,
            hovertemplate="%{text}: %{x:.1f} ms, %{y:.1%}<extra></extra>",
        )
    return styled(
        figure,
        x=f"Measured milliseconds for {TIMED_BATCH} inputs",
        y="Disagreement near the boundary",
        showlegend=False,
        xaxis_range=[0, 1.2 * curve["latency"].max()],
        yaxis_tickformat=".0%",
    )


def repair_effects(repair: Repair) -> go.Figure:
    changes = [repair.record.component.held_out, repair.record.whole.held_out]
    figure = go.Figure()
    for measure, colour in (("fixed", theme.GOOD), ("regressed", theme.BAD)):
        figure.add_bar(
            x=list(WAYS.values()),
            y=[getattr(change, measure) for change in changes],
            name=measure.capitalize(),
            marker_color=colour,
            texttemplate="%{y:,} " + measure,
            textposition="outside",
            cliponaxis=False,
        )
    return styled(figure, x="What was fine-tuned", y="Held-out inputs", showlegend=False)


def proof_times(proofs: list[dict[str, Any]]) -> go.Figure:
    """A mark per proof. Each input has one height within its band, the same in all three."""
    rows = list(dict.fromkeys(proof["row"] for proof in proofs))
    figure, subjects = go.Figure(), list(SUBJECTS)
    for status, (colour, symbol) in OUTCOMES.items():
        if own := [proof for proof in proofs if proof["status"] == status]:
            figure.add_scatter(
                x=[proof["seconds"] for proof in own],
                y=[
                    subjects.index(proof["subject"])
                    + 0.5 * ((rows.index(proof["row"]) + 0.5) / len(rows) - 0.5)
                    for proof in own
                ],
                customdata=[[proof["row"], proof["binaries"]] for proof in own],
                name=status.capitalize(),
                mode="markers",
                marker={"color": colour, "symbol": symbol, "size": 10, "opacity": 0.85},
                hovertemplate="Row %{customdata[0]}: %{x:.3f} s, %{customdata[1]} binaries",
            )
    ticks = {"tickvals": list(range(len(subjects))), "ticktext": list(SUBJECTS.values())}
    return styled(
        figure,
        x="Seconds for one input (log scale)",
        y="What was verified",
        showlegend=True,
        xaxis={"type": "log", "dtick": 1, "exponentformat": "none"},
        yaxis=ticks | {"autorange": "reversed", "zeroline": False},
    )
