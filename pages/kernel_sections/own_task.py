"""The user's own task."""

import re
from collections.abc import Callable
from itertools import product

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.common import chart, is_visitor, plain, widgets
from pages.common.url_controls import remember, remembered
from pages.kernel_sections import controls
from saved_engine.labs.kernel import analysis, conjunctions, readouts, task_tables, tasks
from saved_engine.labs.kernel.columns import named
from saved_engine.labs.kernel.conjunctions import Determination
from saved_engine.labs.kernel.item_figures import determination_grid, fits_a_grid
from saved_engine.labs.kernel.tasks import Task
from saved_engine.storage.folders import digest

MARKED = "cells"  # in the URL, as in 0.0_0.1


def draw() -> None:
    st.markdown(
        "**What can be learned from these training items?** A test item is *determined* when all "
        "the additive fits of the training items agree on it."
    )
    ways = {"Mark a grid": _grid} | ({} if is_visitor() else {"Upload a table": _table})
    ways[widgets.choice("Task", ways, "way")]()


def _grid() -> None:
    def mark(cells: set[tuple[int, int]]) -> None:
        remember(MARKED, "_".join(f"{row}.{column}" for row, column in sorted(cells)) or "none")

    def pattern(name: str) -> set[tuple[int, int]]:
        return {cell for cell in product(range(size), range(size)) if tasks.PATTERNS[name](*cell)}

    with controls.row("bottom"):
        rule = widgets.select("Target", tasks.RULES, "rule")
        size = widgets.number(st.slider, "Values per component", (3, 10), "size", 6)
        if start := st.menu_button("Start again from", list(tasks.PATTERNS), key="pattern"):
            mark(pattern(start))
    written = remembered(MARKED)
    marked = {(int(row), int(column)) for row, column in re.findall(r"(\d)\.(\d)", written or "")}
    marked = marked if written else pattern("Corner")
    task = tasks.on_grid(rule, size, marked)
    found = conjunctions.determination(task)
    reading = (
        "Click a cell to put it into training or take it out. A cell is determined when a chain "
        "of training cells links its row to its column."
    )
    with _answers(task, found, reading, lambda item: mark(marked ^ {divmod(item, size)})):
        controls.download("Download this task as a table", task_tables.from_task(task), "task.csv")
    _predictions(task, found, "own")


def _table() -> None:
    label = "A row per item: a column per component, then `target`, then `split` (train or test)"
    example = task_tables.from_task(tasks.context("CD-3"))
    data, name, key = controls.table_file(label, "table", example)
    table = task_tables.read_items(data, name)
    with controls.row():
        likely = task_tables.likely_components(table, name)
        components = widgets.select_many("Components", named(table), f"components-{key}", likely)
        task = task_tables.to_task(table, name, components)
        key, names = digest(key, components)[:6], analysis.subset_names(task)
        label, simplest = "Conjunctions that a fit may use", conjunctions.simplest_family(task)
        family = widgets.select_many(label, names, f"family-{key}", simplest, names.__getitem__)
    found = conjunctions.determination(task, family)
    reading = "Each cell is an item, with its target. Fewer conjunctions determine more."
    _answers(task, found, reading)
    _predictions(task, found, key)


def _answers(
    task: Task, found: Determination, reading: str, on_click: Callable[[int], None] | None = None
) -> DeltaGenerator:
    """The grid of items, if they fit one, beside the column of answers that is returned."""
    *beside, words = st.columns(1 + fits_a_grid(task), gap="large", vertical_alignment="center")
    if beside:
        with beside[0]:
            chart(determination_grid(task, found), reading, key="marking-grid", on_click=on_click)
    for question, answer, reason in analysis.answers(task, found):
        words.metric(question, answer)
        words.caption(plain(reason))
    return words


def _predictions(task: Task, found: Determination, key: str) -> None:
    st.subheader("What a readout predicts", anchor=False)
    with controls.row():
        readout = controls.readout() if task.binary else "min-norm"
        saliences = controls.representation(len(task.components))
    fit = readouts.fit(task, saliences, readout)
    st.markdown(plain(analysis.describe_predictions(fit)))
    controls.item_explorer(fit, key)
    with st.expander("All test items"):
        table = analysis.prediction_table(fit, found)
        st.dataframe(table, hide_index=True)
        controls.download("Download the predictions", table, "predictions.csv")
