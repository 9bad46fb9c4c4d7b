"""Choosing among the boundary inputs: by pair of classes, or in a table."""

import math
from functools import partial
from itertools import combinations
from typing import Any

import streamlit as st

from pages.common import session
from pages.common.display import download, ticked_table
from pages.common.url_controls import showing_one_of
from saved_engine.analysis import samples
from saved_engine.data.tables import to_csv
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import StoredRun

THUMBNAILS_A_PAGE = 60
MOST_PAIRS = 200


def pair_picker(run: StoredRun, *, optional: bool, default: tuple[int, int] | None = None) -> None:
    """The choice is kept in the URL and follows the visitor from page to page."""
    chosen = session.now().selection.pair or default
    if len(run.classes) ** 2 < 2 * MOST_PAIRS:
        pairs = list(combinations(range(len(run.classes)), 2))
    else:
        counts = samples.pair_counts(run)[:MOST_PAIRS]
        pairs = list(zip(counts["first"].tolist(), counts["second"].tolist(), strict=True))
    options = dict.fromkeys([None, *pairs, chosen] if optional else [*pairs, chosen])

    def named(pair: tuple[int, int] | None) -> str:
        return " and ".join(run.classes[index] for index in pair) if pair else "All"

    choice = showing_one_of(options, "pair-picker", chosen, partial(session.select, "pair"), named)
    st.selectbox("Competing classes", placeholder="Any", width=250, **choice)


def table(
    run: StoredRun, shown: Evidence, hidden: tuple[str, ...] = ("differs",), height: int = 360
) -> None:
    if not len(shown):
        st.caption("There is no such input.")
        return
    frame = samples.table(run, shown)
    columns: dict[str, Any] = {"margin": st.column_config.NumberColumn(format="%.2f")}
    columns |= dict.fromkeys(hidden)
    visible = frame
    if run.kind.is_drawn:
        pages = math.ceil(len(frame) / THUMBNAILS_A_PAGE)
        page = st.number_input(f"Page, of {pages}", 1, pages, width=150) if pages > 1 else 1
        visible = frame[(page - 1) * THUMBNAILS_A_PAGE :][:THUMBNAILS_A_PAGE]
        visible.insert(0, "image", [run.data.shown(row, 48) for row in visible.index])
        columns["image"] = st.column_config.ImageColumn()
        columns |= {} if frame["input"].any() else {"input": None}
    else:
        columns["input"] = st.column_config.TextColumn(width=260)

    ticked = session.now().selection.sample
    ticked_table(
        visible, ticked, select_sample, key="samples", column_config=columns, height=height
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{len(visible):,} of {len(frame):,}, the surest flips first. Tick to select.")
        file: Any = {"name": "samples.csv", "type": "secondary", "help": inside("report")}
        download("Download CSV", lambda: to_csv(samples.table(run.shareable(), shown)), **file)


def select_sample(row: Any) -> None:
    session.select("sample", int(row))
