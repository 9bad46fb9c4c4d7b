"""The diagnosis in figures: where the flips and the error are, and what the controls gave."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from saved_engine.diagnosis import flips, limit_figures
from saved_engine.diagnosis.blame import Blame, cut_by_layer
from saved_engine.diagnosis.controls import held_out_rates
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import limits
from saved_engine.diagnosis.survey import LayerMaps
from saved_engine.figures.theme import (
    ACCENT,
    BAD,
    MUTED,
    SECOND,
    SEQUENTIAL,
    captioned,
    class_colours,
    label,
    styled,
)
from saved_engine.runs.run import StoredRun

MOST_CLASSES = 16  # in a matrix; beyond that, those with the most flips
NAME = 18
NEAR = "Disagreement on the boundary set"


def gallery(diagnosis: Diagnosis) -> dict[str, go.Figure]:
    """The main figures by name, as far as they are measured."""
    run, figures = diagnosis.run, {}
    if limits(diagnosis).parts:
        figures["limits"] = limit_figures.way_to_a_pass(diagnosis)
    if diagnosis.searched:
        figures["region"] = limit_figures.passing_region(diagnosis)
    if diagnosis.blame:
        figures["layers"] = error_by_layer(run, diagnosis.blame)
    return figures | {
        "flips-by-pair": flip_matrix(run),
        "flips-by-margin": flips_by_margin(run),
        "controls": controls(run),
    }


@captioned(
    "The error by layer",
    "A bar well above its diamond is a layer whose cut units are missed the most.",
)
def error_by_layer(run: StoredRun, blame: Blame) -> go.Figure:
    (share, low, high) = blame.layer_shares().T
    names = [label(layer) for layer in run.layout.layers]
    error = {"array": high - share, "arrayminus": share - low, "color": MUTED}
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
    figure.update_traces(colorscale=SEQUENTIAL, showscale=False, hoverinfo="skip")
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
    axis = _class_axis(run, shown)
    figure.update_xaxes(axis, range=[-0.5, len(shown) - 0.5], tickangle=-45)
    figure.update_yaxes(axis, range=[len(shown) - 0.5, -0.5])
    return styled(figure, x="The components' class", y="The reference's class", height=420)


@captioned(
    "Flips by margin",
    "The judged inputs, in fifths. Tall bars on the right mean that the boundary has moved far.",
)
def flips_by_margin(run: StoredRun) -> go.Figure:
    bands = flips.margin_bands(run.judged)
    figure = go.Figure(
        go.Bar(
            y=[band.flips / band.samples for band in bands],
            hovertext=[f"{band.flips} of {band.samples}" for band in bands],
            marker_color=ACCENT,
            hovertemplate="%{y:.1%}: %{hovertext}<extra></extra>",
        )
    )
    figure.add_hline(run.contract.epsilon, **_limit("ε"), annotation_position="right")
    ticks = [f"{band.low:.2f}–{band.high:.2f}" for band in bands]
    figure.update_xaxes(tickvals=list(range(len(bands))), ticktext=ticks)
    figure.update_yaxes(tickformat=".0%", rangemode="tozero")
    styled(figure, x="The reference's margin", y="Disagreement", height=420)
    return figure.update_layout(margin_r=24)


def pair_by_layer(run: StoredRun, pair: tuple[int, int]) -> go.Figure:
    names = [label(layer) for layer in run.layout.layers]
    figure = go.Figure(go.Bar(x=names, y=flips.overlap_by_layer(run, pair), marker_color=ACCENT))
    figure.update_traces(hovertemplate="%{x}: %{y:.2f}<extra></extra>")
    figure.add_hline(run.contract.gamma, **_limit("γ"), annotation_position="right")
    figure.update_xaxes(type="category").update_yaxes(range=[0, 1.02])
    return styled(figure, x="Layer", y="Overlap of the pair", height=320).update_layout(margin_r=24)


@captioned(
    "Held-out controls",
    "Runs and controls, with their bounds. A pass needs the whole whisker left of ε.",
)
def controls(run: StoredRun) -> go.Figure:
    rates = held_out_rates(run)
    colours = {"run": ACCENT, "random": MUTED, "no_units": MUTED}
    figure = _bars(
        {rate.name: rate.disagreement for rate in rates.values()},
        [colours.get(name, SECOND) for name in rates],
        above=[rate.high - rate.disagreement for rate in rates.values()],
        below=[rate.disagreement - rate.low for rate in rates.values()],
    )
    figure.add_vline(run.contract.epsilon, **_limit("ε"), annotation_position="top")
    return figure.update_xaxes(title_text=NEAR)


def _bars(
    rates: dict[str, float], colours: list[str], *, above: list[float], below: list[float]
) -> go.Figure:
    bars = go.Bar(
        y=[f"{name}  <b>{rate:.1%}</b>" for name, rate in rates.items()],
        x=list(rates.values()),
        orientation="h",
        marker_color=colours,
        marker_opacity=0.6,
        error_x={"array": above, "arrayminus": below, "color": MUTED, "thickness": 1.5},
        hoverinfo="y",
    )
    figure = go.Figure(bars).update_xaxes(tickformat=".0%", rangemode="nonnegative")
    return styled(figure.update_yaxes(autorange="reversed"), y="Masks", height=320)


def _class_axis(run: StoredRun, shown: np.ndarray, every: int = 1) -> dict[str, object]:
    """By position, since two shortened names may be the same."""
    return {
        "tickvals": list(range(0, len(shown), every)),
        "ticktext": [label(run.classes[index], NAME) for index in shown[::every]],
        "showgrid": False,
        "zeroline": False,
    }


def _limit(name: str) -> dict[str, object]:
    return {"line": {"color": BAD, "dash": "dash", "width": 1.5}, "annotation_text": name}


def layer_map(run: StoredRun, maps: LayerMaps, layer: str) -> go.Figure:
    places = maps.places[run.layout.layers.index(layer)].astype(np.float32)
    titles = ["In the reference", "In its own class's component"]
    figure = make_subplots(1, 2, shared_yaxes=True, shared_xaxes="all", subplot_titles=titles)
    colours = class_colours(len(run.classes))
    for index in np.unique(maps.classes):
        for column, points in enumerate(places[:, maps.classes == index], 1):
            figure.add_scatter(
                x=points[:, 0],
                y=points[:, 1],
                mode="markers",
                marker={"color": colours[index], "size": 7, "opacity": 0.85},
                name=label(run.classes[index], 18),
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
