"""The paper's tasks, solved as the controls move."""

import streamlit as st

from pages.common import chart, guard, store
from pages.common.url_controls import KEPT
from pages.kernel_sections import controls
from saved_engine.labs.kernel import conjunctions, figures, maps, readouts, salience, tasks, theory

CLASS_DESIGNS = {
    "5 + 5, one anchor each": ((5, 5), 1),
    "5 + 5, four anchors each": ((5, 5), 4),
    "2 + 2, one anchor each": ((2, 2), 1),
    "3 + 3 + 3, one anchor each": ((3, 3, 3), 1),
}


def addition() -> None:
    st.markdown(
        "**Memorisation leaks.** Two symbols stand for numbers, and the target is their sum. "
        "Training shows only the pairs that hold an *anchor*. Part of each answer is stored under "
        "the whole pair, where a new pair cannot reach it, so every unseen sum comes out too small."
    )
    with controls.row():
        anchors = st.multiselect("Anchors", tasks.PAPER_VALUES, [0], key="anchors", **KEPT)
        saliences = controls.representation(2)
    fit = readouts.fit(tasks.addition(anchors=anchors), saliences)
    single = float(saliences[0])
    line, slope = theory.unseen_line(fit), theory.leak_slope(single, len(anchors))
    with st.container(horizontal=True):
        controls.metric("Slope on test items", f"{line.slope:.3f}" if line else "undefined")
        controls.metric(
            "By the formula", f"{slope:.3f}", help="p·S / (1 + (p − 2)·S), for p anchors"
        )
        controls.metric("Offset", f"{line.offset:.3f}" if line else "undefined")
        controls.salience_metrics(saliences)
    left, right = st.columns(2, gap="large")
    with left:
        chart(
            figures.sums_against_truth(fit, slope),
            "Training sums are exact. Test sums fall on a flatter line, shifted if the anchors "
            "are lopsided.",
            key="addition-sums",
            on_click=lambda item: controls.choose_item("addition", item),
        )
    with right:
        chart(
            figures.leak_curves(single, len(anchors)),
            "More anchors, or more salient components, leak less. Which anchors does not matter.",
        )
    controls.item_explorer(fit, "addition")


def context() -> None:
    st.markdown(
        "**Shortcuts win.** The context says whether *a* or *b* decides the label. CD-1, CD-2 and "
        "CD-3 hold out ever larger blocks. In CD-3, context + a + b with no conjunction separates "
        "the training items, and is wrong on every test item."
    )
    with controls.row():
        name = controls.choice("Task", theory.CONTEXT_TASKS, "task", "CD-3")
        readout = controls.choice(
            "Readout",
            readouts.READOUTS,
            "readout",
            format_func=controls.READOUT_NAMES.get,
            help="Min-norm must hit ±1 exactly, as the shortcut cannot, so it hides the failure.",
        )
        saliences = controls.representation(3)
    left, right = st.columns(2, gap="large", vertical_alignment="center")
    with left:
        chart(
            figures.phase_map(maps.stored_margins(store(), readout)[name], saliences),
            f"Blue representations solve {name}; crossed ones fail. "
            "Click a cell to move the sliders there.",
            key="phase-map",
            on_click=_move_sliders,
        )
    with right:
        st.markdown("All of a task's test items share one margin, so all are right or all wrong.")
        with st.container(horizontal=True):
            for task in theory.CONTEXT_TASKS:
                _margin_metric(task, saliences, readout)
        with st.container(horizontal=True):
            controls.salience_metrics(saliences)
    fit = readouts.fit(tasks.context(theory.CONTEXT_TASKS[name]), saliences, readout)
    controls.item_explorer(fit, "context")


def transitivity() -> None:
    st.markdown(
        "**Two tasks that look alike.** From neighbours alone, *ordering* can be learned as a rank "
        "per object, which is additive. *Equivalence* asks whether two objects share a class, "
        "and no sum of one term per object can say that."
    )
    with controls.row():
        objects = st.slider("Objects to order", 3, 12, 7, key="objects", **KEPT)
        design = st.selectbox("Classes for equivalence", CLASS_DESIGNS, key="classes", **KEPT)
        saliences = controls.representation(2)
    st.subheader("Ordering: does the first come before the second?", anchor=False)
    _transitive(tasks.ordering(objects), saliences, "ordering")
    with st.expander("The ranks behind these predictions"):
        chart(
            figures.ranks(objects, float(saliences[0])),
            "A test pair is predicted as the difference of two ranks. Memorisation flattens the "
            "ranks, and keeps their order.",
        )
    st.subheader("Equivalence: are the two in the same class?", anchor=False)
    with guard():
        _transitive(tasks.equivalence(*CLASS_DESIGNS[design]), saliences, "equivalence")


def depth() -> None:
    st.markdown(
        "**Depth turns a representation into a look-up table.** Each wide random ReLU layer moves "
        "salience from single components to conjunctions, and in the end to the whole item."
    )
    with controls.row():
        n_components = controls.choice("Components", (2, 3, 4, 5), "components", 3)
        layers = controls.depth_slider()
    with st.container(horizontal=True):
        controls.salience_metrics(salience.relu_saliences(layers, n_components))
    left, right = st.columns(2, gap="large")
    with left:
        chart(
            figures.salience_by_depth(n_components, layers),
            "Each band is all the conjunctions of one size. The dotted line is your depth.",
        )
    with right:
        chart(
            figures.margin_by_depth(maps.stored_margins(store(), "depth"), layers),
            "The context tasks, with three components. CD-3 is solved only in the middle range of "
            "depths where pairs are salient enough.",
        )


def _transitive(task: tasks.Task, saliences: tasks.Floats, key: str) -> None:
    fit = readouts.fit(task, saliences)
    with st.container(horizontal=True):
        controls.metric("Test accuracy", f"{fit.accuracy:.0%}", help="A tie scores a half.")
        controls.metric("Ties", f"{fit.ties} of {task.test.sum()}")
        controls.metric("Solvable by a kernel", "Yes" if conjunctions.solvable(task) else "No")
    controls.item_explorer(fit, key)


def _margin_metric(task: str, saliences: tasks.Floats, readout: str) -> None:
    try:
        margin = theory.context_margin(theory.CONTEXT_TASKS[task], saliences, readout)
        shown, word = f"{margin:+.3f}", readouts.outcome(margin)
    except readouts.UnfittableError:
        shown, word = "none", "cannot be fitted"
    colour = {"correct": "green", "wrong": "red"}.get(word, "orange")
    controls.metric(f"{task} margin", shown, delta=word, delta_color=colour, delta_arrow="off")


def _move_sliders(saliences: list[float]) -> None:
    st.session_state["source"] = controls.SOURCES[0]
    for size, value in enumerate(saliences, start=1):
        st.session_state[controls.salience_key(size, 3)] = round(value, 6)
