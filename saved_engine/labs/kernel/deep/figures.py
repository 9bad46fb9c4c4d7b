"""The kernel lab's figures of trained networks."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from saved_engine.figures.theme import ACCENT, CLEAR, MUTED, SECOND, styled
from saved_engine.labs.kernel.deep import images
from saved_engine.labs.kernel.deep.experiment import NETWORKS, Experiment
from saved_engine.labs.kernel.deep.results import ExperimentResult
from saved_engine.labs.kernel.figures import GUIDE, sums_against_truth

SERIES = {
    "familiar": ("training items", MUTED),
    "novel": ("test items", ACCENT),
    "predicted": ("theory", SECOND),
}
CHANNEL_COLOURS = np.array([[60, 150, 255], [255, 140, 20], [20, 200, 120]])
# For a box plot that shows only its points.
DOTS = {"boxpoints": "all", "pointpos": 0, "fillcolor": CLEAR, "line_color": CLEAR}


def sweep(results: Sequence[ExperimentResult]) -> go.Figure:
    """Each network's slope or accuracy, against the settings that differ between experiments."""
    experiments = [result.experiment for result in results]
    rows = [(NETWORKS[e.network].title, e.task, e.anchor_set, str(e.distance)) for e in experiments]
    settings = pd.DataFrame(rows, columns=["Network", "Task", "Anchors", "Distance in pixels"])
    varied = settings.loc[:, settings.nunique() > 1]
    ticks = np.repeat(varied.agg("<br>".join, axis=1), [len(each.trials) for each in results])
    figure, measure = go.Figure(), "slope" if experiments[0].is_addition else "accuracy"
    for prefix, (name, colour) in SERIES.items():
        if (key := f"{prefix}_{measure}") in results[0].measures:
            values = np.concatenate([each.measures[key] for each in results])
            figure.add_box(x=ticks, y=values, name=name, marker_color=colour, **DOTS)
    if measure == "accuracy":
        figure.add_hline(0.5, line=GUIDE, annotation_text="chance", annotation_position="top left")
    figure.update_xaxes(type="category", tickangle=0).update_yaxes(range=[0, 1.08])
    return styled(figure, x=" and ".join(varied).capitalize(), y=measure.title(), boxmode="group")


def outputs(result: ExperimentResult) -> go.Figure:
    """Each item's mean output over new images, for every repeat."""
    task, figure = result.experiment.build_task(), go.Figure()
    means = np.array([trial.outputs for trial in result.trials])
    if not task.binary:
        return sums_against_truth(task, means)
    for name, shown, colour in (("training", task.train, MUTED), ("test", task.test, ACCENT)):
        margins = (means * task.targets)[:, shown].ravel()
        figure.add_box(x=margins, name=name, marker_color=colour, jitter=0.7, **DOTS)
    figure.add_vline(0, line=GUIDE)
    return styled(figure, x="Margin: label × mean output", y="Items", showlegend=False)


@cache
def sample_inputs(task: str, distance: int) -> np.ndarray:
    """An RGB picture of six inputs in a row, with a colour per component."""
    items, rng = Experiment(task=task).build_task().items, np.random.default_rng(0)
    pool = images.small_images(first=200)
    chosen = rng.permutation(len(items))[:6]
    pixels = images.compose(pool, images.assign_classes(items, rng), chosen, distance, rng).pixels
    framed = np.pad(pixels / pixels.max(), [(0, 0), (0, 0), (1, 1), (3, 3)])
    coloured = np.einsum("nchw,ck->nhwk", framed, CHANNEL_COLOURS[: items.shape[1]])
    return np.hstack(list(coloured)).clip(0, 255).astype(np.uint8).repeat(4, 0).repeat(4, 1)
