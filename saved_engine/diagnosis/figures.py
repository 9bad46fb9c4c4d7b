"""The diagnosis in figures: where the flips are, and what the trials and controls gave."""

import numpy as np
import plotly.graph_objects as go

from saved_engine.diagnosis import flips
from saved_engine.diagnosis import layer_figures as layers
from saved_engine.diagnosis.controls import held_out_rates
from saved_engine.diagnosis.stored import Diagnosis, text_example
from saved_engine.figures.theme import (
    ACCENT,
    BAD,
    GOOD,
    MUTED,
    SECOND,
    SEQUENTIAL,
    label,
    styled,
)
from saved_engine.runs.stored_run import StoredRun

MOST_CLASSES = 16  # in a matrix; beyond that, those with the most flips
NAME = 18
NEAR = "Disagreement on the boundary set"


def gallery(run: StoredRun, diagnosis: Diagnosis | None) -> dict[str, go.Figure]:
    """The main figures by name. Without measurements, those that follow from the run alone."""
    figures = {
        "flips-by-pair": flip_matrix(run),
        "flips-by-margin": flips_by_margin(run),
        "controls": controls(run),
    }
    if diagnosis is None:
        return figures
    return figures | {
        "trials": trials(diagnosis),
        "restored-layers": layers.restorations(run, diagnosis),
        "entanglement": layers.entanglement(diagnosis, text_example(run)),
        "drift": layers.drift(run, diagnosis),
    }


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


def co_activation(run: StoredRun, diagnosis: Diagnosis, layer: str) -> go.Figure:
    pairs = diagnosis.entanglement.pairs[run.layout.layers.index(layer)]
    others = np.where(np.eye(len(pairs), dtype=bool), np.nan, pairs)
    names = [label(name) for name in run.classes]
    figure = go.Figure(go.Heatmap(z=others, colorscale=SEQUENTIAL))
    figure.update_traces(
        text=[[f"{one}, {other}" for other in names] for one in names],
        hovertemplate="%{text}: %{z:.2f}<extra></extra>",
        hoverongaps=False,
        colorbar={"title": "Co-activation", "thickness": 12},
    )
    axis = _class_axis(run, np.arange(len(names)), every=1 + len(names) // 25)
    figure.update_xaxes(axis).update_yaxes(axis, autorange="reversed")
    return styled(figure, x="Class", y="Class", height=420)


def unit_profile(run: StoredRun, diagnosis: Diagnosis, unit: int) -> go.Figure:
    activity = diagnosis.activity[:, unit]
    shown = np.argsort(-activity, kind="stable")[:MOST_CLASSES]
    kept, figure = run.masks[shown, unit] > 0, go.Figure()
    for name, colour, which in (("Keeps it", ACCENT, kept), ("Cuts it", MUTED, ~kept)):
        at = np.flatnonzero(which)
        figure.add_bar(x=at, y=activity[shown[at]], name=name, marker_color=colour, width=0.8)
    figure.update_traces(hovertemplate="%{y:.2f}").update_xaxes(_class_axis(run, shown))
    return styled(
        figure, x="Class", y="Mean activity", height=280, barmode="overlay", showlegend=True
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


def trials(diagnosis: Diagnosis) -> go.Figure:
    shown = diagnosis.of_kind("run", "longer", "seed", "common")
    colours = {"run": ACCENT, "longer": GOOD, "seed": SECOND, "common": MUTED}
    errors = [diagnosis.gain(trial).error for trial in shown]
    rates = {trial.name: trial.disagreement for trial in shown}
    figure = _bars(rates, [colours[trial.kind] for trial in shown], above=errors, below=errors)
    return figure.update_xaxes(title_text="Disagreement on low-margin fit inputs")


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
