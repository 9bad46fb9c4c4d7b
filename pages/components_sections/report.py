"""Taking a run away: as a report, as tables, as a zip, and as a gate in CI."""

from dataclasses import asdict
from functools import partial

import streamlit as st

from pages.common import plain, widgets
from pages.common.display import download
from pages.components_sections.shared import key_for
from saved_engine.analysis import samples
from saved_engine.commands.printing import command_line
from saved_engine.report import tables
from saved_engine.report.document import render
from saved_engine.runs.exchange import inside, zipped
from saved_engine.runs.run import StoredRun


def draw(run: StoredRun) -> None:
    for part in run.evidence_parts:  # a download cannot wait for evidence, so the page does
        run.get(part)
    columns = []
    if others := list(samples.other_columns(run.data)):
        title = "Other columns that may go into these files `--with-columns`"
        columns = widgets.select_many(title, others, key_for(run, "columns"), [])
    report, bundle, sheets = st.columns(3, border=True)
    with report:
        st.subheader("Report", anchor=False)
        st.markdown(
            "One HTML file that opens with no network: the verdict under the sidebar's "
            "thresholds, the five views, the diagnosis, settings, versions and digests."
        )
        st.caption(plain(inside("report", columns)))
        download("Download the report", lambda: render(run, columns), f"report-{run.id}.html")
    with bundle:
        st.subheader("The run", anchor=False)
        st.markdown(
            "A zip with the masks, the evidence, the model and **the data**. Another installation "
            "opens it wherever a command takes a run."
        )
        st.caption(plain(inside("zip", columns)))
        download("Download the run", lambda: zipped(run, columns), f"run-{run.id}.zip")
    with sheets:
        st.subheader("Tables", anchor=False)
        with st.container(gap=None):
            for name in tables.TABLES:
                make = partial(tables.download, run, name, columns)
                download(f"{name}.csv", make, f"{name}.csv", type="tertiary")

    st.subheader("A gate in your CI", anchor=False)
    st.markdown(
        "`saved check` exits with 0 if the contract passes, 1 if it fails or is inconclusive, "
        "2 on bad input, and 3 on a fault of its own. With `--data` it "
        "judges the run on inputs that it has never seen."
    )
    gate = command_line("check", f"run-{run.id}.zip", data="FRESH_DATA", **asdict(run.contract))
    st.code(gate, "sh", wrap_lines=True)
