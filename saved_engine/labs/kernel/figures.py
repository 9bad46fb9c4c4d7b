"""The kernel lab's figures of the theory."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures.theme import ACCENT, BAD, CLEAR, DIVERGING, MUTED, label, styled
from saved_engine.labs.kernel import maps, salience, theory
from saved_engine.labs.kernel.tasks import Floats, Task

GUIDE = {"color": MUTED, "dash": "dot", "width": 1.5}
RING = {"size": 15, "symbol": "circle-open", "color": "#c2379a", "line": {"width": 3}}


def sums_against_truth(task: Task, predictions: Floats) -> go.Figure:
    """`predictions` are [model, item]."""
    figure, ends = go.Figure(), [task.targets.min(), task.targets.max()]
    figure.add_scatter(x=ends, y=ends, mode="lines", line=GUIDE, name="perfect")
    for name, shown, colour in (("test", task.test, ACCENT), ("training", task.train, MUTED)):
        x, y = np.tile(task.targets[shown], len(predictions)), predictions[:, shown].ravel()
        marker = {"color": colour, "size": 8, "opacity": 0.7}
        figure.add_scatter(x=x, y=y, mode="markers", name=f"{name} items", marker=marker)
    return styled(figure, x="True sum", y="Predicted sum")


def slope_curves(single: float, n_anchors: int) -> go.Figure:
    """The slope formula against S(1;2), for several numbers of anchors."""
    singles, figure = np.linspace(0, 0.5, 51), go.Figure()
    for count in sorted({1, 2, 4, n_anchors}):
        slopes = [theory.predicted_slope(each, count) for each in singles]
        figure.add_scatter(x=singles, y=slopes, name=f"{count} anchor{'s' * (count > 1)}")
    slope = theory.predicted_slope(single, n_anchors)
    figure.add_scatter(x=[single], y=[slope], mode="markers", marker=RING, name="your setting")
    return styled(figure, x="Salience of single components, S(1;2)", y="Slope on test items")


def phase_map(margins: Floats, saliences: Floats) -> go.Figure:
    """The test margin over S(1;3) and S(2;3). A point carries its two saliences."""
    axis, figure = maps.PHASE_AXIS, go.Figure()
    figure.add_heatmap(x=axis, y=axis, z=margins.T, xgap=1, ygap=1, hoverinfo="skip")
    bar = {"title": "Margin", "thickness": 12}
    figure.update_traces(colorscale=DIVERGING, zmin=-0.6, zmax=0.6, colorbar=bar)
    for name, shown, mark in (
        ("correct", margins > 0, {"color": CLEAR}),
        ("wrong", margins < 0, {"symbol": "x-thin", "line": {"width": 1.5, "color": BAD}}),
        ("tie", margins == 0, {"symbol": "line-ew", "line": {"width": 2, "color": MUTED}}),
    ):
        points = axis[np.argwhere(shown)]
        figure.add_scatter(
            x=points[:, 0], y=points[:, 1], mode="markers", name=name, marker=mark | {"size": 7},
            showlegend=name != "correct", customdata=points.tolist(), text=margins[shown],
            hovertemplate="S(1;3) %{x:.3f}, S(2;3) %{y:.3f}<br>margin %{text:.3f}",
        )  # fmt: skip
    single, pair, _ = saliences
    figure.add_scatter(x=[single], y=[pair], mode="markers", marker=RING, name="your setting")
    bare = {"showgrid": False, "zeroline": False, "range": [-0.01, 0.34]}
    figure.update_layout(xaxis=bare, yaxis=bare)
    return styled(figure, x="Single components, S(1;3)", y="Pairs, S(2;3)", height=380)


def similarity_shares(places: Sequence[int | str], saliences: Floats, title: str) -> go.Figure:
    """The share held by all the conjunctions of each size, from saliences [place, size]."""
    figure, n_components = go.Figure(), saliences.shape[1]
    shares = saliences * salience.multiplicities(n_components)
    for size, values in enumerate(shares.T, start=1):
        name = salience.size_name(size, n_components)
        figure.add_bar(x=list(map(label, places)), y=values, name=name)
    figure.update_yaxes(tickformat=".0%")
    return styled(figure, x=title, y="Share of similarity", barmode="relative", hovermode="x")


def margin_by_depth(margins: Mapping[str, Floats], depth: int) -> go.Figure:
    figure = go.Figure([go.Scatter(y=values, name=task) for task, values in margins.items()])
    figure.add_vline(depth, line=GUIDE).update_yaxes(zerolinecolor=MUTED, zerolinewidth=2)
    return styled(figure, x="Depth", y="Test margin of the SVM", hovermode="x")
