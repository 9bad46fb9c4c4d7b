"""Whether units serve one class or many, and what a shared one responds to."""

import streamlit as st

from pages.common import chart, plain
from pages.common.inputs import show_input
from pages.diagnose_sections import actions
from pages.diagnose_sections.where import pick_pair
from saved_engine.diagnosis import figures, layer_figures
from saved_engine.diagnosis.entanglement import classes_to_show, shared_units, unit_name
from saved_engine.diagnosis.stored import Diagnosis, text_example
from saved_engine.runs.stored_run import StoredRun

LISTED_UNITS, SHOWN_CLASSES = 30, 4


def entanglement(run: StoredRun, diagnosis: Diagnosis | None) -> None:
    st.markdown(
        "Are the reference's units **selective**, do classes **fire together**, and **how many "
        "units** stand behind a class's logit? This shows which layers are entangled. It does not "
        "predict the verdict."
    )
    if diagnosis is None:
        actions.unmeasured(run)
        return
    beside = text_example(run)
    stretched = " The text model's layers are stretched over the same depth." if beside else ""
    chart(
        layer_figures.entanglement(diagnosis, beside),
        f"An entangled layer is low in the first panel, and high in the other two.{stretched}",
    )
    layers, worst = run.layout.layers, int(diagnosis.entanglement.co_activation.argmax())
    layer = st.selectbox("Co-activation by class pair in", layers, worst, width=260)
    chart(
        figures.co_activation(run, diagnosis, layer),
        "At 0 two classes excite different units, and at 1 the same ones equally. Drag to zoom.",
    )


def shared(run: StoredRun, diagnosis: Diagnosis | None) -> None:
    st.markdown("Units that two components both keep, starting with those that both rely on most.")
    if diagnosis is None:
        actions.unmeasured(run)
        return
    with st.container(horizontal=True):
        pair = pick_pair(run)
        units = shared_units(run.masks, diagnosis.attribution, pair, LISTED_UNITS).tolist()
        unit = st.selectbox(
            "Unit", units, format_func=lambda u: unit_name(run.layout, u), width=420
        )
    if unit is None:
        st.info("These two components share no unit.")
        return
    chart(
        figures.unit_profile(run, diagnosis, unit),
        "How strongly the unit fires on each class's inputs, as a share of its highest, and "
        "whether that class's component keeps it.",
    )
    st.markdown(
        "**The fit inputs that excite it most**, for the pair and the keenest other classes"
    )
    shown = classes_to_show(diagnosis.activity[:, unit], pair, SHOWN_CLASSES)
    for index, column in zip(shown, st.columns(len(shown), border=True), strict=True):
        rows = [row for row in diagnosis.top_rows[index, unit].tolist() if row >= 0]
        name = f"**{plain(run.classes[index])}**"
        column.caption(name if rows else f"{name}: it never fires")
        with column.container(horizontal=run.record.inputs == "image", gap="xsmall"):
            for row in rows:
                show_input(run.data, row, side=60)
