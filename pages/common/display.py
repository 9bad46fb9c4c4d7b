"""Putting things on a page: its heading, charts, errors and users' text."""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from pages.common.services import is_visitor, run_script, store
from saved_engine.errors import InputError, explain
from saved_engine.paths import DASHBOARD
from saved_engine.storage.folders import digest


def setup(title: str, lede: str | None = None) -> None:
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
        show_error(explain(error))


def show_error(message: str) -> None:
    """Visitors are not told where the owner keeps things."""
    if is_visitor():
        message = message.replace(str(store().home), "the store").replace(str(DASHBOARD), "SAVED")
    st.error(plain(message), icon=":material/error:")


def download(label: str, make: Callable[[], str | bytes], name: str, **look: Any) -> None:
    """Streamlit calls `make` on the click, outside the script, and would not say why it failed."""
    attempts = st.session_state.setdefault(f"attempts-{name}", SimpleQueue())

    def attempt() -> str | bytes:
        attempts.put(file := ThreadPoolExecutor().submit(make))
        return file.result()

    look = {"type": "primary", "icon": ":material/download:"} | look
    if st.download_button(label, attempt, name, **look):
        with guard(), suppress(Empty):
            attempts.get(timeout=5).result()


def chart(
    figure: go.Figure,
    how_to_read: str = "",
    *,
    titled: bool = False,
    key: str | None = None,
    on_click: Callable[[Any], None] | None = None,
) -> None:
    """Draw a figure over one line on how to read it: its own caption, then `how_to_read`.

    `on_click` gets the `customdata` of a clicked point, and needs a `key`. It has to copy what it
    wants to keep: a chart forgets its selection whenever the figure changes.
    """

    def clicked() -> None:
        points = st.session_state[str(key)].selection.points
        if on_click and points and "customdata" in points[0]:
            on_click(points[0]["customdata"])

    own = figure.layout.meta if isinstance(figure.layout.meta, dict) else {}
    how_to_read = f"{own.get('reading', '')} {how_to_read}".strip()
    if titled:
        st.subheader(own["title"], anchor=False)
    st.plotly_chart(
        figure,
        key=key,
        on_select=clicked if on_click else "ignore",
        selection_mode="points",
        alt=how_to_read.replace("**", ""),
        config={
            "displaylogo": False,
            "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"],
        },
    )
    st.caption(how_to_read)


def bring_into_view(key: str) -> None:
    """Scroll to `in_view(key)` when it is next drawn."""
    st.session_state["scroll-to"] = key


@contextmanager
def in_view(key: str, *, border: bool = False) -> Iterator[None]:
    """A container that can be scrolled to."""
    with st.container(key=key, border=border):
        with st.container(key=f"hidden-place-{key}"):  # always there, so that nothing else moves
            if st.session_state.get("scroll-to") == key:
                del st.session_state["scroll-to"]
                found = f"document.querySelector('.st-key-{key}')"
                run_script(f"{found}.scrollIntoView(); // {time.time()}", f"scroll-{key}")
        yield


def ticked_table(
    frame: pd.DataFrame, ticked: object, on_tick: Callable[[Any], None], *, key: str, **more: Any
) -> None:
    """A table whose tick is always on the row with index `ticked`. `on_tick` gets a row's index.

    Streamlit keeps a tick by position, so each set of rows is a widget of its own.
    """
    key = f"{key}-{digest(frame.index.astype(str).tolist())}"
    rows = np.flatnonzero(frame.index == ticked)[:1].tolist()
    if st.session_state.get(key, {}).get("selection", {}).get("rows", []) != rows:
        st.session_state[key] = {"selection": {"rows": rows}}

    def picked() -> None:
        for at in st.session_state[key]["selection"]["rows"]:
            if at not in rows:  # the browser also reports the tick that we set
                on_tick(frame.index[at])

    options: dict[str, Any] = {"hide_index": True, "selection_mode": "single-row"} | more
    if "height" in more:  # which is the most that it may have
        options["height"] = min(more["height"], 38 + 35 * len(frame))
    st.dataframe(frame, key=key, on_select=picked, **options)
