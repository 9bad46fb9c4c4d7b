"""Figures as SVG and PNG files, by Plotly's own exporter."""

import importlib.util
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from saved_engine.errors import InputError
from saved_engine.figures.theme import MUTED
from saved_engine.options import sort_options
from saved_engine.storage.outputs import Output

FORMATS = {"svg": {"format": "svg"}, "png": {"format": "png", "scale": 2}}
WIDTH, HEADING, LETTERS = 1_100, 100, 160  # pixels, pixels, and in a line of the caption


def save_figures(
    figures: Mapping[str, go.Figure],
    out: str | Path,
    formats: Sequence[str] = tuple(FORMATS),
    force: bool = False,
    **unknown: Any,
) -> list[Path]:
    """Write each as NAME.svg and NAME.png in the folder `out`, under its title."""
    sort_options(unknown)
    if not formats or not set(formats) <= set(FORMATS):
        raise InputError(f"Figures are saved as svg or png, and not as '{','.join(formats)}'.")
    if not importlib.util.find_spec("kaleido"):
        raise InputError("Saving figures needs another package: pip install kaleido.")
    from kaleido import errors, write_fig_from_object_sync

    files = [(name, suffix) for name in figures for suffix in formats]
    outputs = [Output.at(Path(out, ".".join(file)), "figure", force) for file in files]
    with tempfile.TemporaryDirectory() as work:
        wanted = [
            {"fig": _titled(figures[name]), "path": Path(work, f"{at}.{to}"), "opts": FORMATS[to]}
            for at, (name, to) in enumerate(files)
        ]
        try:  # it would otherwise fetch MathJax from the network
            write_fig_from_object_sync(wanted, kopts={"mathjax": False}, cancel_on_error=True)
        except errors.ChromeNotFoundError as error:
            raise InputError("Saving figures needs Chrome. Run plotly_get_chrome.") from error
        return [to.write(one["path"].read_bytes()) for to, one in zip(outputs, wanted, strict=True)]


def _titled(figure: go.Figure) -> go.Figure:
    made, own = go.Figure(figure), figure.layout
    made.update_layout(template="plotly_white", width=own.width or WIDTH)
    if isinstance(own.meta, dict):
        reading = "<br>".join(textwrap.wrap(own.meta["reading"], LETTERS))
        made.update_layout(title={"x": 0.02, "y": 1, "yanchor": "top", "pad": {"t": 34}})
        made.layout.title.subtitle = {"text": reading, "font": {"size": 13, "color": MUTED}}
        made.update_layout(title_text=f"<b>{own.meta['title']}</b>", height=own.height + HEADING)
        made.update_layout(margin={"t": own.margin.t + HEADING, "l": 30, "r": 30})
    return made
