"""Putting things on a page: its heading, charts, errors and users' text."""

import re
import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from saved_engine.errors import InputError, explain
from saved_engine.paths import DASHBOARD


def setup(title: str, lede: str | None = None) -> None:
    """Every page starts with this call.

    A fresh server runs a deep-linked page without `app.py` until navigation has been declared
    once. So run `app.py` from here, which draws this page in its frame.
    """
    if not st.session_state.pop("through_app", False):
        runpy.run_path(str(DASHBOARD / "app.py"))
        st.stop()
    st.title(title, anchor=False)
    if lede:
        st.markdown(lede)


def plain(text: object) -> str:
    """A user's text, made inert for everything in Streamlit that reads Markdown."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
    # Links, emoji and icons are found after unescaping; an invisible joiner breaks them up.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)


@contextmanager
def guard() -> Iterator[None]:
    """Show bad input as a message, and go on after the block."""
    try:
        yield
    except (InputError, OSError) as error:
        st.error(plain(explain(error)), icon=":material/error:")


def chart(
    figure: go.Figure,
    how_to_read: str,
    *,
    key: str | None = None,
    on_click: Callable[[Any], None] | None = None,
) -> None:
    """Draw a figure over one line on how to read it.

    `on_click` gets the `customdata` of a clicked point, and needs a `key`. It has to copy what it
    wants to keep: a chart forgets its selection whenever the figure changes.
    """

    def clicked() -> None:
        points = st.session_state[str(key)].selection.points
        if on_click and points and "customdata" in points[0]:
            on_click(points[0]["customdata"])

    st.plotly_chart(
        figure,
        key=key,
        on_select=clicked if on_click else "ignore",
        selection_mode="points",
        alt=how_to_read,
        config={
            "displaylogo": False,
            "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"],
            "toImageButtonOptions": {"format": "svg"},
        },
    )
    st.caption(how_to_read)
