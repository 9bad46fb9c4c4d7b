"""Figures for /components."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.components.bundles import TIMED_BATCH
from saved_engine.components.detectors import detector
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
    is_crowded = len(run.classes) > MOST_NUMBERED
    for at, colour in enumerate(theme.class_colours(len(run.classes))):
        one, name = detector(run, at), label(run.classes[at])
        figure.add_scatter(
            x=[one["reference_recall"], one["recall"]],
            y=[one["reference_precision"], one["precision"]],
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
    """A bar per component; with `chosen`, for those alone and for their sum."""
    colours, shares = theme.class_colours(len(run.classes)), run.record.counts.shares("flops")
    shown = chosen or range(len(shares))
    bars = [(label(run.classes[at]), shares[at], colours[at]) for at in shown]
    together = [("Together", shares[chosen].sum(), theme.ACCENT)] if chosen else []
    names, lengths, fills = zip(("Reference", 1, theme.MUTED), *together, *bars, strict=True)
    figure = go.Figure(go.Bar(x=lengths, orientation="h", marker_color=fills, hovertext=names))
    figure.update_traces(hovertemplate="%{hovertext}: %{x:.0%}<extra></extra>")
    figure.add_vline(1, line={"color": theme.MUTED, "dash": "dot"})
    every = 1 + len(names) // 25
    ticks = {"tickvals": list(range(len(names)))[::every], "ticktext": names[::every]}
    return styled(
        figure,
        x="FLOPs on one input, as a share of the reference's",
        y="Network",
        height=300 if chosen else 380,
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
    """From `request.curve`."""
    rates, of_reference = curve["chosen_disagreement"], curve["reference_latency"]
    figure = go.Figure()
    figure.add_scatter(
        x=curve["latency"],
        y=rates,
        error_y=theme.whiskers(rates, rates, curve["chosen_bound"]),
        text=curve["flops_share"].map("{:.0%} of the FLOPs".format),
        textposition="bottom left",
        line={"color": theme.ACCENT, "width": 1, "dash": "dot"},
    )
    diamond = {"color": theme.MUTED, "symbol": "diamond"}
    figure.add_scatter(
        x=of_reference[:1], y=[0], text="reference", marker=diamond, textposition="middle right"
    )
    hover = "%{text}: %{x:.1f} ms, %{y:.1%}<extra></extra>"
    figure.update_traces(
        mode="lines+markers+text", marker_size=11, cliponaxis=False, hovertemplate=hover
    )
    return styled(
        figure,
        x=f"Measured milliseconds for {TIMED_BATCH} inputs",
        y="Disagreement near the boundary",
        showlegend=False,
        xaxis_range=[0, 1.2 * max(*curve["latency"], *of_reference)],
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
