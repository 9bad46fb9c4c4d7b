"""The two charts of a diagnosis's first screen."""

import numpy as np
import plotly.graph_objects as go

from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import PARTS, limits
from saved_engine.figures.theme import ACCENT, BAD, GOOD, MUTED, PASSING, SECOND, captioned, styled

HEIGHT = 250


@captioned("The way to a pass", "Each bar relaxes one more thing. Whiskers are 95% intervals.")
def way_to_a_pass(diagnosis: Diagnosis) -> go.Figure:
    """A waterfall from the run's bound down to zero."""
    why, contract = limits(diagnosis), diagnosis.run.contract
    values, lows, highs = np.array(
        [(part.value, part.low, part.high) for part in why.parts.values()]
    ).T
    starts = diagnosis.run.verdict().bound - np.concatenate([[0], values.cumsum()[:-1]])
    bars = go.Bar(
        y=[f"{PARTS[name]}  <b>{100 * part.value:.1f}</b>" for name, part in why.parts.items()],
        x=-values,
        base=starts,
        orientation="h",
        marker_color=[SECOND if name == why.limited_by else MUTED for name in why.parts],
        error_x={
            "array": values - lows,
            "arrayminus": highs - values,
            "color": MUTED,
            "thickness": 1.5,
            "width": 4,
        },
        hovertext=list(map(str, why.parts.values())),
        hoverinfo="text",
    )
    figure = go.Figure(bars).update_xaxes(tickformat=".0%").update_yaxes(autorange="reversed")
    figure.add_vrect(
        0,
        contract.epsilon,
        fillcolor=PASSING,
        line_width=0,
        layer="below",
        annotation_text="passes",
        annotation_position="top left",
    )
    return styled(
        figure, x="Bound on the disagreement", y="Points won back", height=HEIGHT, bargap=0.35
    )


@captioned(
    "Where it passes", "A mark is one set of masks. Contracts in the green are met at this ε."
)
def passing_region(diagnosis: Diagnosis) -> go.Figure:
    """Masks that pass meet every looser contract too: all that lies above and to their right."""
    run, contract, figure = diagnosis.run, diagnosis.run.contract, go.Figure()
    allowed = diagnosis.allowed
    verdicts = [one.verdict() for one in (run, diagnosis.smallest_size) if one]
    confirmed = [(v.size, v.overlap, v.disagreement) for v in verdicts if v.status == "pass"]
    tried = [(t.size, t.overlap, diagnosis.forecast(t)) for t in diagnosis.trials]
    likely = [point for point in tried[1:] if point[2] <= allowed]
    if corners := sorted(point[:2] for point in (*confirmed, *likely)):
        sizes, overlaps = np.array(corners).T
        lowest = np.minimum.accumulate(overlaps)
        outline = {"x": [sizes[0], *sizes, 1, 1], "y": [1, *lowest, lowest[-1], 1]}
        line = {"shape": "hv", "color": GOOD, "width": 1}
        figure.add_scatter(
            **outline,
            mode="lines",
            fill="toself",
            fillcolor=PASSING,
            line=line,
            showlegend=False,
            hoverinfo="skip",
        )
    groups = {
        "passes": (confirmed, GOOD, "star", 14),
        "should pass": (likely, GOOD, "circle", 8),
        "would not": (
            [point for point in tried if point[2] > allowed and point not in confirmed],
            BAD,
            "x",
            8,
        ),
    }
    for name, (points, colour, symbol, size) in groups.items():
        x, y, rates = np.reshape(points, (-1, 3)).T
        marker = {"color": colour, "symbol": symbol, "size": size}
        hover = "size %{x:.0%}, overlap %{y:.2f}: %{customdata:.1%}<extra></extra>"
        figure.add_scatter(
            x=x,
            y=y,
            customdata=rates,
            mode="markers",
            name=name,
            marker=marker,
            hovertemplate=hover,
        )
    ring = {"color": ACCENT, "symbol": "square-open", "size": 18, "line": {"width": 2}}
    figure.add_scatter(
        x=[1 - contract.eta],
        y=[contract.gamma],
        mode="markers",
        name="this contract",
        marker=ring,
        hoverinfo="name",
    )
    figure.update_xaxes(tickformat=".0%", range=[0, 1.03]).update_yaxes(range=[0, 1.06])
    return styled(figure, x="Size allowed", y="Overlap allowed", height=HEIGHT)
