"""The user's own task."""

import re

import numpy as np
import pandas as pd
import streamlit as st

from pages.common import chart, guard, is_visitor, plain
from pages.common.uploads import kept_upload
from pages.common.url_controls import KEPT, remember, remembered
from pages.kernel_sections import controls
from saved_engine.data.tables import to_csv
from saved_engine.labs.kernel import conjunctions, custom, item_figures, readouts, tasks
from saved_engine.labs.kernel.columns import named
from saved_engine.storage.folders import digest

WAYS = ("Mark a grid", "Upload a table")
MARKED = "cells"  # in the URL, as in 0.0_0.1


def draw() -> None:
    st.markdown(
        "**What can be learned from these training items?** A test item is *determined* when all "
        "the additive fits of the training items agree on it."
    )
    if (
        is_visitor()
        or controls.choice("Task", WAYS, "way", label_visibility="collapsed") == WAYS[0]
    ):
        _grid()
    else:
        _table()


def _grid() -> None:
    with controls.row():
        rule = st.selectbox("Target", custom.RULES, key="rule", **KEPT)
        size = st.slider("Values per component", 3, 10, 6, key="size", **KEPT)
        st.pills("Start again from", custom.PATTERNS, key="pattern", on_change=_restart)
    task = custom.grid_task(rule, size, _marked())

    def toggle(item: int | list[int]) -> None:
        _mark(_marked() ^ {divmod(int(np.ravel(item)[0]), size)})

    left, right = st.columns(2, gap="large", vertical_alignment="center")
    with left:
        chart(
            item_figures.determination_grid(task, conjunctions.determination(task, [(0,), (1,)])),
            "Click a cell to put it into training or take it out. A cell is determined when a "
            "chain of training cells links its row to its column.",
            key="marking-grid",
            on_click=toggle,
        )
    with right:
        analysis = custom.analyse(task)
        _verdict(analysis)
        _download("Download this task as a table", custom.task_table(task), "task.csv")
    _predictions(analysis, "own")


def _marked() -> set[tuple[int, int]]:
    if (written := remembered(MARKED)) is None:
        return custom.pattern_cells("Corner", st.session_state["size"])
    return {(int(row), int(column)) for row, column in re.findall(r"(\d)\.(\d)", written)}


def _mark(cells: set[tuple[int, int]]) -> None:
    remember(MARKED, "_".join(f"{row}.{column}" for row, column in sorted(cells)) or "none")


def _restart() -> None:
    _mark(custom.pattern_cells(st.session_state["pattern"], st.session_state["size"]))
    st.session_state["pattern"] = None


def _table() -> None:
    example = custom.task_table(tasks.context(3))
    with controls.row("bottom"):
        upload = kept_upload(
            "A row per item: a column per component, then `target`, then `split` (train or test)",
            "table",
        )
        _download("Download an example", example, "context-task.csv")
    if upload is None:
        st.caption("Until you upload a table, this shows the example: the context task CD-3.")
    name = upload.name if upload else "the example"
    table = custom.read_items(upload.read_bytes(), name) if upload else example
    with controls.row():
        components = st.multiselect(
            "Components", named(table), custom.likely_components(table, name)
        )
        task = custom.table_task(table, name, components)
        family = st.multiselect(
            "Conjunctions that an additive fit may use",
            [custom.family_name(task, J) for J in conjunctions.subsets(len(components))],
            [custom.family_name(task, J) for J in custom.simplest_family(task)],
        )
    analysis = custom.analyse(task, custom.named_family(task, family))
    if item_figures.fits_a_grid(task):
        left, right = st.columns(2, gap="large", vertical_alignment="center")
        with left:
            chart(
                item_figures.determination_grid(task, analysis.determination),
                "Each cell is an item, with its target. Fewer conjunctions determine more items.",
            )
    else:
        right = st.container()
    with right:
        _verdict(analysis)
    _predictions(analysis, f"table-{digest(name, components)}")


def _verdict(analysis: custom.Analysis) -> None:
    answer = {True: "Yes", False: "No", None: "Unknown"}[analysis.solvable]
    with st.container(horizontal=True):
        controls.metric(
            "Test items determined", f"{analysis.n_determined} of {analysis.task.test.sum()}"
        )
        controls.metric("Solvable by a kernel", answer)
    st.markdown(plain(analysis.on_determining()))
    st.markdown(analysis.on_solving())


def _predictions(analysis: custom.Analysis, key: str) -> None:
    task, readout = analysis.task, "min-norm"
    st.subheader("What a readout predicts", anchor=False)
    with guard():
        with controls.row():
            if task.binary:
                names = controls.READOUT_NAMES
                readout = controls.choice("Readout", names, "readout", format_func=names.get)
            saliences = controls.representation(len(task.components))
        fit = readouts.fit(task, saliences, readout)
        st.markdown(plain(custom.on_predictions(fit)))
        controls.item_explorer(fit, key)
        with st.expander("All test items"):
            table = custom.unseen_table(analysis, fit)
            st.dataframe(table, hide_index=True)
            _download("Download the predictions", table, "predictions.csv")


def _download(label: str, table: pd.DataFrame, name: str) -> None:
    st.download_button(label, to_csv(table), name, "text/csv", on_click="ignore")
