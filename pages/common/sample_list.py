"""Choosing among the boundary inputs: by filter, on the map, or in a table."""

import math
from functools import partial
from itertools import combinations
from typing import Any

import streamlit as st

from pages.common import chart, claimed, guard, job_panel, session, submit
from pages.common.display import ticked_table
from pages.common.url_controls import showing_one_of
from saved_engine.analysis import samples
from saved_engine.analysis.input_map import map_of
from saved_engine.core_jobs import MapJob
from saved_engine.data.tables import to_csv
from saved_engine.figures import boundary
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import StoredRun

THUMBNAILS_A_PAGE = 60
MOST_PAIRS = 200


def filters(run: StoredRun) -> Evidence:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        pair_picker(run, optional=True)
        flips = st.toggle("Disagreements only", key="flips", bind="query-params")
        search = ""
        if (run.data.rows["text"] != "").any():
            title = "Search the texts" if run.data.kind.has_tokens else "Search the file names"
            search = st.text_input(title, key="search", bind="query-params", width=260)
    return samples.chosen(run, pair=session.now().selection.pair, flips=flips, search=search)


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

    st.selectbox(
        "Competing classes",
        format_func=named,
        **showing_one_of(options, "pair-picker", chosen, partial(session.select, "pair")),
        placeholder="All",
        width=300,
    )


def input_map(run: StoredRun, shown: Evidence, row: int) -> None:
    layout = map_of(run)
    asked = st.session_state.setdefault("maps-asked", set())
    if layout.method != "UMAP" and run.plan.subject not in asked:
        asked.add(run.plan.subject)
        with guard():
            submit(MapJob(run.root.id), label="Laying out the UMAP map", slot="map")
    reading = f"{layout.method}, of the closest calls and a sample of the rest. Click any point."
    chart(boundary.input_map(run, layout, shown, row), reading, key="map", on_click=_select)
    if claimed("map"):
        job_panel("map")


def table(
    run: StoredRun, shown: Evidence, hidden: tuple[str, ...] = ("differs",), height: int = 360
) -> None:
    if not len(shown):
        st.caption("There is no such boundary input.")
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
    elif run.data.kind.has_tokens:
        columns["input"] = st.column_config.TextColumn(width=260)

    ticked = session.now().selection.sample
    ticked_table(visible, ticked, _select, key="samples", column_config=columns, height=height)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"{len(visible):,} of {len(frame):,}, the surest flips first. Tick one to select it."
        )
        st.download_button(
            "Download CSV",
            lambda: to_csv(samples.table(run.shareable(), shown)),
            "samples.csv",
            "text/csv",
            help=inside("report"),
        )


def counts(run: StoredRun) -> None:
    pairs, searches = samples.pair_counts(run), run.searches
    names = [
        f"{run.classes[a]}, {run.classes[b]}"
        for a, b in zip(pairs["first"], pairs["second"], strict=True)
    ]
    st.dataframe(
        pairs.assign(classes=names)[["classes", "inputs", "flips"]], hide_index=True, height=360
    )
    training, stress, ball = searches.training, searches.stress, searches.ball
    norm = "L∞" if ball.norm == "linf" else "L2"
    st.caption(
        f"PGD and bisection made {training.found:,} points from fit inputs for learning "
        f"({training.failed:,} searches failed), and {stress.found:,} from held-out inputs "
        f"for the stress set ({stress.failed:,} failed), within {norm} distance "
        f"{ball.radius:.3g}."
    )


def _select(row: Any) -> None:
    session.select("sample", int(row))
