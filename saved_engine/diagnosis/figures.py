"""The diagnosis in figures: what limits the run, what would pass, and where the error is."""

from dataclasses import astuple
from functools import partial

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from saved_engine.diagnosis import flips
from saved_engine.diagnosis.blame import Blame, cut_by_layer
from saved_engine.diagnosis.controls import held_out_rates
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import PARTS, limits
from saved_engine.diagnosis.results import LayerMaps
from saved_engine.figures import theme
from saved_engine.figures.theme import ACCENT, BAD, GOOD, MUTED, SECOND, captioned, label, styled
from saved_engine.runs.run import StoredRun

MOST_CLASSES = 16  # in a matrix; beyond that, those with the most flips
NAME_LETTERS = 18
_whiskers = partial(theme.whiskers, color=MUTED, width=4)
FIRST_HEIGHT = 250  # of the two charts on the first screen


def gallery(diagnosis: Diagnosis) -> dict[str, go.Figure]:
    """The main figures by name, as far as they are measured."""
    run, figures = diagnosis.run, {}
    if limits(diagnosis).parts:
        figures["limits"] = way_to_a_pass(diagnosis)
    if diagnosis.searched:
        figures["region"] = passing_region(diagnosis)
    if diagnosis.blame:
        figures["layers"] = error_by_layer(run, diagnosis.blame)
    return figures | {"flips-by-pair": flip_matrix(run), "controls": controls(run)}


@captioned("The way to a pass", "Each bar relaxes one more thing. Whiskers are 95% intervals.")
def way_to_a_pass(diagnosis: Diagnosis) -> go.Figure:
    """A waterfall from the run's bound down to zero."""
    why, contract = limits(diagnosis), diagnosis.run.contract
    values, lows, highs = np.array(list(map(astuple, why.parts.values()))).T
    starts = diagnosis.run.verdict().bound - np.concatenate([[0], values.cumsum()[:-1]])
    bars = go.Bar(
        y=[f"{PARTS[name]}  <b>{100 * part.value:.1f}</b>" for name, part in why.parts.items()],
        x=-values,
        base=starts,
        orientation="h",
        marker_color=[SECOND if name == why.limited_by else MUTED for name in why.parts],
        error_x=_whiskers(-values, -highs, -lows),
        hovertext=list(map(str, why.parts.values())),
        hoverinfo="text",
    )
    figure = go.Figure(bars).update_xaxes(tickformat=".0%").update_yaxes(autorange="reversed")
    note = {"annotation_text": "passes", "annotation_position": "top left"}
    figure.add_vrect(0, contract.epsilon, fillcolor=theme.PASSING, **theme.BEHIND, **note)
    return styled(
        figure, x="Bound on the disagreement", y="Points won back", height=FIRST_HEIGHT, bargap=0.35
    )


@captioned(
    "Where it passes", "A mark is one set of masks. Contracts in the green are met at this ε."
)
def passing_region(diagnosis: Diagnosis) -> go.Figure:
    """Masks that pass meet every looser contract too: all that lies above and to their right."""
    run, contract, figure = diagnosis.run, diagnosis.run.contract, go.Figure()
    allowed = diagnosis.allowed
    verdicts = [one.verdict() for one in (run, diagnosis.smallest_size) if one]
    confirmed = [(v.size, v.overlap, v.disagreement) for v in verdicts if v.status == "pass"]
    tried = [(t.size, t.overlap, diagnosis.forecast(t)) for t in diagnosis.trials]
    likely = [point for point in tried[1:] if point[2] <= allowed]
    if corners := sorted(point[:2] for point in (*confirmed, *likely)):
        sizes, overlaps = np.array(corners).T
        lowest = np.minimum.accumulate(overlaps)
        outline = {"x": [sizes[0], *sizes, 1, 1], "y": [1, *lowest, lowest[-1], 1]}
        region = figure.add_scatter(**outline, mode="lines", showlegend=False, hoverinfo="skip")
        line = {"shape": "hv", "color": GOOD, "width": 1}
        region.update_traces(fill="toself", fillcolor=theme.PASSING, line=line)
    failing = [point for point in tried if point[2] > allowed and point not in confirmed]
    groups = {
        "passes": (confirmed, {"color": GOOD, "symbol": "star", "size": 14}),
        "should pass": (likely, {"color": GOOD, "symbol": "circle", "size": 8}),
        "would not": (failing, {"color": BAD, "symbol": "x", "size": 8}),
    }
    mark = partial(figure.add_scatter, mode="markers")
    hover = "size %{x:.0%}, overlap %{y:.2f}: %{customdata:.1%}<extra></extra>"
    for name, (points, marker) in groups.items():
        x, y, rates = np.reshape(points, (-1, 3)).T
        mark(x=x, y=y, customdata=rates, name=name, marker=marker, hovertemplate=hover)
    ring = {"color": ACCENT, "symbol": "square-open", "size": 18, "line": {"width": 2}}
    asked = {"x": [1 - contract.eta], "y": [contract.gamma]}
    mark(**asked, name="this contract", marker=ring, hoverinfo="name")
    figure.update_xaxes(tickformat=".0%", range=[0, 1.03]).update_yaxes(range=[0, 1.06])
    return styled(figure, x="Size allowed", y="Overlap allowed", height=FIRST_HEIGHT)


@captioned(
    "The error by layer",
    "A bar well above its diamond is a layer whose cut units are missed the most.",
)
def error_by_layer(run: StoredRun, blame: Blame) -> go.Figure:
    share, low, high = blame.layer_shares().T
    names, error = [label(layer) for layer in run.layout.layers], _whiskers(share, low, high)
    figure = go.Figure(
        go.Bar(x=names, y=share, error_y=error, name="of the error", marker_color=ACCENT)
    )
    ring = {"symbol": "diamond", "size": 11, "color": SECOND}
    figure.add_scatter(
        x=names, y=cut_by_layer(run), mode="markers", name="of what was cut", marker=ring
    )
    figure.update_traces(hovertemplate="%{x}: %{y:.0%}").update_xaxes(type="category")
    return styled(figure.update_yaxes(tickformat=".0%"), x="Layer", y="Share", height=360)


@captioned("Flips by pair of classes", "How many inputs go from the row's class to the column's.")
def flip_matrix(run: StoredRun) -> go.Figure:
    """A clicked cell gives its two classes."""
    counts = flips.flip_counts(run.judged)
    shown = np.argsort(-(counts.sum(0) + counts.sum(1)), kind="stable")[:MOST_CLASSES]
    counts = counts[np.ix_(shown, shown)]
    darkest = 1.4 * max(1, counts.max())  # short of full colour, so that the numbers stay legible
    figure = go.Figure(go.Heatmap(z=counts, zmin=0, zmax=darkest, xgap=2, ygap=2))
    figure.update_traces(colorscale=theme.SEQUENTIAL, showscale=False, hoverinfo="skip")
    y, x = np.nonzero(counts)
    names = [label(run.classes[index]) for index in shown]
    # A heatmap reports no clicks, so markers lie over it.
    figure.add_scatter(
        x=x,
        y=y,
        mode="markers+text",
        text=counts[y, x].tolist(),
        marker={"size": 24, "opacity": 0},
        unselected={"marker": {"opacity": 0}},
        customdata=np.stack([shown[y], shown[x]], 1).tolist(),
        hovertext=[f"{names[i]} → {names[j]}: {counts[i, j]}" for i, j in zip(y, x, strict=True)],
        hoverinfo="text",
    )
    short = [label(run.classes[index], NAME_LETTERS) for index in shown]
    axis = theme.name_axis(short) | {"ticktext": short}
    figure.update_xaxes(axis, range=[-0.5, len(shown) - 0.5], tickangle=-45)
    figure.update_yaxes(axis, range=[len(shown) - 0.5, -0.5])
    return styled(figure, x="The components' class", y="The reference's class", height=420)


@captioned(
    "Held-out controls",
    "Runs and controls, with their bounds. A pass needs the whole whisker left of ε.",
)
def controls(run: StoredRun) -> go.Figure:
    rates = held_out_rates(run)
    colours = {"run": ACCENT, "random": MUTED, "no_units": MUTED}
    names, values, lows, highs = map(np.array, zip(*map(astuple, rates.values()), strict=True))
    bars = go.Bar(
        y=[f"{name}  <b>{value:.1%}</b>" for name, value in zip(names, values, strict=True)],
        x=values,
        orientation="h",
        marker={"color": [colours.get(name, SECOND) for name in rates], "opacity": 0.6},
        error_x=_whiskers(values, lows, highs),
        hoverinfo="y",
    )
    figure = go.Figure(bars).update_xaxes(tickformat=".0%", rangemode="nonnegative")
    limit = {"line": {"color": BAD, "dash": "dash", "width": 1.5}, "annotation_text": "ε"}
    figure.add_vline(run.contract.epsilon, annotation_position="top", **limit)
    figure.update_yaxes(autorange="reversed")
    return styled(figure, x="Disagreement on the boundary set", y="Masks", height=320)


def layer_map(run: StoredRun, maps: LayerMaps, layer: str) -> go.Figure:
    places = maps.places[run.layout.layers.index(layer)].astype(np.float32)
    titles = ["In the reference", "In its own class's component"]
    figure = make_subplots(1, 2, shared_yaxes=True, shared_xaxes="all", subplot_titles=titles)
    colours = theme.class_colours(len(run.classes))
    for index in np.unique(maps.classes):
        for column, points in enumerate(places[:, maps.classes == index], 1):
            figure.add_scatter(
                x=points[:, 0],
                y=points[:, 1],
                mode="markers",
                marker={"color": colours[index], "size": 7, "opacity": 0.85},
                name=label(run.classes[index], NAME_LETTERS),
                legendgroup=str(index),
                showlegend=column == 1 and len(run.classes) <= MOST_CLASSES,
                hoverinfo="name",
                row=1,
                col=column,
            )
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False, "showline": True}
    figure.update_xaxes(bare).update_yaxes(bare).update_yaxes(title_text="UMAP 2", col=1)
    styled(figure, x="UMAP 1", height=460)
    return figure.update_layout(legend={"yanchor": "top", "y": -0.14})
