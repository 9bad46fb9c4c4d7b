"""The network, drawn block by block, with the part that one class keeps of it."""

import numpy as np
import plotly.graph_objects as go

from saved_engine.analysis import units
from saved_engine.analysis.class_survey import ClassSurvey
from saved_engine.figures import theme
from saved_engine.figures.theme import BAD, MUTED, captioned, class_colours, faded, label, styled
from saved_engine.runs.run import StoredRun

MOST_SQUARES = 5_000  # if all blocks were as large as the largest
WIDTH, HEIGHT, WIDEST = 1_000, 250, 150  # pixels: of the figure, and of its largest block
LETTERS = 125  # across the figure
CUT = faded(MUTED, 0.2)
NAMES_AT, ERRORS_AT, ERRORS_HEIGHT = -0.04, -0.62, 0.24  # in heights of the largest block


@captioned(
    "What the class keeps of the network",
    "Each block is a part of the reference, and its squares are the units there.",
)
def network(run: StoredRun, index: int, other: int | None = None) -> go.Figure:
    """A click gives a square's unit, or a block's name."""
    blocks, roles = units.blocks(run.layout), units.roles(run, index, other)
    members = [np.flatnonzero(np.isin(run.layout.group_of, groups)) for groups in blocks.values()]
    each = 1 + max(map(len, members)) * max(8, len(blocks)) // MOST_SQUARES  # units in a square
    shown = [own[np.argsort(roles[own], kind="stable")][::each] for own in members]
    counts, pitch = np.array(list(map(len, shown))), WIDTH / (len(blocks) + 1)
    width = min(0.64, WIDEST / pitch)
    across = np.ceil(np.sqrt(counts * width * pitch / HEIGHT)).astype(int)
    rows = np.ceil(counts / across)
    square, heights = np.array([width / across.max(), 1 / rows.max()]), rows / rows.max()
    x, y = np.concatenate([_grid(at, counts[at], n, square) for at, n in enumerate(across)]).T

    figure, drawn, legend = go.Figure(), np.concatenate(shown), _legend(run, index, other)
    figure.add_trace(_ribbon(across * square[0], heights, faded(MUTED, 0.07)))
    shares = [f"<b>{np.isin(roles[own], (0, 2)).mean():.0%}</b> differ" for own in members]
    if other is None:
        kept = np.array([run.masks[index, own].mean() for own in members])
        figure.add_trace(_ribbon(across * square[0], heights * kept, faded(legend[0][1], 0.13)))
        shares = [f"<b>{share:.0%}</b> kept" for share in kept]
    for role, (name, colour) in enumerate(legend):
        own = roles[drawn] == role
        bars = go.Bar(x=x[own], base=y[own], y=[0.84 * square[1]] * own.sum(), hoverinfo="text")
        bars.update(width=0.84 * square[0], marker={"color": colour, "line_width": 0})
        bars.update(name=f"{name}: {(roles == role).sum():,}", customdata=drawn[own].tolist())
        bars.hovertext = [label(run.layout.unit_name(unit)) for unit in drawn[own]]
        figure.add_trace(bars)
    text = {"mode": "markers+text", "marker_opacity": 0, "showlegend": False, "textfont_size": 12}
    figure.add_scatter(y=heights, text=shares, textposition="top center", hoverinfo="skip", **text)
    text |= {"text": [theme.wrapped(name, LETTERS // (len(blocks) + 1)) for name in blocks]}
    text |= {"textposition": "bottom center", "hoverinfo": "none", "cliponaxis": False}
    places = np.arange(len(blocks))
    figure.add_scatter(x=places, y=0 * places + NAMES_AT, customdata=list(blocks), **text)
    survey, lowest = ClassSurvey.find(run, index) if other is None else None, ERRORS_AT / 2
    errors = np.array([np.take(survey.errors, own).sum() for own in blocks.values() if survey])
    if errors.max(initial=0) > 0:
        figure.add_trace(_error_bars(errors).update(width=width / 2))
        lowest = ERRORS_AT

    names = " and of ".join(label(run.classes[at]) for at in (index, other) if at is not None)
    title = f"From the input → to the score of {names}"
    title += f" (a square stands for {each} units)" if each > 1 else ""
    figure.update_xaxes(range=[-0.6, len(blocks) - 0.4], tickvals=[], zeroline=False)
    figure.update_yaxes(range=[lowest, 1.12], visible=False)
    figure.update_layout(barmode="overlay", legend_traceorder="normal", dragmode=False)
    return styled(figure, x=title, height=round(100 + HEIGHT * (1.12 - lowest)))


def _legend(run: StoredRun, index: int, other: int | None) -> list[tuple[str, str]]:
    """A name and a colour for each of `units.roles`."""
    colours = class_colours(len(run.classes))
    own, most = colours[index], "shared with most" if len(run.classes) > 2 else "shared"
    if other is None:
        shared = [("shared with a few", faded(own, 0.72)), (most, faded(own, 0.46))]
        return [("kept alone", own), *shared, ("cut", CUT)]
    first, second = (f"only {label(run.classes[at])}" for at in (index, other))
    theirs = colours[other] if colours[other] != own else colours[index - 1]
    return [(first, own), ("both", faded(MUTED, 0.6)), (second, theirs), ("neither", CUT)]


def _grid(place: int, count: int, across: int, square: np.ndarray) -> np.ndarray:
    """[square, 2] the middle of each one's lower edge. They fill a block from its bottom."""
    row, column = np.divmod(np.arange(count), across)
    return np.column_stack([column - (across - 1) / 2, row]) * square + [place, 0]


def _ribbon(widths: np.ndarray, heights: np.ndarray, colour: str) -> go.Scatter:
    """From each block to the next."""
    way = np.linspace(0, 1, 16)
    eased, x, y = way**2 * (3 - 2 * way), [], []
    for at in range(len(heights) - 1):
        start, end = at + widths[at] / 2, at + 1 - widths[at + 1] / 2
        x += [start, *(start + way * (end - start)), end, None]
        y += [0, *(heights[at] + eased * (heights[at + 1] - heights[at])), 0, None]
    quiet = {"mode": "none", "hoverinfo": "skip", "showlegend": False}
    return go.Scatter(x=x, y=y, fill="toself", fillcolor=colour, **quiet)


def _error_bars(errors: np.ndarray) -> go.Bar:
    """What they leave of 100% lies in the refitted head and in the rivals' components."""
    bars = go.Bar(y=ERRORS_HEIGHT * errors.clip(min=0) / errors.max(), base=ERRORS_AT)
    bars.update(text=[f"{share:z.0%}" for share in errors], textposition="outside")
    bars.update(marker={"color": faded(BAD, 0.85), "line_width": 0}, textfont_size=12)
    name = f"share of its error; head and rivals have {1 - errors.sum():z.0%}"
    return bars.update(name=name, hoverinfo="skip")
