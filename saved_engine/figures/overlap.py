"""How much the components have in common."""

import math

import numpy as np
import plotly.graph_objects as go

from saved_engine.analysis import samples, units
from saved_engine.analysis.caveats import density
from saved_engine.figures.masks import MOST_PRINTED, MOST_TICKS, name_axis, rows_height
from saved_engine.figures.theme import (
    ACCENT,
    BAD,
    MUTED,
    SECOND,
    captioned,
    class_colours,
    label,
    styled,
)
from saved_engine.masks.overlap import chance_overlap
from saved_engine.runs.run import StoredRun

MOST_CLASSES = 100  # in the matrix; beyond that, those that overlap most
PALE_BLUE, PALE_ORANGE = "rgba(61, 127, 217, 0.1)", "rgba(224, 138, 30, 0.1)"
BLUE, ORANGE = (
    "rgba(61, 127, 217, 0.55)",
    "rgba(224, 138, 30, 0.6)",
)  # text reads on both, in any theme
STRETCHED = [[0, PALE_ORANGE], [1, ORANGE]]
ABOVE = {"orientation": "h", "y": 1, "yanchor": "bottom", "thickness": 10, "ypad": 4}
MOST_PAIRS = 2_000
MOST_PARTED = 40  # classes with a line between their cells


@captioned(
    "Each pair of classes", "The share of two classes' units that both keep. ! is over the limit."
)
def matrix(
    run: StoredRun,
    layer: str | None = None,
    *,
    clustered: bool = False,
    pair: tuple[int, int] | None = None,
    stretched: bool = False,
    weighted: np.ndarray | None = None,
) -> go.Figure:
    """Blue below chance, orange above it. Markers over the cells make them clickable.

    `stretched` spreads the colours over the values at hand. `weighted` stands in for the overlaps
    by cost; chance and γ do not apply to it.
    """
    overlaps = units.layer_overlaps(run)[layer] if layer else run.overlaps
    chance = chance_overlap(units.layer_densities(run)[layer] if layer else density(run))
    order, gamma = units.most_overlapping(run.overlaps, MOST_CLASSES, pair), run.contract.gamma
    count = len(order)
    if weighted is not None:
        overlaps, gamma, stretched = weighted, math.inf, True
    if clustered:
        order = order[units.similarity_tree(overlaps[np.ix_(order, order)])["leaves"]]
    shown = np.where(np.eye(count, dtype=bool), np.nan, overlaps[np.ix_(order, order)])
    ticks = {
        0: "0",
        1: "1",
        round(chance, 2): "chance",
        run.contract.gamma: "γ",
    }
    turn, gap = float(np.clip(chance, 0.01, 0.99)), int(count <= MOST_PARTED)
    heatmap = go.Heatmap(
        z=shown,
        zmin=0,
        zmax=1,
        colorscale=[[0, BLUE], [turn, PALE_BLUE], [turn, PALE_ORANGE], [1, ORANGE]],
        colorbar={"tickvals": list(ticks), "ticktext": list(ticks.values())} | ABOVE,
        xgap=gap,
        ygap=gap,
        hoverinfo="skip",
    )
    if stretched:
        heatmap.update(
            zmin=np.nanmin(shown),
            zmax=np.nanmax(shown),
            colorscale=STRETCHED,
            colorbar={"tickvals": None, "ticktext": None},
        )
    rows, columns = np.nonzero(np.isfinite(shown))
    names = [label(name, 24) for name in run.classes]
    over = shown[rows, columns] > gamma
    printed = [
        f"<b>{v:.2f}!</b>" if o else f"{v:.2f}"
        for v, o in zip(shown[rows, columns], over, strict=True)
    ]
    cells = (go.Scatter if count**2 <= MOST_PRINTED else go.Scattergl)(
        x=columns,
        y=rows,
        mode="markers+text" if count**2 <= MOST_PRINTED else "markers",
        text=printed,
        textfont={"size": 12 if count <= 10 else 10},
        marker={"symbol": "square", "size": max(4, 300 // count), "color": "rgba(0, 0, 0, 0)"},
        customdata=np.column_stack([order[rows], order[columns]]).tolist(),
        hovertext=[
            f"{names[order[r]]} and {names[order[c]]}" for r, c in zip(rows, columns, strict=True)
        ],
        hovertemplate="%{hovertext}: %{text}<extra></extra>",
    )
    every = count == len(run.classes)
    title = "Class" if every else f"The {count} of {len(run.classes):,} classes that overlap most"
    figure = styled(
        go.Figure([heatmap, cells]), x=title, y="Class", height=500 + 2 * min(count, 100)
    )
    if pair:
        y, x = (order.tolist().index(index) for index in pair)
        figure.add_shape(
            type="rect",
            x0=x - 0.5,
            x1=x + 0.5,
            y0=y - 0.5,
            y1=y + 0.5,
            line={"color": ACCENT, "width": 3},
        )
    ordered = [run.classes[index] for index in order]
    figure.update_xaxes(**name_axis(ordered, 14), range=[-0.5, count - 0.5])
    return figure.update_yaxes(**name_axis(ordered, 14), range=[count - 0.5, -0.5])


def tree(run: StoredRun, overlaps: np.ndarray) -> go.Figure:
    shown = units.most_overlapping(overlaps, MOST_TICKS, None)
    found = units.similarity_tree(overlaps[np.ix_(shown, shown)])
    gaps = np.full((len(shown) - 1, 1), np.nan)
    joins, places = (np.hstack([found[axis], gaps]).ravel() for axis in ("dcoord", "icoord"))
    alike = 1 - joins
    closest = np.max(alike[alike < 1], initial=0)
    leaf = closest + max(0.002, (closest - np.nanmin(alike)) / 5)  # where the branches end
    line = go.Scatter(
        x=alike.clip(max=leaf),
        y=(places - 5) / 10,
        mode="lines",
        line_color=ACCENT,
        hoverinfo="skip",
    )
    figure = go.Figure(line).update_xaxes(autorange="reversed")
    figure.update_yaxes(
        **name_axis([run.classes[at] for at in shown[found["leaves"]]]), autorange="reversed"
    )
    return styled(
        figure,
        x="Mean overlap where two branches join",
        y="Class",
        height=rows_height(max(10, len(shown))),
    )


def against_competition(run: StoredRun, overlaps: np.ndarray) -> go.Figure:
    """A click gives the pair."""
    counts = samples.pair_counts(run).nlargest(MOST_PAIRS, "inputs")
    pairs = counts[["first", "second"]].to_numpy()
    dots = go.Scatter(
        x=counts["inputs"],
        y=overlaps[tuple(pairs.T)],
        customdata=pairs.tolist(),
        hovertext=[" and ".join(label(run.classes[at], 24) for at in pair) for pair in pairs],
        mode="markers",
        marker={"color": ACCENT, "size": 10, "opacity": 0.75},
        hovertemplate="%{hovertext}: %{x} inputs, overlap %{y:.2f}<extra></extra>",
    )
    return styled(
        go.Figure(dots), x="Boundary inputs that the pair competes for", y="Overlap", height=390
    )


@captioned("Overlap by layer", "The limit applies to the whole network, so a layer may exceed it.")
def by_layer(run: StoredRun, pair: tuple[int, int] | None = None) -> go.Figure:
    pairs = np.triu_indices(len(run.classes), 1)
    overlaps = {"Whole network": run.overlaps} | units.layer_overlaps(run)
    values = np.array([layer[pairs] for layer in overlaps.values()])
    chance = [chance_overlap(kept) for kept in (density(run), *units.layer_densities(run).values())]
    middle, rows = np.median(values, axis=1), np.arange(len(values))
    extent = {
        "array": values.max(1) - middle,
        "arrayminus": middle - values.min(1),
        "thickness": 3,
        "width": 0,
    }
    figure = go.Figure()
    figure.add_scatter(
        x=middle,
        y=rows,
        error_x=extent,
        name="median and range",
        marker={"color": ACCENT, "size": 11},
    )
    figure.add_scatter(
        x=chance,
        y=rows,
        name="chance",
        marker={"color": MUTED, "size": 11, "symbol": "diamond-open", "line_width": 2},
    )
    if pair:
        chosen = [layer[pair] for layer in overlaps.values()]
        figure.add_scatter(
            x=chosen,
            y=rows,
            name="the chosen pair",
            marker={"color": SECOND, "size": 12, "symbol": "star"},
        )
    figure.update_traces(mode="markers", hovertemplate="%{x:.2f}")
    limit = {"color": BAD, "dash": "dash", "width": 1.5}
    figure.add_vline(
        run.contract.gamma,
        line=limit,
        annotation_text="limit γ",
        annotation_position="bottom right",
    )
    figure.update_xaxes(range=[-0.02, 1.02])
    figure.update_yaxes(**name_axis(list(overlaps)), range=[len(rows) - 0.3, -0.7])
    return styled(
        figure, x="Overlap of two classes", y="Layer", height=max(500, rows_height(len(rows)))
    )


def pair_units(run: StoredRun, pair: tuple[int, int]) -> go.Figure:
    counts = units.pair_units(run, pair)
    colours = class_colours(len(run.classes))
    figure = go.Figure()
    first, second = (f"only {label(run.classes[index], 16)}" for index in pair)
    parts = {
        "first": (first, colours[pair[0]]),
        "both": ("both", MUTED),
        "second": (second, colours[pair[1]]),
    }
    for column, (name, colour) in parts.items():
        figure.add_bar(
            x=counts[column],
            name=name,
            orientation="h",
            marker_color=colour,
            hovertemplate="%{x} units",
        )
    figure.update_yaxes(**name_axis(list(counts.index), 32), autorange="reversed")
    styled(figure, x="Units kept", y="Units", height=rows_height(len(counts), 32), barmode="stack")
    return figure.update_layout(legend={"traceorder": "normal"})
