"""Fine-tuning one component, and what came of it."""

import streamlit as st

from pages.common import chart, is_visitor, plain, store, view, widgets
from pages.common.inputs import show_input
from pages.common.services import load
from pages.common.uploads import kept_text, uploaded_data
from pages.components_sections.shared import key_for, table
from saved_engine.components import figures
from saved_engine.components.feature import RepairFromFileJob, RepairJob
from saved_engine.components.repairs import STEPS, Repair, weakest_class
from saved_engine.errors import InputError
from saved_engine.runs.run import StoredRun

SLOT = "repair"
OWN, TYPED, UPLOADED = "Its own mistakes", "Typed sentences", "A file"
INPUTS_SHOWN = 4


def draw(run: StoredRun) -> None:
    st.markdown(
        "Teach one component some examples that it gets wrong. **No other component changes.** "
        "The result is a new run, shown beside fine-tuning the whole model on the same examples."
    )
    view.follow(SLOT, "Open the repaired run")
    if done := Repair.find(run):
        _result(done)
        st.subheader("Repair further", anchor=False)
    _request(run)


def _request(run: StoredRun) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        weakest, limits = run.classes[weakest_class(run)], (20, 200 if is_visitor() else 600)
        name = widgets.select("Component to repair", run.classes, key_for(run, "repair"), weakest)
        steps = widgets.number(st.slider, "Steps of fine-tuning", limits, "tuning", STEPS, step=20)
    with right:
        request = _with_examples(run, name, steps)
    if st.button("Repair", type="primary"):
        if request is None:
            raise InputError(f"There are no examples yet. Give some, or choose “{OWN}”.")
        view.start(request, f"Repair of {name}", SLOT)


def _with_examples(run: StoredRun, name: str, steps: int) -> RepairJob | None:
    """None while the chosen source of examples is empty."""
    offered = {OWN: True, TYPED: run.kind.has_tokens, UPLOADED: not is_visitor()}
    source = widgets.choice("Corrected examples", [*filter(offered.get, offered)], "examples")
    if source == TYPED:
        typed = kept_text("Sentences of this class, one a line", "corrected")
        texts = [line for line in typed.splitlines() if line.strip()]
        return RepairJob(run.id, run.contract, name, steps, texts) if texts else None
    if source == UPLOADED:
        path = uploaded_data(
            "A table, a sentence a line, an .npz or a zip of images", "corrections"
        )
        st.caption(
            "Rows without a label belong to this class; rows labelled with another class are "
            "counter-examples. Held-out rows are left out, so that the verdict stays sound."
        )
        return RepairFromFileJob(run.id, run.contract, name, steps, path=path) if path else None
    st.caption("Fit rows of this class that the components get wrong. No held-out row is used.")
    return RepairJob(run.id, run.contract, name, steps)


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
    _verdicts(done.run.stored)
    if done.record.moved["rows"]:
        with st.expander("The held-out inputs that were fixed, and those that regressed"):
            _moved(done)
    with st.expander("Each component's weights, before and after (SHA-256)"):
        table(done.digests(), "digests")


def _verdicts(run: StoredRun) -> None:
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
