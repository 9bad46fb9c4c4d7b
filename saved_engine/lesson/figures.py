"""The lesson's charts: margins, repeated bounds, attempts at a contract, and real models."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures import theme
from saved_engine.figures.theme import ACCENT, BAD, MUTED, PASSING, STATUS, label, styled
from saved_engine.lesson.coverage import Draws
from saved_engine.lesson.plane_figures import HEIGHT, OTHER
from saved_engine.lesson.prepared import Lesson
from saved_engine.lesson.walk import Walk
from saved_engine.verdict import Verdict

BINS = 40
SYMBOLS = {"pass": "circle", "fail": "x", "inconclusive": "diamond"}


def margin_histogram(lesson: Lesson, kappa: float) -> go.Figure:
    margin, figure = lesson.margins, go.Figure()
    edges, inside = np.histogram_bin_edges(margin, BINS), margin < lesson.tau(kappa)
    for name, part, colour in (("Boundary set", inside, OTHER), ("The rest", ~inside, MUTED)):
        counts = np.histogram(margin[part], edges)[0]
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, marker_color=colour)
    return styled(figure, x="Margin", y="Points", height=240, barmode="stack", bargap=0.1)


def walk_margins(walk: Walk, shown: int) -> go.Figure:
    """The signed margin of each move up to `shown`, on axes that fit the whole walk."""
    figure, margin, (steps, halves) = go.Figure(), walk.margins, walk.moves_until(shown)
    figure.add_scatter(x=steps, y=margin[steps], name="PGD", line_width=2)
    dotted = {"width": 1, "dash": "dot"}
    figure.add_scatter(x=halves, y=margin[halves], name="Bisection", line=dotted, marker_symbol="x")
    figure.update_traces(mode="lines+markers", marker={"color": OTHER, "size": 9})
    figure.add_hline(0, line={"color": MUTED, "width": 2.5})
    spare = 0.12 * np.abs(margin).max()
    figure.update_xaxes(range=[-0.5, len(margin) - 0.5])
    figure.update_yaxes(range=[min(0, margin.min()) - spare, margin.max() + spare])
    return styled(figure, x="Move", y="Margin", height=220, showlegend=True)


def repeated_bounds(draws: Draws) -> go.Figure:
    """A stick per draw, from the measured rate up to its bound."""
    figure, number = go.Figure(), np.arange(1, len(draws.bounds) + 1)
    for name, part, colour in (("holds", ~draws.wrong, ACCENT), ("is wrong", draws.wrong, BAD)):
        dots = go.Scatter(x=number[part], y=draws.measured[part], name=f"The bound {name}")
        sticks = theme.whiskers(draws.measured[part], draws.measured[part], draws.bounds[part])
        figure.add_trace(dots.update(error_y=sticks, marker_color=colour))
    size, cap = (9, 4) if len(number) <= 50 else (5, 0)
    figure.update_traces(mode="markers", marker_size=size, error_y_width=cap)
    span, line = [0, max(20, len(number)) + 1], {"color": OTHER, "width": 2.5}
    figure.add_scatter(x=span, y=[draws.truth] * 2, mode="lines", line=line, name="True rate")
    top = 1.1 * max(draws.truth, draws.bounds.max(), 0.05)
    figure.update_xaxes(range=span).update_yaxes(tickformat=".0%", range=[0, top])
    return styled(figure, x="Draw", y="Disagreement", height=HEIGHT, showlegend=True)


def attempts(verdicts: Sequence[Verdict], current: Verdict) -> go.Figure:
    """Every set of masks that was tried, judged by the current contract."""
    figure, contract = go.Figure(), current.contract
    for status, symbol in SYMBOLS.items():
        if alike := [verdict for verdict in verdicts if verdict.status == status]:
            sizes = [17 if verdict == current else 9 for verdict in alike]
            figure.add_scatter(
                x=[1 - verdict.size for verdict in alike],
                y=[verdict.bound for verdict in alike],
                text=[f"overlap {verdict.overlap:.2f}" for verdict in alike],
                mode="markers",
                marker={"color": STATUS[status], "symbol": symbol, "size": sizes},
                name=status.capitalize(),
            )
    corner = {"x0": contract.eta, "x1": 1, "y0": 0, "y1": contract.epsilon}
    figure.add_shape(type="rect", fillcolor=PASSING, line_width=0, **corner)
    top = 1.2 * max(contract.epsilon, *(verdict.bound for verdict in verdicts))
    figure.update_xaxes(tickformat=".0%", range=[-0.03, 1])
    figure.update_yaxes(tickformat=".0%", range=[0, top])
    return styled(figure, x="Sparsity: the share cut away", y="Bound", height=230, showlegend=True)


def real_models(verdicts: Mapping[str, Verdict], epsilon: float) -> go.Figure:
    """Each model's disagreement on its boundary set, with a whisker up to the bound."""
    rates, bounds = np.array([(each.disagreement, each.bound) for each in verdicts.values()]).T
    colours = [STATUS[each.status] for each in verdicts.values()]
    bars = go.Bar(x=rates, y=list(map(label, verdicts)), marker_color=colours, orientation="h")
    figure = go.Figure(bars.update(error_x=theme.whiskers(rates, rates, bounds, color=MUTED)))
    line = {"color": MUTED, "dash": "dash"}
    figure.add_vline(epsilon, line=line, annotation_text="Allowed", annotation_position="top")
    figure.update_xaxes(tickformat=".0%", range=[0, 1.1 * max(epsilon, *bounds)])
    figure.update_yaxes(autorange="reversed")
    return styled(figure, x="Disagreement on the boundary set", y="Model", height=230)
