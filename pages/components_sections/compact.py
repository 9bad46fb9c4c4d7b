"""One small network for some of the classes."""

import streamlit as st

from pages.common import chart, view, widgets
from pages.common.services import is_visitor
from pages.components_sections.export import measured, offer
from pages.components_sections.shared import choose_classes, choose_format, class_figures
from saved_engine.components import figures
from saved_engine.components.bundles import ExportRecord
from saved_engine.components.compact import request
from saved_engine.components.compact.request import BUDGETS, CompactOptions
from saved_engine.components.feature import CompactJob
from saved_engine.runs.run import StoredRun

SLOT = "compact"
LEARNERS = {True: "All weights", False: "Only the head"}


def draw(run: StoredRun) -> None:
    st.markdown(
        "Make **one network** for the classes you need and **none of these**. It starts from their "
        "components, is cut to a budget in FLOPs, and learns the reference's answers."
    )
    if not (chosen := choose_classes(run, "Classes to keep", "compact")):
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        title, share = "FLOPs, of the reference's", "{:.0%}".format
        flops = widgets.choice(title, BUDGETS, "flops", CompactOptions.flops, share)
        distil = widgets.choice("What learns", LEARNERS, "learns", title=LEARNERS.__getitem__)
        format = choose_format()
    options = CompactOptions(flops, format, distil)
    view.watch(SLOT)
    made = request.by_budget(run, chosen, options)

    def ask(label: str, budgets: list[float], primary: bool) -> None:
        if st.button(label, type="primary" if primary else "secondary", disabled=is_visitor()):
            job = CompactJob(run.id, run.contract, chosen, options, budgets)
            view.start(job, "Compacting", SLOT)

    with st.container(horizontal=True):
        if bundle := made.get(flops):
            offer(bundle, f"compact-{run.id}-{format}.zip")
        else:
            ask("Make it", [flops], primary=True)
        if missing := [one for one in BUDGETS if one not in made]:
            ask("Make every budget", missing, primary=False)
    if is_visitor():
        st.caption("This takes minutes, so visitors cannot start it.")
    if bundle:
        about = bundle.record(ExportRecord).exported[0]
        st.success(request.in_words(about))
        class_figures(about)
    if made:
        chart(
            figures.compact_curve(request.curve(made.values())),
            "Lower is more faithful, and further left is faster. A whisker reaches the bound, "
            "which holds for a budget that was chosen beforehand.",
        )
    if bundle:
        measured(bundle)
