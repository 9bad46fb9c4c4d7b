"""Engine calls that are quick enough to make in the page, and so never wait behind a job."""

from typing import TYPE_CHECKING

import streamlit as st

from saved_engine.analysis.unit_survey import UnitSurvey
from saved_engine.runs.run import StoredRun

if TYPE_CHECKING:
    from saved_engine.pipeline.loaded_run import LoadedRun


def loaded_run(run: StoredRun) -> "LoadedRun":
    return _loaded_run(run.key, run)


@st.cache_resource(max_entries=3, show_spinner="Loading the model…")
def _loaded_run(run_key: str, _run: StoredRun) -> "LoadedRun":
    from saved_engine.pipeline.loaded_run import LoadedRun

    return LoadedRun.of(_run)


def unit_survey(run: StoredRun) -> UnitSurvey:
    return _unit_survey(run.key, run)


@st.cache_resource(max_entries=8, show_spinner="Watching every unit, once for this run…")
def _unit_survey(run_key: str, _run: StoredRun) -> UnitSurvey:
    return UnitSurvey.of(_run)
