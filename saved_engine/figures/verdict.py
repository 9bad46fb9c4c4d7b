"""The verdict page's figures."""

import plotly.graph_objects as go

from saved_engine.figures.theme import ACCENT, BEHIND, MUTED, PASSING, captioned, styled
from saved_engine.runs.run import StoredRun


@captioned(
    "Accuracy hides the boundary",
    "Two models can make as many errors and still differ on the close calls.",
)
def accuracy_and_boundary(run: StoredRun) -> go.Figure:
    accuracies, near = run.evidence.accuracies(), run.boundary_set(run.contract.kappa)
    bars = {
        "Errors of the reference": (1 - (accuracies["reference_accuracy"] or 0), MUTED),
        "Errors of the components": (1 - (accuracies["decomposed_accuracy"] or 0), MUTED),
        "They disagree, overall": (float(run.evidence.differs.mean()), ACCENT),
        "They disagree, near the boundary": (near.rate.value, ACCENT),
    }
    return _bars(bars, "Share of held-out inputs")


@captioned(
    "Against the controls",
    "A pass means something only if the grey bars reach past the green band.",
)
def controls(run: StoredRun) -> go.Figure:
    measured = run.controls
    bars = {
        "These masks": (run.boundary_set(measured.kappa).rate.value, ACCENT),
        "Random masks": (measured.random.disagreement, MUTED),
        "No units": (measured.no_units.disagreement, MUTED),
    }
    figure = _bars(bars, f"Disagreement on the lowest {measured.kappa:.0%} of margins")
    note = {"annotation": {"text": "allowed", "yshift": 22}, "annotation_position": "top left"}
    return figure.add_vrect(0, run.contract.epsilon, fillcolor=PASSING, **BEHIND, **note)


def _bars(bars: dict[str, tuple[float, str]], x: str) -> go.Figure:
    values, colours = zip(*bars.values(), strict=True)
    bar = go.Bar(x=values, y=list(bars), orientation="h", marker_color=colours, hoverinfo="skip")
    bar.update(texttemplate="%{x:.1%}", textposition="outside", cliponaxis=False)
    figure = styled(go.Figure(bar), x=x, height=250, bargap=0.35, margin={"r": 40})
    figure.update_xaxes(tickformat=".0%", range=[0, 1.15 * max(*values, 0.01)])
    return figure.update_yaxes(autorange="reversed")
