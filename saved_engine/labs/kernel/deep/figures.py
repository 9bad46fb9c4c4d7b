"""The kernel lab's figures of trained networks. Whiskers are one standard deviation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures.theme import ACCENT, MUTED, SECOND, styled
from saved_engine.labs.kernel.deep.experiment import NETWORKS
from saved_engine.labs.kernel.deep.results import ExperimentResult
from saved_engine.labs.kernel.figures import GUIDE
from saved_engine.labs.kernel.tasks import Floats

# Sweep → its axis title, and an experiment's place on that axis.
AXES = {
    "distance": ("Distance between the images (pixels)", "{distance}"),
    "size": ("Anchors", "{anchors}"),
    "placement": ("Anchors", "{anchors}"),
    "networks": ("Network and anchors", "{network}<br>{anchors}"),
    "context": ("Network and task", "{network}<br>{task}"),
    "context-distance": ("Distance between the images (pixels)", "{distance}"),
}


def sweep(name: str, results: Sequence[ExperimentResult]) -> go.Figure:
    """Slope or accuracy on training items and on test items, beside the theory's slope."""
    figure, addition = go.Figure(), results[0].is_addition
    _spread(figure, [each.headline("familiar") for each in results], "training items", MUTED, -0.14)
    _spread(figure, [each.headline("novel") for each in results], "test items", ACCENT, 0)
    if addition:
        _spread(figure, [each.predicted_slope() for each in results], "theory", SECOND, 0.14)
        figure.update_yaxes(range=[0, 1.08])
    else:
        figure.add_hline(0.5, line=GUIDE, annotation_text="chance", annotation_position="top left")
        figure.update_yaxes(range=[-0.06, 1.08], tickformat=".0%")
    return _placed(figure, name, results, "Slope" if addition else "Accuracy")


def salience_sweep(name: str, results: Sequence[ExperimentResult]) -> go.Figure:
    figure = go.Figure()
    _spread(figure, [each.saliences()[:, 0] for each in results], "before training", ACCENT, 0)
    figure.add_hline(0.5, line=GUIDE, annotation_text="additive", annotation_position="top left")
    return _placed(figure, name, results, "Salience of one component, S(1;2)")


def outputs_against_truth(result: ExperimentResult) -> go.Figure:
    """Each item's mean output over new images, for every repeat."""
    task, figure = result.experiment.build_task(), go.Figure()
    outputs = np.array([trial.outputs for trial in result.trials])
    if not result.is_addition:
        for name, shown, colour in (("training", task.train, MUTED), ("test", task.test, ACCENT)):
            margins = (outputs * task.targets)[:, shown].ravel()
            figure.add_box(
                x=margins, name=name, marker_color=colour, boxpoints="all", pointpos=0, jitter=0.7
            )
        figure.add_vline(0, line=GUIDE)
        return styled(figure, x="Label × mean output", y="Items", showlegend=False)
    ends = [task.targets.min(), task.targets.max()]
    figure.add_scatter(x=ends, y=ends, mode="lines", line=GUIDE, name="perfect")
    for name, shown, colour in (("test", task.test, ACCENT), ("training", task.train, MUTED)):
        figure.add_scatter(
            x=np.tile(task.targets[shown], len(outputs)),
            y=outputs[:, shown].ravel(),
            mode="markers",
            name=f"{name} items",
            marker={"color": colour, "size": 6, "opacity": 0.6},
        )
    return styled(figure, x="True sum", y="Mean output on new images")


def input_strip(pixels: np.ndarray) -> np.ndarray:
    """Inputs [input, component, height, width] in a row, a colour per component, as RGB bytes."""
    inks = np.array([[60, 150, 255], [255, 140, 20], [20, 200, 120]])[: pixels.shape[1]]
    framed = np.pad(pixels / pixels.max(), [(0, 0), (0, 0), (1, 1), (3, 3)])
    strip = np.hstack(list(np.einsum("nchw,ck->nhwk", framed, inks))).clip(0, 255)
    return strip.astype(np.uint8).repeat(4, axis=0).repeat(4, axis=1)


def loss_curve(history: Sequence[Mapping[str, Any]]) -> go.Figure:
    """A running job's training loss, a line per network."""
    rows, figure = [row for row in history if "loss" in row], go.Figure()
    for stage in dict.fromkeys(row["stage"] for row in rows):
        own = [row for row in rows if row["stage"] == stage]
        figure.add_scatter(
            x=[row["done"] for row in own], y=[row["loss"] for row in own], name=stage
        )
    figure.update_yaxes(type="log", dtick=1)
    return styled(figure, x="Step", y="Loss", height=220, showlegend=False)


def _spread(
    figure: go.Figure, values: Sequence[Floats], name: str, colour: str, shift: float
) -> None:
    """A mean with whiskers for each experiment, over a faint dot per repeat."""
    places = np.arange(len(values)) + shift
    figure.add_scatter(
        x=np.repeat(places, [len(each) for each in values]),
        y=np.concatenate(values),
        mode="markers",
        marker={"color": colour, "size": 6, "opacity": 0.35},
        legendgroup=name,
        showlegend=False,
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=places,
        y=[each.mean() for each in values],
        error_y={"array": [each.std(ddof=1) for each in values], "thickness": 1.5},
        mode="markers",
        marker={"color": colour, "size": 11, "symbol": "diamond"},
        name=name,
        legendgroup=name,
        hovertemplate="%{y:.3f}",
    )


def _placed(
    figure: go.Figure, name: str, results: Sequence[ExperimentResult], measure: str
) -> go.Figure:
    title, pattern = AXES[name]
    ticks = [
        pattern.format(
            distance=each.distance,
            anchors=each.anchor_set,
            network=NETWORKS[each.network].title,
            task=each.task,
        )
        for each in (result.experiment for result in results)
    ]
    places = list(range(len(ticks)))
    figure.update_xaxes(
        tickvals=places, ticktext=ticks, range=[-0.5, len(ticks) - 0.5], zeroline=False, tickangle=0
    )
    return styled(figure, x=title, y=measure)
