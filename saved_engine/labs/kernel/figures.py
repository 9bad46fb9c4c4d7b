"""The kernel lab's figures of the theory."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures.theme import ACCENT, BAND, DIVERGING, MUTED, SECOND, label, styled
from saved_engine.labs.kernel import maps, salience, theory
from saved_engine.labs.kernel.readouts import Fit
from saved_engine.labs.kernel.salience import Geometry
from saved_engine.labs.kernel.tasks import Floats

HEIGHT = 380
GUIDE = {"color": MUTED, "dash": "dot", "width": 1.5}
HERE = {"size": 15, "symbol": "circle-open", "color": SECOND, "line": {"width": 3}}


def size_name(size: int, n_components: int) -> str:
    """What conjunctions of this size are called."""
    words = {1: "single components", 2: "pairs", 3: "triples", 4: "quadruples"}
    return "the whole item" if size == n_components else words[size]


def sums_against_truth(fit: Fit, slope: float) -> go.Figure:
    """Predicted against true sums, with the line of the predicted `slope`."""
    task, figure = fit.task, go.Figure()
    ends = np.array([task.targets.min(), task.targets.max()])
    fitted = theory.unseen_line(fit)
    figure.add_scatter(x=ends, y=ends, mode="lines", line=GUIDE, name="perfect", hoverinfo="skip")
    figure.add_scatter(
        x=ends,
        y=slope * ends + (fitted.offset if fitted else 0),
        mode="lines",
        line={"color": SECOND},
        name=f"formula, slope {slope:.2f}",
        hoverinfo="skip",
    )
    for name, shown, colour in (("training", task.train, MUTED), ("test", task.test, ACCENT)):
        figure.add_scatter(
            x=task.targets[shown],
            y=fit.predictions[shown],
            mode="markers",
            name=name,
            marker={"color": colour, "size": 9},
            customdata=np.flatnonzero(shown).tolist(),
            hovertemplate="true %{x}, predicted %{y:.3f}<extra></extra>",
        )
    return styled(figure, x="True sum", y="Predicted sum", height=HEIGHT)


def leak_curves(single: float, n_anchors: int) -> go.Figure:
    """The slope formula against S(1;2), for several numbers of anchors."""
    singles, figure = np.linspace(0, 0.5, 51), go.Figure()
    for count in sorted({1, 2, 4, n_anchors}):
        figure.add_scatter(
            x=singles,
            y=[theory.leak_slope(each, count) for each in singles],
            name=f"{count} anchor{'s' * (count > 1)}",
            line={"width": 3.5 if count == n_anchors else 1.5},
        )
    here = theory.leak_slope(single, n_anchors)
    figure.add_scatter(x=[single], y=[here], mode="markers", marker=HERE, name="now")
    return styled(
        figure, x="Salience of one component, S(1;2)", y="Slope on test items", height=HEIGHT
    )


def phase_map(margins: Floats, saliences: Floats) -> go.Figure:
    """The test margin over S(1;3) and S(2;3). A point carries its two saliences."""
    axis = maps.PHASE_AXIS
    figure = go.Figure(
        go.Heatmap(
            x=axis, y=axis, z=margins.T, colorscale=DIVERGING, zmin=-0.6, zmax=0.6,
            xgap=1, ygap=1, hoverinfo="skip", colorbar={"title": "Margin", "thickness": 12},
        )
    )  # fmt: skip
    for name, shown, mark in (
        ("right", margins > 0, {"color": "rgba(0, 0, 0, 0)"}),
        ("wrong", margins < 0, {"symbol": "x-thin", "line": {"width": 1.5, "color": "#b3541e"}}),
        ("tie", margins == 0, {"symbol": "line-ew", "line": {"width": 2, "color": MUTED}}),
    ):
        points = axis[np.argwhere(shown)]
        figure.add_scatter(
            x=points[:, 0], y=points[:, 1], mode="markers", name=name, marker=mark | {"size": 7},
            showlegend=name != "right", customdata=points.tolist(), text=margins[shown],
            hovertemplate="S(1;3) %{x:.3f}, S(2;3) %{y:.3f}<br>margin %{text:.3f}",
        )  # fmt: skip
    here = HERE | {"color": "#c2379a"}
    figure.add_scatter(x=saliences[:1], y=saliences[1:2], mode="markers", marker=here, name="now")
    figure.update_xaxes(showgrid=False, zeroline=False, range=[-0.01, 0.34])
    figure.update_yaxes(showgrid=False, zeroline=False, range=[-0.01, 0.34])
    return styled(figure, x="One component, S(1;3)", y="A pair, S(2;3)", height=HEIGHT)


def ranks(objects: int, single: float) -> go.Figure:
    """The rank that ordering learns for each object, beside the additive one."""
    figure = go.Figure()
    figure.add_scatter(
        y=theory.ordering_ranks(objects, 0.5), line=GUIDE, mode="lines", name="additive"
    )
    figure.add_scatter(y=theory.ordering_ranks(objects, single), line_color=ACCENT, name="learned")
    return styled(figure.update_xaxes(dtick=1), x="Object", y="Rank", height=HEIGHT)


def salience_by_depth(n_components: int, depth: int) -> go.Figure:
    """The share of similarity held by all the conjunctions of each size."""
    saliences, figure = maps.depth_saliences(n_components), go.Figure()
    for k, count in enumerate(salience.multiplicities(n_components)):
        figure.add_scatter(
            x=list(maps.DEPTHS),
            y=count * saliences[:, k],
            stackgroup="shares",
            name=size_name(k + 1, n_components),
            customdata=saliences[:, k],
            hovertemplate=f"S({k + 1};{n_components}) = %{{customdata:.4f}}",
        )
    figure.add_vline(depth, line=GUIDE | {"width": 2})
    figure.update_yaxes(tickformat=".0%", range=[0, 1])
    return styled(figure, x="Depth", y="Share of similarity", height=HEIGHT, hovermode="x")


def margin_by_depth(margins: Mapping[str, Floats], depth: int) -> go.Figure:
    figure = go.Figure()
    for task, values in margins.items():
        figure.add_scatter(x=list(maps.DEPTHS), y=values, name=task, hovertemplate="%{y:.4f}")
    lowest = min(np.nanmin(values) for values in margins.values())
    figure.add_hrect(
        lowest,
        0,
        fillcolor=BAND,
        line_width=0,
        annotation_text="wrong",
        annotation_position="bottom right",
    )
    figure.add_vline(depth, line=GUIDE | {"width": 2})
    return styled(figure, x="Depth", y="Test margin of the SVM", height=HEIGHT, hovermode="x")


def shares_by_layer(layers: Mapping[str, Geometry]) -> go.Figure:
    """Measured shares of similarity, unclipped: an estimate can be negative."""
    saliences, figure = np.array([each.saliences for each in layers.values()]), go.Figure()
    n_components = saliences.shape[1]
    for k, count in enumerate(salience.multiplicities(n_components)):
        figure.add_bar(
            x=[label(name) for name in layers],
            y=count * saliences[:, k],
            name=size_name(k + 1, n_components),
            customdata=saliences[:, k],
            hovertemplate=f"S({k + 1};{n_components}) = %{{customdata:.4f}}",
        )
    figure.update_xaxes(type="category").update_yaxes(tickformat=".0%")
    return styled(figure, x="Layer", y="Share of similarity", barmode="relative")


def similarity_by_overlap(kappa: Sequence[float]) -> go.Figure:
    """Mean similarity against overlap, rescaled to run from 0 to 1."""
    scaled, figure = (np.array(kappa) - kappa[0]) / (kappa[-1] - kappa[0]), go.Figure()
    figure.add_scatter(x=[0, len(kappa) - 1], y=[0, 1], mode="lines", line=GUIDE, name="additive")
    figure.add_scatter(y=scaled, line_color=ACCENT, marker_size=10, name="measured")
    figure.update_xaxes(dtick=1)
    return styled(figure, x="Components in common", y="Mean similarity, rescaled")
