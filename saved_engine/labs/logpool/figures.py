"""Figures of a log-pool study's partitions: random ones, the search, and one text up close."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from saved_engine.figures.theme import ACCENT, MUTED, SECOND, class_colours, label, styled
from saved_engine.labs.logpool import summary
from saved_engine.labs.logpool.findings import HELD_OUT, SEARCH
from saved_engine.labs.logpool.intervals import feasible
from saved_engine.labs.logpool.stored import LogpoolStudy
from saved_engine.labs.logpool.texts import PART_OF_A_CHARACTER

SCORE_AXIS = "Score: the lowest group gap (nats)"
ZERO_LINE: dict[str, Any] = {"zeroline": True, "zerolinecolor": MUTED, "zerolinewidth": 2}
BINS = 30


def visible(token: str) -> str:
    """A token with its white space spelled out, since most tokens differ by a leading space."""
    token = token or PART_OF_A_CHARACTER
    return token.replace(" ", "·").replace("\n", "↵").replace("\t", "→").replace("\r", "↵")


def null_histograms(study: LogpoolStudy, subject: str, corpus: int) -> go.Figure:
    """A row per null, with the reference partition's held-out score across all three."""
    nulls = summary.nulls(study, subject, corpus)
    reference = summary.reference_estimate(study, subject, corpus).score
    titles = [f"{null.name}: {null.feasible} of {len(null.scores)} feasible" for null in nulls]
    figure = make_subplots(3, shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.12)
    reach = np.concatenate([*(null.scores for null in nulls), [0, reference]])
    width = max(float(np.ptp(reach)), 1e-3) / BINS
    for row, null in enumerate(nulls, start=1):
        # Zero is a bin edge, so no bar mixes feasible partitions with infeasible ones.
        snapped = np.where(feasible(null.scores), np.maximum(null.scores, 0), null.scores)
        bins, counts = np.unique(np.floor(snapped / width), return_counts=True)
        bars = go.Bar(
            x=(bins + 0.5) * width,
            y=counts,
            width=0.92 * width,
            marker_color=np.where(bins >= 0, ACCENT, SECOND).tolist(),
            hovertemplate="%{y} near %{x:.2f}<extra></extra>",
        )
        figure.add_trace(bars, row, 1)
        figure.add_vline(reference, row=row, col=1, line={"dash": "dash", "color": MUTED})
    figure.update_xaxes(range=[reach.min() - 2 * width, reach.max() + 2 * width], **ZERO_LINE)
    figure.update_xaxes(title_text=SCORE_AXIS, row=3)
    figure.update_annotations(font_size=14, x=0, xanchor="left")
    return styled(figure, y="Draws", height=440, showlegend=False)


def search_curve(history: Sequence[Sequence[float]], generations: int) -> go.Figure:
    """Best and median score by generation; `history` may be a search that is still running."""
    best, median = np.reshape(history, (-1, 2)).T
    figure = go.Figure()
    figure.add_scatter(y=best, name="Best", mode="lines+markers", line_color=ACCENT)
    figure.add_scatter(y=median, name="Median", mode="lines", line={"color": MUTED, "dash": "dot"})
    figure.update_traces(hovertemplate="%{y:+.3f} in generation %{x}")
    figure.update_xaxes(range=[-0.4, generations + 0.6], dtick=max(1, generations // 10))
    figure.update_yaxes(rangemode="tozero", **ZERO_LINE)
    return styled(figure, x="Generation", y="Score on the search half (nats)", height=300)


def group_gaps(study: LogpoolStudy, subject: str, corpus: int) -> go.Figure:
    """Each reference group's gap with its interval, on both halves of the corpus."""
    figure = go.Figure()
    seen = "Search half" if study.searched else "Other half"
    styles = ((HELD_OUT, "Held out", ACCENT, -0.13), (SEARCH, seen, MUTED, 0.13))
    for half, name, colour, shift in styles:
        found = summary.reference_estimate(study, subject, corpus, half=half)
        low, high = np.abs(found.gap_intervals.T - found.gaps)
        figure.add_scatter(
            x=found.gaps,
            y=np.arange(len(found.gaps)) + shift,
            error_x={"array": high, "arrayminus": low, "width": 0, "thickness": 2.5},
            name=name,
            mode="markers",
            marker={"color": colour, "size": 10},
            hovertemplate="%{x:+.3f} nats",
        )
    ticks = [
        f"{index} ({len(group.members)}, {group.mass_share:.0%})"
        for index, group in enumerate(summary.groups(study, subject, corpus))
    ]
    figure.update_yaxes(
        tickvals=list(range(len(ticks))), ticktext=ticks, autorange="reversed", zeroline=False
    )
    figure.update_xaxes(rangemode="tozero", **ZERO_LINE)
    return styled(figure, x="Gap (nats)", y="Group (size, mass)", height=160 + 40 * len(ticks))


def gaps_along_text(study: LogpoolStudy, subject: str, document: int, position: int) -> go.Figure:
    """Each group's gap after every token of one text, with the chosen position marked."""
    gaps = summary.position_gaps(study, subject, document)
    tokens = [label(visible(token), 12) for token in study.documents[document].tokens[1:]]
    places = list(range(1, len(tokens) + 1))
    figure = go.Figure()
    for group, colour in enumerate(class_colours(len(gaps))):
        figure.add_scatter(
            x=places,
            y=gaps[group],
            text=tokens,
            name=f"Group {group}",
            mode="lines+markers",
            line_color=colour,
            hovertemplate="%{y:+.2f} after %{text}",
        )
    figure.add_vrect(position - 0.4, position + 0.4, fillcolor=MUTED, opacity=0.2, line_width=0)
    step = 1 + len(places) // 30
    figure.update_xaxes(tickvals=places[::step], ticktext=tokens[::step])
    figure.update_yaxes(**ZERO_LINE)
    return styled(figure, x="Last token read", y="Gap (nats)", height=320)


def top_tokens(predictions: Sequence[summary.Prediction]) -> go.Figure:
    """The full model's likeliest next tokens, and each group's beside them."""
    columns = min(len(predictions), 4 if len(predictions) == 4 else 3)
    rows = -(-len(predictions) // columns)
    titles = [p.name if p.gap is None else f"{p.name}, gap {p.gap:+.2f}" for p in predictions]
    figure = make_subplots(
        rows, columns, subplot_titles=titles, horizontal_spacing=0.1, vertical_spacing=0.4 / rows
    )
    colours = [MUTED, *class_colours(len(predictions) - 1)]
    for index, (prediction, colour) in enumerate(zip(predictions, colours, strict=True)):
        place = {"row": index // columns + 1, "col": index % columns + 1}
        ranks = list(range(len(prediction.tokens)))
        bars = go.Bar(
            x=prediction.probabilities,
            y=ranks,
            orientation="h",
            marker_color=colour,
            text=[
                f"{100 * share:.2g}%".replace("1e+02", "100") for share in prediction.probabilities
            ],
            textposition="outside",
            hoverinfo="skip",
        )
        figure.add_trace(bars, **place)
        names = [label(visible(token), 14) for token in prediction.tokens]
        figure.update_yaxes(tickvals=ranks, ticktext=names, autorange="reversed", **place)
        reach = 1.5 * float(prediction.probabilities[0])
        figure.update_xaxes(range=[0, reach], showticklabels=False, showgrid=False, **place)
    figure.update_yaxes(title_text="Next token", col=1)
    figure.update_annotations(font_size=15)
    return styled(figure, x="Probability", height=270 * rows, showlegend=False)
