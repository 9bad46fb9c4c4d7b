"""One small network for some of the classes."""

import streamlit as st

from pages.common import chart, view
from pages.common.services import is_visitor
from pages.components_sections.export import FORMAT_NAMES, download, measured
from pages.components_sections.shared import choose_classes, class_figures
from saved_engine.components import figures
from saved_engine.components.bundles import FORMATS, ExportRecord
from saved_engine.components.compact.request import (
    BUDGETS,
    CompactOptions,
    CompactRequest,
    in_words,
)
from saved_engine.components.feature import CompactJob
from saved_engine.runs.run import StoredRun

SLOT = "compact"


def draw(run: StoredRun) -> None:
    st.markdown(
        "Make **one network** for the classes you need and **none of these**. It starts from their "
        "components, is cut to a budget in FLOPs, and learns the reference's answers."
    )
    first = run.classes[: min(2, len(run.classes) - 1)]
    if not (chosen := choose_classes(run, "Classes to keep", first, "compact")):
        st.info("Choose at least one class.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        flops = st.segmented_control(
            "FLOPs, of the reference's",
            BUDGETS,
            default=CompactOptions.flops,
            required=True,
            format_func="{:.0%}".format,
        )
        format = st.radio("Format", FORMATS, format_func=FORMAT_NAMES.__getitem__, horizontal=True)
        distil = st.toggle("Distil", True, help="Train all its weights, and not only its head.")
    request = CompactRequest.of(run, chosen, CompactOptions(flops, format, distil))
    view.watch(SLOT)
    bundle, missing = request.find(), [n for n in BUDGETS if not request.at(n).find()]

    def offer(label: str, budgets: list[float], primary: bool) -> None:
        if st.button(label, type="primary" if primary else "secondary", disabled=is_visitor()):
            job = CompactJob(run.id, run.contract, chosen, request.options, budgets)
            view.start(job, "Compacting", SLOT)

    with st.container(horizontal=True):
        if bundle:
            download(bundle, f"compact-{run.id}-{format}.zip")
        else:
            offer("Make it", [flops], primary=True)
        if missing:
            offer("Make every budget", missing, primary=False)
    if is_visitor():
        st.caption("This takes minutes, so visitors cannot start it.")
    if bundle:
        made = bundle.record(ExportRecord).exported[0]
        st.success(in_words(made))
        class_figures(made)
    if len(curve := request.curve()):
        chart(
            figures.compact_curve(curve),
            "Lower is more faithful, and further left is faster. A whisker reaches the bound, "
            "which holds for a budget that was chosen beforehand.",
        )
    if bundle:
        measured(bundle)
