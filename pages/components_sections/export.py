"""Each component as a detector, and as a file."""

import streamlit as st

from pages.common import chart, view
from pages.common.display import download
from pages.components_sections.shared import GROUPED, PERCENT, choose_classes, choose_format, table
from saved_engine.components import bundles, figures
from saved_engine.components.detectors import cost_notes, detector_table
from saved_engine.components.feature import ExportJob
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import Entry


def draw(run: StoredRun) -> None:
    st.markdown(
        "Each component is a small dense network that gives one score an input. Above its "
        "threshold it says **yes, my class**, so it works alone, and **without SAVED**."
    )
    left, right = st.columns(2, gap="large")
    with left:
        chart(figures.flops(run))
    with right:
        chart(figures.detection(run))
    with st.expander("Every figure, by component"):
        frame, counts = detector_table(run), {"Parameters": GROUPED, "FLOPs": GROUPED}
        formats = dict.fromkeys(frame.columns[1:], PERCENT) | counts | {"Threshold": "%.2f"}
        table(frame, "components", formats)

    st.subheader("Export", anchor=False)
    if chosen := choose_classes(run, "Components", "export"):
        files(run, chosen, combined=False)
    for note in cost_notes(run):
        st.caption(note)


def files(run: StoredRun, classes: list[str], *, combined: bool) -> None:
    """Ask for an export, watch it, and offer what it made."""
    slot = "export-combined" if combined else "export"
    view.watch(slot)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        format = choose_format()
        if bundle := run.find(bundles.EXPORT, *bundles.export_key(run, classes, format, combined)):
            offer(bundle, f"{'classifier' if combined else 'components'}-{run.id}-{format}.zip")
        elif st.button("Export and measure", type="primary"):
            job = ExportJob(run.id, run.contract, classes, format, combined)
            view.start(job, "Export", slot)
    if bundle:
        measured(bundle)


def offer(bundle: Entry, name: str) -> None:
    download("Download the files", lambda: bundles.zipped(bundle), name)


def measured(bundle: Entry) -> None:
    about = bundle.record(bundles.ExportRecord)
    frame = bundles.measurements(about)
    formats = dict.fromkeys(frame.columns[1:], "%.2f")
    table(frame, "measurements", formats | {"Parameters": GROUPED, "FLOPs": GROUPED})
    st.caption(
        f"Each file was loaded back and gave SAVED's own results on {about.checked_inputs} "
        f"held-out inputs. Times are medians on this CPU with {about.threads} thread(s), and "
        f"a speed-up is for {bundles.TIMED_BATCH} inputs, timed in turns with the reference. A "
        "file's card gives its preprocessing and how it was judged. To run one:"
    )
    st.code("\n".join(about.example))
    st.caption(inside("export"))
