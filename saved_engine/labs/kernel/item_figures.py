"""The kernel lab's figures of single items. Each clickable point carries its item's index."""

import math
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures.theme import ACCENT, BAD, CLEAR, GOOD, MUTED, SECOND, label, styled
from saved_engine.labs.kernel import conjunctions
from saved_engine.labs.kernel.readouts import Fit, outcome
from saved_engine.labs.kernel.tasks import Task

STATE_COLOURS = {
    "training": MUTED,
    "correct": GOOD,
    "wrong": BAD,
    "tie": SECOND,
    "off target": ACCENT,
    "no target": ACCENT,
    "determined": GOOD,
    "determined, but wrong": BAD,
    "not determined": SECOND,
}
MAX_COLUMNS = 20


def fits_a_grid(task: Task) -> bool:
    sizes = [len(values) for values in task.values]
    return len(sizes) <= 3 and max(sizes[-2], math.prod(sizes) // sizes[-2]) <= MAX_COLUMNS


def prediction_grid(fit: Fit, chosen: int | None = None) -> go.Figure:
    """Training items with their targets, and test items with their predictions."""
    task = fit.task
    if task.binary:
        judged = np.array([outcome(margin) for margin in task.targets * fit.predictions])
    else:
        exact = np.isclose(fit.predictions, task.targets, atol=1e-6)
        judged = np.where(exact, "correct", "off target")
    states = np.select([task.train, task.scored], ["training", judged], "no target")
    shown = np.where(task.train, task.targets, fit.predictions.round(9) + 0.0)
    texts = [f"{value:.2g}" if abs(value) < 10 else f"{value:.3g}" for value in shown]
    return _grid(task, states, texts, chosen)


def determination_grid(task: Task, found: conjunctions.Determination) -> go.Figure:
    """Every item with its target, coloured by whether the training items settle it."""
    right = np.isclose(found.values, task.targets) | np.isnan(task.targets)
    if task.binary:
        right |= found.values * task.targets > 1e-9
    judged = np.where(right, "determined", "determined, but wrong")
    states = np.select([task.train, found.determined], ["training", judged], "not determined")
    return _grid(task, states, [label(task.answer(target), 6) for target in task.targets])


def term_waterfall(fit: Fit, item: int) -> go.Figure:
    """One prediction, built up from the intercept and a term per conjunction."""
    terms = conjunctions.terms(fit, item)
    values = [round(term.value, 9) for term in terms]
    texts = [f"{term.value:+z.3f}" if term.seen_in else "never seen" for term in terms]
    rows = list(range(len(terms) + 1))
    waterfall = go.Waterfall(
        orientation="h",
        measure=["relative"] * len(terms) + ["total"],
        x=[*values, 0],
        y=rows,
        text=[*texts, f"{fit.predictions[item]:+z.3f}"],
        textposition="outside",
        hovertext=[*(f"held by {term.seen_in} training items" for term in terms), "their sum"],
        hoverinfo="text",
        increasing_marker_color=ACCENT,
        decreasing_marker_color=SECOND,
        totals_marker_color=MUTED,
        connector_line={"color": MUTED, "width": 1},
    )
    figure, reach = go.Figure(waterfall), [0.0, *np.cumsum(values)]
    if not np.isnan(target := fit.task.targets[item]):
        reach.append(target)
        note = {"annotation_text": f"target {target:g}", "annotation_position": "top"}
        figure.add_vline(target, line={"color": GOOD, "dash": "dot"}, layer="below", **note)
    room = 0.35 * (np.ptp(reach) or 1)
    figure.update_xaxes(range=[min(reach) - room, max(reach) + room], zeroline=True)
    names = [*(label(term.name, 44) for term in terms), "<b>prediction</b>"]
    figure.update_yaxes(autorange="reversed", tickvals=rows, ticktext=names)
    return styled(figure, x="Running sum", y="Term", height=max(380, 28 * len(rows) + 90))


def _grid(
    task: Task, states: np.ndarray, texts: Sequence[str], chosen: int | None = None
) -> go.Figure:
    """The last two components span a panel; a third, the first, sets panels side by side."""
    rows, across = task.items[:, -2], task.items[:, -1]
    panels = task.values[0] if len(task.components) == 3 else ()
    stride = len(task.values[-1]) + 1
    if panels:
        across = across + stride * task.items[:, 0]
    height, width = len(task.values[-2]), stride * max(1, len(panels)) - 1
    figure = go.Figure()
    for state, colour in STATE_COLOURS.items():
        if (here := states == state).any():
            cells = np.full((height, width), np.nan)
            cells[rows[here], across[here]] = 1
            figure.add_heatmap(z=cells, name=state, colorscale=[colour, colour], showscale=False)
    figure.update_traces(opacity=0.45, xgap=2, ygap=2, showlegend=True, hoverinfo="skip")
    # A heatmap cannot be clicked, so invisible markers lie over it.
    figure.add_scatter(
        x=across, y=rows, mode="markers+text", text=texts, showlegend=False, textfont_size=12,
        marker={"symbol": "square", "size": 26, "color": CLEAR},
        customdata=list(range(len(rows))), hoverinfo="text",
        hovertext=[f"{label(task.describe(i), 120)}<br>{state}" for i, state in enumerate(states)],
    )  # fmt: skip
    if chosen is not None:
        x, y = int(across[chosen]), int(rows[chosen])
        outline = {"color": ACCENT, "width": 3}
        figure.add_shape(type="rect", x0=x - 0.5, x1=x + 0.5, y0=y - 0.5, y1=y + 0.5, line=outline)
    for panel, name in enumerate(panels):
        title = label(f"{task.components[0]} = {name}", 24)
        figure.add_annotation(x=(panel + 0.5) * stride - 1, y=-0.8, text=title, showarrow=False)
    x_axis = _axis([*task.values[-1], ""] * max(1, len(panels)), -0.55, width - 0.45)
    y_axis = _axis(task.values[-2], height - 0.45, -1.1 if panels else -0.55)
    figure.update_layout(xaxis=x_axis, yaxis=y_axis)
    y_title, x_title = (label(name, 40) for name in task.components[-2:])
    return styled(figure, x=x_title, y=y_title, height=max(380, 24 * height + 100))


def _axis(values: Sequence[str], start: float, end: float) -> dict[str, object]:
    ticks = {"tickvals": list(range(len(values))), "ticktext": [label(v, 12) for v in values]}
    return ticks | {"range": [start, end], "showgrid": False, "zeroline": False, "fixedrange": True}
