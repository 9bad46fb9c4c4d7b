"""Fine-tuning one component, and what came of it."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from pages.common import chart, plain, read_only, store, submit, view
from pages.common.inputs import show_input
from pages.common.state import load
from pages.common.uploads import uploaded_data
from pages.component_tools.shared import follow, table
from saved_engine.components.repairs import STEPS, Repair, weakest_class
from saved_engine.errors import InputError
from saved_engine.figures import components as figures
from saved_engine.runs.run import Run

SLOT = "repair"
OWN, TYPED, UPLOADED = "Its own mistakes", "Typed sentences", "A file"
MOST_CHARACTERS = 20_000
INPUTS_SHOWN = 4


def draw(run: Run) -> None:
    st.markdown(
        "Teach one component some examples that it gets wrong. **No other component changes.** "
        "The result is a new run, shown beside fine-tuning the whole model on the same examples."
    )
    follow(SLOT)
    if done := Repair.find(run):
        _result(done)
        st.subheader("Repair further", anchor=False)
    _request(run)


def _request(run: Run) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        name = st.selectbox(
            "Component to repair",
            run.classes,
            weakest_class(run),
            help="It starts on the class with the lowest recall.",
        )
        steps = st.slider("Steps of fine-tuning", 20, 200 if read_only() else 600, STEPS, 20)
    with right:
        examples = _examples(run)
    if st.button("Repair", type="primary"):
        if not all(examples.values()):
            raise InputError(f"There are no examples yet. Give some, or choose “{OWN}”.")
        params = {"run": run.id, "contract": asdict(run.contract), "name": name, "steps": steps}
        submit("repair", params | examples, label=f"Repair of {name}", slot=SLOT)
        st.rerun()


def _examples(run: Run) -> dict[str, Any]:
    sources = [OWN, *[TYPED] * (run.manifest["inputs"] == "text"), *[UPLOADED] * (not read_only())]
    source = st.radio("Corrected examples", sources, horizontal=True)
    if source == TYPED:
        typed = st.text_area("Sentences of this class, one a line", max_chars=MOST_CHARACTERS)
        return {"texts": [line for line in typed.splitlines() if line.strip()]}
    if source == UPLOADED:
        path = uploaded_data("A table, an .npz or a zip of images", "corrections")
        st.caption(
            "Rows without a label belong to this class; rows labelled with another class are "
            "counter-examples. Held-out rows are left out, so that the verdict stays sound."
        )
        return {"path": path}
    st.caption("Fit rows of this class that the components get wrong. No held-out row is used.")
    return {}


def _result(done: Repair) -> None:
    st.subheader(f"The repair of class “{plain(done.name)}”", anchor=False)
    st.info(done.in_words)
    for note in done.notes:
        st.warning(note)
    left, right = st.columns([3, 2], gap="large")
    with left:
        table(done.comparison(), "repair")
    with right:
        chart(
            figures.repair_effects(done),
            "Answers that became right or wrong, by the labels. Each way is measured against its "
            "own start: the components, or the reference.",
        )
    _verdicts(done.run)
    if done.record["moved"]["rows"]:
        with st.expander("The held-out inputs that were fixed, and those that regressed"):
            _moved(done)
    with st.expander("Each component's weights, before and after (SHA-256)"):
        table(done.digests(), "digests")


def _verdicts(run: Run) -> None:
    if entry := store().find("runs", str(run.plan.parent)):
        parent = load(entry.id).under(run.contract)
        before, after = parent.verdict(), run.verdict()
        st.markdown(
            f"Disagreement on the boundary went from {before.disagreement:.1%} ({before.status}) "
            f"to {after.disagreement:.1%} ({after.status}). The contract measures likeness to the "
            "reference, so correcting the reference's own mistakes counts against it."
        )
        view.link(parent, "components", "Back to the run before this repair", tool="Repair")


def _moved(done: Repair) -> None:
    moved = done.moved()
    for outcome, rows in moved.groupby("Outcome"):
        shown = rows.head(INPUTS_SHOWN).to_dict("records")
        for column, one in zip(st.columns(INPUTS_SHOWN), shown, strict=False):
            with column.container(border=True, height="stretch"):
                change = f"{plain(one['Before'])} → {plain(one['After'])}"
                st.caption(f"**{str(outcome).capitalize()}**: {change}")
                show_input(done.run.data, one["Row"], 84)
    table(moved, "fixed-and-regressed")
