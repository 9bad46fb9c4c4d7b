"""The lesson's charts: margins, repeated bounds, attempts at a contract, and real models."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from saved_engine.contract import margins
from saved_engine.figures.theme import ACCENT, BAD, MUTED, PASSING, STATUS, label, styled
from saved_engine.lesson.coverage import Draws
from saved_engine.lesson.plane_figures import HEIGHT, OTHER
from saved_engine.lesson.prepared import Lesson
from saved_engine.lesson.walk import Walk
from saved_engine.verdict import Verdict

BINS = 40
SYMBOLS = {"pass": "circle", "fail": "x", "inconclusive": "diamond"}


def margin_histogram(lesson: Lesson, kappa: float) -> go.Figure:
    margin, figure = margins(lesson.logits), go.Figure()
    edges, inside = np.histogram_bin_edges(margin, BINS), margin < lesson.tau(kappa)
    for name, part, colour in (("Boundary set", inside, OTHER), ("The rest", ~inside, MUTED)):
        counts = np.histogram(margin[part], edges)[0]
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, marker_color=colour)
    return styled(figure, x="Margin", y="Points", height=240, barmode="stack", bargap=0.1)


def walk_margins(walk: Walk, shown: int) -> go.Figure:
    """The signed margin of each move up to `shown`, on axes that fit the whole walk."""
    figure, margin = go.Figure(), np.array([move.margin for move in walk.moves])
    halving = np.array([move.phase == "bisection" for move in walk.moves[: shown + 1]])
    for name, part, symbol in (("PGD", ~halving, "circle"), ("Bisection", halving, "x")):
        at, marker = np.flatnonzero(part), {"color": OTHER, "symbol": symbol, "size": 9}
        line = {"width": 2 if name == "PGD" else 1, "dash": "solid" if name == "PGD" else "dot"}
        figure.add_scatter(
            x=at, y=margin[at], name=name, mode="lines+markers", marker=marker, line=line
        )
    figure.add_hline(0, line={"color": MUTED, "width": 2.5})
    spare = 0.12 * np.abs(margin).max()
    figure.update_xaxes(range=[-0.5, len(margin) - 0.5])
    figure.update_yaxes(range=[min(0, margin.min()) - spare, margin.max() + spare])
    return styled(figure, x="Move", y="Margin", height=220, showlegend=True)


def repeated_bounds(draws: Draws) -> go.Figure:
    """A stick per draw, from the measured rate up to its bound."""
    figure, number = go.Figure(), np.arange(1, len(draws.bounds) + 1)
    for name, part, colour in (("holds", ~draws.wrong, ACCENT), ("is wrong", draws.wrong, BAD)):
        figure.add_scatter(
            x=number[part],
            y=draws.measured[part],
            error_y={
                "array": (draws.bounds - draws.measured)[part],
                "arrayminus": np.zeros(part.sum()),
                "thickness": 1.5,
                "width": 4 if len(number) <= 50 else 0,
            },
            mode="markers",
            marker={"color": colour, "size": 9 if len(number) <= 50 else 5},
            name=f"The bound {name}",
            showlegend=True,
        )
    span, line = [0, max(20, len(number)) + 1], {"color": OTHER, "width": 2.5}
    figure.add_scatter(x=span, y=[draws.truth] * 2, mode="lines", line=line, name="True rate")
    figure.update_xaxes(range=span)
    figure.update_yaxes(
        tickformat=".0%", range=[0, 1.1 * max(draws.truth, draws.bounds.max(), 0.05)]
    )
    return styled(figure, x="Draw", y="Disagreement", height=HEIGHT)


def attempts(verdicts: Sequence[Verdict], current: Verdict) -> go.Figure:
    """Every set of masks that was tried, judged by the current contract."""
    figure, contract = go.Figure(), current.contract
    for status, symbol in SYMBOLS.items():
        if alike := [verdict for verdict in verdicts if verdict.status == status]:
            figure.add_scatter(
                x=[1 - verdict.size for verdict in alike],
                y=[verdict.bound for verdict in alike],
                text=[f"overlap {verdict.overlap:.2f}" for verdict in alike],
                mode="markers",
                marker={
                    "color": STATUS[status],
                    "symbol": symbol,
                    "size": [17 if verdict == current else 9 for verdict in alike],
                },
                name=status.capitalize(),
                showlegend=True,
            )
    figure.add_shape(
        type="rect",
        x0=contract.eta,
        x1=1,
        y0=0,
        y1=contract.epsilon,
        fillcolor=PASSING,
        line_width=0,
    )
    top = 1.2 * max(contract.epsilon, *(verdict.bound for verdict in verdicts))
    figure.update_xaxes(tickformat=".0%", range=[-0.03, 1])
    figure.update_yaxes(tickformat=".0%", range=[0, top])
    return styled(figure, x="Sparsity: the share cut away", y="Bound", height=230)


def real_models(verdicts: Mapping[str, Verdict], epsilon: float) -> go.Figure:
    """Each model's disagreement on its boundary set, with a whisker up to the bound."""
    judged = list(verdicts.values())
    figure = go.Figure(
        go.Bar(
            y=[label(name) for name in verdicts],
            x=[verdict.disagreement for verdict in judged],
            error_x={
                "array": [verdict.bound - verdict.disagreement for verdict in judged],
                "arrayminus": [0] * len(judged),
                "color": MUTED,
            },
            marker_color=[STATUS[verdict.status] for verdict in judged],
            orientation="h",
        )
    )
    line = {"color": MUTED, "dash": "dash"}
    figure.add_vline(epsilon, line=line, annotation_text="Allowed", annotation_position="top")
    reach = 1.1 * max(epsilon, *(verdict.bound for verdict in judged))
    figure.update_xaxes(tickformat=".0%", range=[0, reach])
    figure.update_yaxes(autorange="reversed")
    return styled(figure, x="Disagreement on the boundary set", y="Model", height=230)
