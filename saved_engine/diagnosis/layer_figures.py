"""The diagnosis in figures, along the depth of the network."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from saved_engine.diagnosis.entanglement import MEASURES
from saved_engine.diagnosis.stored import Diagnosis, LayerMaps
from saved_engine.figures.theme import ACCENT, BAD, GOOD, MUTED, class_colours, label, styled
from saved_engine.runs.stored_run import StoredRun

MOST_TICKS = 12
MOST_IN_LEGEND = 16


def restorations(run: StoredRun, diagnosis: Diagnosis) -> go.Figure:
    """What restoring each layer wins back, beside what it costs."""
    trials = diagnosis.of_kind("layer")
    gains = [diagnosis.gain(trial) for trial in trials]
    figure = make_subplots(1, 3, shared_yaxes=True, column_widths=[2, 1, 1])
    rows = {"y": [label(trial.name) for trial in trials], "orientation": "h"}
    figure.add_bar(
        **rows,
        x=[100 * gain.value for gain in gains],
        error_x={"array": [100 * gain.error for gain in gains], "color": MUTED},
        marker_color=[GOOD if gain.clear else MUTED for gain in gains],
        marker_opacity=0.6,
        hovertemplate="%{y}: %{x:.1f} points<extra></extra>",
    )
    figure.update_xaxes(title_text="Disagreement won back, in points", zeroline=True, col=1)
    limits = {"size": 1 - run.contract.eta, "overlap": run.contract.gamma}
    for column, (name, limit) in enumerate(limits.items(), 2):
        values = [getattr(trial, name) for trial in trials]
        look = {"marker_color": ACCENT, "texttemplate": "%{x:.2f}", "textposition": "outside"}
        figure.add_bar(**rows, **look, x=values, hoverinfo="skip", row=1, col=column)
        figure.add_vline(limit, line={"color": BAD, "dash": "dash", "width": 1.5}, col=column)
        figure.update_xaxes(title_text=f"Resulting {name}", range=[0, 1.2], col=column)
    figure.update_yaxes(autorange="reversed", type="category")
    figure.update_yaxes(title_text="Layer restored", col=1)
    return styled(figure, height=max(280, 120 + 30 * len(trials)), showlegend=False)


def entanglement(diagnosis: Diagnosis, beside: Diagnosis | None) -> go.Figure:
    """The other model's layers are stretched over the same depth."""
    figure = make_subplots(1, len(MEASURES), horizontal_spacing=0.08)
    depth = len(diagnosis.layout.layers) - 1
    models = {"This model": (diagnosis, ACCENT), "The text example, which passes": (beside, GOOD)}
    for column, (measure, title) in enumerate(MEASURES.items(), 1):
        for name, (model, colour) in models.items():
            if model is not None:
                figure.add_scatter(
                    x=np.linspace(0, depth, len(model.layout.layers)),
                    y=getattr(model.entanglement, measure),
                    text=[label(layer) for layer in model.layout.layers],
                    hovertemplate="%{text}: %{y:.2f}<extra></extra>",
                    line={"color": colour, "dash": "solid" if model is diagnosis else "dot"},
                    mode="lines+markers",
                    name=name,
                    legendgroup=name,
                    showlegend=column == 1,
                    row=1,
                    col=column,
                )
        figure.update_yaxes(title_text=title, range=[0, 1.02], col=column)
    return styled(figure.update_xaxes(_depth_axis(diagnosis)), x="Layer", height=420)


def drift(run: StoredRun, diagnosis: Diagnosis) -> go.Figure:
    figure, colours = go.Figure(), class_colours(len(run.classes))
    for name, colour, values in zip(run.classes, colours, diagnosis.similarity.T, strict=True):
        figure.add_scatter(y=values, name=label(name, 18), line={"color": colour, "width": 1.2})
    figure.update_traces(opacity=0.7, showlegend=len(run.classes) <= MOST_IN_LEGEND)
    mean = {"color": MUTED, "width": 4}
    figure.add_scatter(y=diagnosis.similarity.mean(1), name="Mean", line=mean, marker_size=9)
    figure.update_traces(mode="lines+markers", hovertemplate="%{y:.2f}")
    figure.update_xaxes(_depth_axis(diagnosis))
    return styled(figure, x="After layer", y="Similarity to the reference (CKA)", height=400)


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
                showlegend=column == 1 and len(run.classes) <= MOST_IN_LEGEND,
                hoverinfo="name",
                row=1,
                col=column,
            )
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False, "showline": True}
    figure.update_xaxes(bare).update_yaxes(bare).update_yaxes(title_text="UMAP 2", col=1)
    styled(figure, x="UMAP 1", height=460)
    return figure.update_layout(legend={"yanchor": "top", "y": -0.14})


def _depth_axis(diagnosis: Diagnosis) -> dict[str, object]:
    layers = diagnosis.layout.layers
    shown = range(0, len(layers), 1 + (len(layers) - 1) // MOST_TICKS)
    return {"tickvals": list(shown), "ticktext": [label(layers[at], 22) for at in shown]}
