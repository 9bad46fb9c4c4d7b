"""One look for every figure. Each colour reads on a light and on a dark background."""

import html
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import jinja2
import numpy as np
import plotly.graph_objects as go

Draw = TypeVar("Draw", bound=Callable[..., go.Figure])
ACCENT = "#3d7fd9"
SECOND = "#e08a1e"
GOOD = "#12a17b"
BAD = "#dc5545"
MUTED = "#8a919e"
CLEAR = "rgba(0, 0, 0, 0)"
BAND = "rgba(138, 145, 158, 0.16)"
PASSING = "rgba(18, 161, 123, 0.13)"
STATUS = {"pass": GOOD, "fail": BAD, "inconclusive": SECOND}
SEQUENTIAL = [[0, "rgba(61, 127, 217, 0.06)"], [1, "rgba(61, 127, 217, 1)"]]
DIVERGING = [[0, SECOND], [0.5, "rgba(138, 145, 158, 0.12)"], [1, ACCENT]]
BEHIND: dict[str, Any] = {"line_width": 0, "layer": "below"}  # for a band
MOST_TICKS, TALLEST = 81, 1_000

# Okabe and Ito's colour-blind-safe set without its black and yellow, then Paul Tol's muted set.
_CLASSES = (
    *("#0b7fc2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#999933"),
    *("#7a68c9", "#a5695a", "#aa4499", "#44aa99", "#cc6677", "#a6761d", "#c9b83a"),
)


def class_colours(count: int) -> list[str]:
    """A colour per class index. They repeat after 14, so a colour never stands without a name."""
    return [_CLASSES[index % len(_CLASSES)] for index in range(count)]


def faded(colour: str, opacity: float) -> str:
    return "rgba({}, {}, {}, {})".format(*bytes.fromhex(colour[1:]), opacity)


def label(text: object, limit: int | None = None) -> str:
    """A user's text, made inert for Plotly's HTML, templates and TeX."""
    shown = str(text)
    if limit is not None and len(shown) > limit:
        shown = shown[: limit - 1] + "…"
    return html.escape(shown, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def name_axis(names: Sequence[str]) -> dict[str, Any]:
    """Axis settings for rows or columns 0, 1, …. Of very many, only some are named."""
    ticks = range(0, len(names), 1 + len(names) // MOST_TICKS)
    text, size = [label(names[at], 80) for at in ticks], 13 if len(ticks) < MOST_TICKS / 2 else 9
    # Unless labels may overflow, Plotly measures each one again and again, for seconds.
    look = {"showgrid": False, "zeroline": False, "ticklabeloverflow": "allow"}
    look |= {"ticklabelstandoff": 4, "tickfont": {"size": size}}
    return {"tickvals": list(ticks), "ticktext": text, **look}


def wrapped(name: str, letters: int) -> str:
    """A name in lines, broken at spaces, or after dots and underscores."""
    spaced = re.sub(r"([._])(?=\D)", r"\1 ", name)
    lines = textwrap.wrap(spaced, letters, break_long_words=False, max_lines=4, placeholder="…")
    return "<br>".join(label(re.sub(r"([._]) ", r"\1", line)) for line in lines)


def whiskers(values: Any, lows: Any, highs: Any, **look: Any) -> dict[str, Any]:
    """Plotly's error bars, from the ends of each interval."""
    ends = {"array": np.subtract(highs, values), "arrayminus": np.subtract(values, lows)}
    return ends | {"thickness": 1.5} | look


def rows_height(rows: int, each: int = 28, frame: int = 110) -> int:
    return min(TALLEST, frame + each * max(rows, 4))


def captioned(title: str, reading: str) -> Callable[[Draw], Draw]:
    """The figure carries its title and a line on how to read it, for the pages and the report."""

    def decorate(draw: Draw) -> Draw:
        @wraps(draw)
        def drawn(*args: Any, **options: Any) -> go.Figure:
            return draw(*args, **options).update_layout(meta={"title": title, "reading": reading})

        return cast(Draw, drawn)

    return decorate


def styled(
    figure: go.Figure, *, x: str | None = None, y: str | None = None, height: int = 340, **more: Any
) -> go.Figure:
    """Give a figure its axis titles and the common layout; `more` goes to `update_layout`."""
    figure.update_layout(
        height=height,
        margin={"l": 10, "r": 10, "t": 34, "b": 10},
        legend={"orientation": "h", "yanchor": "bottom", "y": 1.01, "x": 0, "title": None},
        font={"size": 14},
        colorway=_CLASSES,
    )
    figure.update_xaxes(automargin=True, **({"title_text": x} if x else {}))
    figure.update_yaxes(automargin=True, **({"title_text": y} if y else {}))
    return figure.update_layout(**more)


def on_paper(figure: go.Figure) -> go.Figure:
    """Importing Streamlit swaps Plotly's default template for one that only its pages can draw."""
    return figure.update_layout(template="plotly_white")


def for_paper(figures: dict[str, go.Figure]) -> dict[str, go.Figure]:
    return {name: on_paper(figure) for name, figure in figures.items()}


def as_chart(figure: go.Figure, name: str | None = None, plotly: bool = False) -> dict[str, Any]:
    """Its `title`, `reading` and `html`. Plotly escapes its JSON for a script element."""
    config = {"displaylogo": False, "responsive": True}
    drawn = figure.to_html(config, include_plotlyjs=plotly, full_html=False, div_id=name)
    return figure.layout.meta | {"html": drawn}


def rendered(module: str, **values: Any) -> str:
    """The HTML template beside that module's file. It escapes whatever it is given."""
    text = Path(module).with_suffix(".html.jinja").read_text("utf-8")
    return jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined).render(values)
