"""Choosing among the boundary inputs: by filter, by slice, or on the map."""

import numpy as np
import streamlit as st

from pages.common import chart, guard, job_panel, plain, session, submit
from pages.common.display import bring_into_view
from pages.common.jobs import claimed
from pages.common.sample_list import pair_picker, select_sample
from pages.common.url_controls import picker, read
from saved_engine.analysis import samples, slices
from saved_engine.analysis.input_map import map_of
from saved_engine.core_jobs import MapJob
from saved_engine.figures import boundary
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun


def filters(run: StoredRun) -> Evidence:
    way = st.session_state.get("by") or read("by", slices.ways(run), slices.BY_CLASS)
    members = slices.members(run, way if way in slices.ways(run) else slices.BY_CLASS)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="small"):
        pair_picker(run, optional=True)
        value, search = picker(plain(way), list(members), "slice", None), ""
        if (run.data.rows["text"] != "").any():
            title = "Search the texts" if run.data.kind.has_tokens else "Search the file names"
            search = st.text_input(title, key="search", bind="query-params", width=200)
        flips = st.toggle("Disagreements only", key="flips", bind="query-params")
    shown = samples.chosen(run, pair=session.now().selection.pair, flips=flips, search=search)
    return shown if value is None else shown[np.isin(shown.rows, members[value])]


def by_slice(run: StoredRun) -> None:
    st.subheader("Which inputs flip", anchor=False)
    table = slices.disagreement_by(run, picker("Disagreement by", slices.ways(run), "by"))
    figure = boundary.slices(table, run.contract.epsilon)
    hint = "Click a dot to list its inputs."
    chart(figure, hint, key="slices", on_click=lambda at: _select_slice(table.index[at]))


def _select_slice(value: str) -> None:
    st.session_state.update(slice=value, list="Table")
    session.select("sample", None)
    bring_into_view("inputs")


def input_map(run: StoredRun, shown: Evidence, row: int) -> None:
    layout = map_of(run)
    asked = st.session_state.setdefault("maps-asked", set())
    if layout.method != "UMAP" and run.plan.subject not in asked:
        asked.add(run.plan.subject)
        with guard():
            submit(MapJob(run.root.id), label="Laying out the UMAP map", slot="map")
    reading = f"{layout.method}, of the closest calls and a sample of the rest. Click any point."
    chart(boundary.input_map(run, layout, shown, row), reading, key="map", on_click=select_sample)
    if claimed("map"):
        job_panel("map")
