"""The kernel lab's figures of single items. Each clickable point carries its item's index."""

import math
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures.theme import ACCENT, BAD, GOOD, MUTED, SECOND, label, styled
from saved_engine.labs.kernel import conjunctions
from saved_engine.labs.kernel.conjunctions import Determination
from saved_engine.labs.kernel.readouts import Fit, outcome
from saved_engine.labs.kernel.tasks import Task

# A cell's state → its colour and how strongly it is drawn.
STATES = {
    "training": (MUTED, 0.2),
    "correct": (GOOD, 0.55),
    "wrong": (BAD, 0.55),
    "tie": (SECOND, 0.5),
    "off target": (ACCENT, 0.4),
    "no target": (ACCENT, 0.2),
    "determined": (GOOD, 0.55),
    "determined, but wrong": (BAD, 0.55),
    "not determined": (SECOND, 0.3),
}
MAX_COLUMNS = 20


def fits_a_grid(task: Task) -> bool:
    sizes = [len(values) for values in task.values]
    return len(sizes) <= 3 and max(sizes[-2], math.prod(sizes) // sizes[-2]) <= MAX_COLUMNS


def prediction_grid(fit: Fit, chosen: int | None = None) -> go.Figure:
    """Training items with their targets, and test items with their predictions."""
    task = fit.task
    states, texts = [], []
    for target, prediction, train in zip(task.targets, fit.predictions, task.train, strict=True):
        states.append("training" if train else _state(task, target, prediction))
        given = f"{target:+.0f}" if task.binary else f"{target:.3g}"
        texts.append(given if train else _short(prediction, 2 if task.binary else 1))
    return _grid(task, states, texts, chosen)


def determination_grid(task: Task, found: Determination) -> go.Figure:
    """Every item with its target, coloured by whether the training items settle it."""
    right = np.isclose(found.values, task.targets) | np.isnan(task.targets)
    if task.binary:
        right |= found.values * task.targets > 1e-9
    states = np.select(
        [task.train, ~(found.determined & found.exact_fit), right],
        ["training", "not determined", "determined"],
        "determined, but wrong",
    )
    return _grid(task, states.tolist(), [label(task.answer(y), 6) for y in task.targets], None)


def term_waterfall(fit: Fit, item: int) -> go.Figure:
    """One prediction, built up from the intercept and a term per conjunction."""
    terms = conjunctions.terms(fit, item)
    values = [*(round(term.value, 9) for term in terms), float(fit.predictions[item])]
    names = [label(term.name, 44) for term in terms]
    texts = [f"{value:+.3f}" if round(value, 3) else "0" for value in values]
    texts[:-1] = [
        text if t.seen_in else "never seen" for text, t in zip(texts, terms, strict=False)
    ]
    rows = list(range(len(values)))
    figure = go.Figure(
        go.Waterfall(
            orientation="h",
            measure=["relative"] * len(terms) + ["total"],
            x=values,
            y=rows,
            text=texts,
            textposition="outside",
            cliponaxis=False,
            hovertext=[*(f"held by {term.seen_in} training items" for term in terms), "their sum"],
            hoverinfo="text",
            increasing={"marker": {"color": ACCENT}},
            decreasing={"marker": {"color": SECOND}},
            totals={"marker": {"color": MUTED}},
            connector={"line": {"color": MUTED, "width": 1}},
        )
    )
    reach = [0.0, *np.cumsum(values[:-1])]
    if not np.isnan(target := fit.task.targets[item]):
        reach.append(target)
        note = {"annotation_text": f"target {target:g}", "annotation_position": "top"}
        figure.add_vline(target, line={"color": GOOD, "dash": "dot"}, layer="below", **note)
    room = 0.3 * (np.ptp(reach) or 1)
    figure.update_xaxes(range=[min(reach) - room, max(reach) + room], zeroline=True)
    figure.update_yaxes(autorange="reversed", tickvals=rows, ticktext=[*names, "<b>prediction</b>"])
    return styled(figure, x="Running sum", y="Term", height=max(380, 28 * len(rows) + 90))


def _state(task: Task, target: float, prediction: float) -> str:
    if np.isnan(target):
        return "no target"
    if task.binary:
        return outcome(target * prediction)
    return "correct" if np.isclose(prediction, target, atol=1e-6) else "off target"


def _short(value: float, digits: int) -> str:
    """A number that fits a cell. Only an exact 0 is written as 0."""
    if abs(value) < 1e-9:
        return "0"
    if abs(value) < 1:
        return f"{value:.2g}"
    return f"{value:.3g}" if abs(value) >= 100 else f"{value:.{digits}f}"


def _grid(task: Task, states: Sequence[str], texts: Sequence[str], chosen: int | None) -> go.Figure:
    """The last two components span a panel; a third, the first, sets panels side by side."""
    rows, across = task.items[:, -2], task.items[:, -1]
    panels = task.values[0] if len(task.components) == 3 else ("",)
    stride = len(task.values[-1]) + 1
    if len(task.components) == 3:
        across = across + stride * task.items[:, 0]
    shape = (len(task.values[-2]), stride * len(panels) - 1)
    figure = go.Figure()
    for state, (colour, opacity) in STATES.items():
        if (here := np.array(states) == state).any():
            cells = np.full(shape, np.nan)
            cells[rows[here], across[here]] = 1
            figure.add_heatmap(
                z=cells, name=state, colorscale=[[0, colour], [1, colour]], opacity=opacity,
                xgap=2, ygap=2, showscale=False, showlegend=True, hoverinfo="skip",
            )  # fmt: skip
    # A heatmap cannot be clicked, so invisible markers lie over it.
    figure.add_scatter(
        x=across, y=rows, mode="markers+text", text=texts, showlegend=False,
        marker={"symbol": "square", "size": 26, "color": "rgba(0, 0, 0, 0)"},
        textfont={"size": 12 if shape[1] < 10 else 11},
        customdata=list(range(len(rows))), hoverinfo="text",
        hovertext=[f"{label(task.describe(i), 120)}<br>{state}" for i, state in enumerate(states)],
    )  # fmt: skip
    if chosen is not None:
        x, y = int(across[chosen]), int(rows[chosen])
        outline = {"color": ACCENT, "width": 3}
        figure.add_shape(type="rect", x0=x - 0.5, x1=x + 0.5, y0=y - 0.5, y1=y + 0.5, line=outline)
    for panel, name in enumerate(panels if len(task.components) == 3 else ()):
        title = label(f"{task.components[0]} = {name}", 24)
        figure.add_annotation(
            x=panel * stride + stride / 2 - 1, y=-0.8, text=title, showarrow=False
        )
    plain = {"showgrid": False, "zeroline": False, "fixedrange": True}
    ticks = [label(value, 10) for value in (*task.values[-1], "")] * len(panels)
    figure.update_xaxes(
        tickvals=list(range(shape[1])), ticktext=ticks, range=[-0.55, shape[1] - 0.45], **plain
    )
    figure.update_yaxes(
        tickvals=list(range(shape[0])),
        ticktext=[label(value, 14) for value in task.values[-2]],
        range=[shape[0] - 0.45, -1.1 if len(task.components) == 3 else -0.55],
        **plain,
    )
    names = {"x": label(task.components[-1], 40), "y": label(task.components[-2], 40)}
    return styled(figure, x=names["x"], y=names["y"], height=max(380, 24 * shape[0] + 100))
