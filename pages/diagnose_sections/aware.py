"""The panel that the Diagnose page ends with."""

from functools import partial

import streamlit as st

from pages.common import chart, guard, is_visitor, plain, view, widgets
from pages.diagnose_sections import actions
from saved_engine.aware import lineage
from saved_engine.aware.feature import AwareJob
from saved_engine.aware.options import PENALTIES, AwareOptions
from saved_engine.comparison import side_by_side
from saved_engine.comparison.figures import against_controls
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.runs.catalogue import name_of
from saved_engine.runs.run import StoredRun

STEPS = (10, 100_000)


def draw(diagnosis: Diagnosis) -> None:
    run = diagnosis.run
    st.markdown(
        "Fine-tune a copy of the model so that each class needs only its own units, then decompose "
        "it afresh. The result is a **new reference** with a boundary of its own. Your model stays "
        "as it is."
    )
    with guard():
        if line := lineage.before_and_after(run, view.runs()):
            before_and_after(run, line)
    _request(run)


def train_button(
    run: StoredRun, label: str, options: AwareOptions, key: str | None = None, primary: bool = True
) -> None:
    request = AwareJob(run.id, run.contract, options)
    actions.run_button(label, request, f"Aware training of {name_of(run)}", key, primary)


def before_and_after(run: StoredRun, line: list[StoredRun]) -> None:
    names = side_by_side.stage_names(line)
    series = side_by_side.series_of(line, names, run.contract)
    for after in series[1:]:
        change = side_by_side.change(series[0], after, run.contract)
        st.markdown(f"**{plain(after.name)}.** {change}")
    left, right = st.columns(2, gap="large")
    with left:
        chart(against_controls(series, run.contract))
    right.table(side_by_side.figures_table(series).rename(columns=plain))
    if not all(other.record.training_rows_known for other in line):
        st.caption(
            "SAVED did not train the first model, so these verdicts hold only if it never saw the "
            "held-out rows."
        )
    with st.container(horizontal=True, gap="medium"):
        others = {other.id: other for other in line if other.id != run.id}
        for other in others.values():
            view.link(other, label=f"Open {plain(name_of(other))}")
        view.compare_link("Compare their settings", run, *others)


def _request(run: StoredRun) -> None:
    if is_visitor():
        st.caption("Visitors train no models. `saved train --aware` does.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        penalty = widgets.select(
            "Penalty",
            PENALTIES,
            "penalty",
            title=PENALTIES.__getitem__,
            width=260,
            help="Components in the loop: each masked component has to match the model's own "
            "logit. Co-activation, which the paper suggests: no unit should fire for two classes.",
        )
        field = partial(st.number_input, width=160)
        steps = widgets.number(field, "Training steps", STEPS, "training", AwareOptions.steps)
        train_button(run, "Train a decomposition-aware model", AwareOptions(penalty, steps))
