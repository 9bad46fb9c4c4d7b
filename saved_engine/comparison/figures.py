"""Runs on one plane, and disagreement before and after decomposition-aware training."""

from collections.abc import Sequence

import plotly.graph_objects as go

from saved_engine.comparison.results import Series
from saved_engine.contract import Contract
from saved_engine.figures import theme
from saved_engine.figures.theme import ACCENT, BAND, GOOD, MUTED, captioned, label, styled
from saved_engine.masks.overlap import chance_overlap

SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "star", "triangle-down")


@captioned(
    "Disagreement against overlap",
    "A marker is one run, and its whisker ends at the bound. To pass, the whole whisker has to "
    "lie in the green region, and the components have to be small enough.",
)
def plane(series: Sequence[Series], contract: Contract) -> go.Figure:
    figure = go.Figure()
    top = contract.epsilon
    for index, (one, colour) in enumerate(
        zip(series, theme.class_colours(len(series)), strict=True)
    ):
        verdicts = one.results
        rates, bounds = zip(*((each.disagreement, each.bound) for each in verdicts), strict=True)
        top = max(top, *bounds)
        figure.add_scatter(
            x=[verdict.overlap for verdict in verdicts],
            y=rates,
            error_y=theme.whiskers(rates, rates, bounds),
            mode="markers",
            name=label(one.name, 70),
            marker={"color": colour, "size": 12, "symbol": SYMBOLS[index % len(SYMBOLS)]},
            text=[f"{v.status.upper()}: bound {v.bound:.1%}, size {v.size:.0%}" for v in verdicts],
            hovertemplate=f"{label(one.name, 70)}<br>%{{y:.1%}} at overlap %{{x:.2f}}<br>%{{text}}"
            "<extra></extra>",
        )
    region = {"x0": 0, "x1": contract.gamma, "y0": 0, "y1": contract.epsilon}
    figure.add_shape(
        **region,
        fillcolor=theme.PASSING,
        line={"color": GOOD, "width": 1},
        layer="below",
        label={"text": "Passing region", "textposition": "bottom left", "font": {"color": GOOD}},
    )
    figure.add_vline(
        chance_overlap(1 - contract.eta),
        line={"color": MUTED, "dash": "dot", "width": 1},
        annotation={"text": "Overlap by chance", "font": {"color": MUTED}},
        annotation_position="top left",
    )
    figure.update_xaxes(range=[0, 1.03])
    figure.update_yaxes(range=[0, top * 1.12], tickformat=".0%")
    return styled(
        figure, x="Worst overlap of two components", y="Disagreement", height=420, showlegend=True
    )


@captioned(
    "Before and after, against the controls",
    "Lower is more faithful. The grey controls should stay high: if they fell too, the parts that "
    "all components share would be doing the work, and a pass would mean little.",
)
def against_controls(series: Sequence[Series], contract: Contract) -> go.Figure:
    figure = go.Figure()
    bars = {
        "disagreement": ("Learned masks", ACCENT),
        "random_masks": ("Random masks", MUTED),
        "no_units": ("No units", BAND),
    }
    for field, (name, colour) in bars.items():
        figure.add_bar(
            x=[label(one.name, 40) for one in series],
            y=[one.mean(field) for one in series],
            name=name,
            marker={"color": colour, "line": {"color": MUTED, "width": 1}},
            texttemplate="%{y:.1%}",
            textposition="outside",
            cliponaxis=False,
            hoverinfo="skip",
        )
    figure.add_hline(
        contract.epsilon, line={"color": GOOD, "dash": "dash"}, name="Allowed", showlegend=True
    )
    figure.update_yaxes(tickformat=".0%")
    return styled(figure, x="Reference", y="Disagreement", height=380)
