"""The paper's tasks, solved as the controls move."""

import streamlit as st

from pages.common import chart, store, widgets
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
        "**Memorisation shrinks unseen sums.** Two symbols stand for numbers, and the target is "
        "their sum. Training shows only the pairs that hold an *anchor* value. Part of each answer "
        "is memorised for that very pair, so every unseen sum comes out too small."
    )
    with controls.row():
        anchors = widgets.select_many("Anchors", tasks.PAPER_VALUES, "anchors", [0])
        saliences = controls.representation(2)
    fit = readouts.fit(tasks.addition(anchors=anchors), saliences)
    single = float(saliences[0])
    line, slope = fit.line, theory.predicted_slope(single, len(anchors))
    with st.container(horizontal=True):
        controls.metric("Slope on test items", f"{line.slope:.3f}" if line else "undefined")
        controls.metric("By the formula", f"{slope:.3f}", help="p·S / (1 + (p − 2)·S), p anchors")
        controls.metric("Offset", f"{line.offset:.3f}" if line else "undefined")
        controls.salience_metrics(saliences)
    left, right = st.columns(2, gap="large")
    with left:
        reading = "Test sums fall on a flatter line, shifted if the anchors are asymmetric."
        chart(figures.sums_against_truth(fit.task, fit.predictions[None]), reading)
    with right:
        reading = "More anchors, or more salient components, bring the slope closer to 1."
        chart(figures.slope_curves(single, len(anchors)), reading)
    controls.item_explorer(fit, "addition")


def context() -> None:
    st.markdown(
        "**Readouts take shortcuts.** The context says whether *a* or *b* decides the label. CD-1, "
        "CD-2 and CD-3 hold out ever larger blocks. In CD-3, context + a + b with no conjunction "
        "separates the training items, and is wrong on every test item. The min-norm readout must "
        "hit ±1 exactly, which this shortcut cannot, so it may hide the failure."
    )
    with controls.row():
        name = widgets.choice("Task", tasks.CONTEXT_TASKS, "task", "CD-3")
        readout = controls.readout()
        saliences = controls.representation(3)
    left, right = st.columns(2, gap="large", vertical_alignment="center")
    with left:
        chart(
            figures.phase_map(maps.stored_margins(store(), readout)[name], saliences),
            f"Blue cells solve {name}; crossed ones fail. Click one to move the sliders there.",
            key="phase-map",
            on_click=controls.set_saliences,
        )
    with right:
        st.markdown(
            "The *margin* is label × prediction. A task's test items all have the same one."
        )
        with st.container(horizontal=True):
            for task in tasks.CONTEXT_TASKS:
                _margin_metric(task, saliences, readout)
        with st.container(horizontal=True):
            controls.salience_metrics(saliences)
    fit = readouts.fit(tasks.context(name), saliences, readout)
    controls.item_explorer(fit, "context")


def transitivity() -> None:
    st.markdown(
        "**Two tasks that look alike.** From neighbours alone, *ordering* can be learned as a rank "
        "per object, which is additive. *Equivalence* asks whether two objects share a class, "
        "and no sum of one term per object can say that."
    )
    with controls.row():
        objects = widgets.number(st.slider, "Objects to order", (3, 12), "objects", 7)
        design = widgets.select("Classes for equivalence", CLASS_DESIGNS, "classes")
        saliences = controls.representation(2)
    st.subheader("Ordering: does the first come before the second?", anchor=False)
    _transitive(tasks.ordering(objects), saliences, "ordering")
    st.subheader("Equivalence: are the two in the same class?", anchor=False)
    _transitive(tasks.equivalence(*CLASS_DESIGNS[design]), saliences, "equivalence")


def depth() -> None:
    st.markdown(
        "**Depth turns a representation into a look-up table.** Each wide random ReLU layer moves "
        "salience from single components to conjunctions, and in the end to the whole item."
    )
    with controls.row():
        n_components = widgets.choice("Components", (2, 3, 4, 5), "components", 3)
        layers = controls.depth_slider()
    with st.container(horizontal=True):
        controls.salience_metrics(salience.relu_saliences(layers, n_components))
    left, right = st.columns(2, gap="large")
    with left:
        shares = figures.similarity_shares(maps.DEPTHS, maps.depth_saliences(n_components), "Depth")
        chart(shares.update_layout(bargap=0), "Each band is all conjunctions of one size.")
    with right:
        chart(
            figures.margin_by_depth(maps.stored_margins(store(), "depth"), layers),
            "A context task is solved above 0. The dotted line is your depth.",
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
        margin = theory.context_margin(task, saliences, readout)
        shown, word = f"{margin:+.3f}", readouts.outcome(margin)
    except readouts.UnfittableError:
        shown, word = "none", "cannot be fitted"
    colour = {"correct": "green", "wrong": "red"}.get(word, "orange")
    controls.metric(f"{task} margin", shown, delta=word, delta_color=colour, delta_arrow="off")
