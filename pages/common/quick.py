"""Engine calls that are quick enough to make in the page, and so never wait behind a job."""

from typing import TYPE_CHECKING

import streamlit as st

from saved_engine.runs.run import Run

if TYPE_CHECKING:
    from saved_engine.pipeline.live import Live


def live(run: Run) -> "Live":
    return _live(run.id, run)


@st.cache_resource(max_entries=3, show_spinner="Loading the model…")
def _live(run_id: str, _run: Run) -> "Live":
    from saved_engine.pipeline.live import Live

    return Live.of(_run)
