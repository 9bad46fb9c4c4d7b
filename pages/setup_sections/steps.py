"""Check, train if asked, and decompose. Each step is a job, whose result is kept."""

from typing import Any

import pandas as pd
import streamlit as st

from pages.common import job_panel, plain, submit, view
from pages.common.refinement import provisional
from pages.common.state import load
from saved_engine.analysis.estimates import five_minutes, forecast
from saved_engine.contract import Contract
from saved_engine.core import DecomposeJob, InspectJob
from saved_engine.reference_models.feature import TrainJob
from saved_engine.runs.plan import METHODS, Settings

SLOT = "setup"


def draw(data: dict[str, Any] | None, model: dict[str, Any] | None) -> None:
    results = st.session_state.setdefault("setup-results", {})
    st.subheader("3. Check, then start", anchor=False)
    with st.container():
        done = job_panel(SLOT, provisional)
    if done:
        results[done.id] = done.result
        if done.task == "decompose":
            view.show(load(done.result["run"]))
            st.switch_page("pages/overview.py")
        if done.task == "train":  # go straight on, even if a reload has emptied the form
            _check(done.params["sources"] | done.result)
            st.rerun()
        st.session_state["setup-checked"] = done.params["sources"]
    training = TrainJob(sources=data, **model) if data and model and "arch" in model else None
    sources: dict[str, Any] | None
    if data and model:
        sources = data | (results.get(training.id, {}) if training else model)
    else:
        sources = st.session_state.get("setup-checked")
    report = results.get(InspectJob(sources).id) if sources else None
    if (
        st.button("Check", type="secondary" if report else "primary", disabled=not sources)
        and sources
    ):
        _check(sources)
        st.rerun()
    if not (report and sources):
        st.caption("The check reads the data and tries the model. It starts no long job.")
        return
    _report(report)
    if "model" in sources:
        _start(sources)
    elif training and st.button("Train", type="primary"):
        submit(training, label="Training", slot=SLOT)
        st.rerun()


def _check(sources: dict[str, Any]) -> None:
    submit(InspectJob(sources), label="Checking", slot=SLOT)


def _start(sources: dict[str, Any]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        settings = Settings(
            method=st.selectbox("Method", METHODS, format_func=METHODS.__getitem__, width=300),
            steps=st.number_input("Learning steps", 1, 100_000, Settings.steps, 100, width=170),
            seed=st.number_input("Seed", 0, 2**31, 0, width=140),
        )
        budget = st.number_input(
            "Time budget in seconds",
            10,
            None,
            None,
            60,
            placeholder="No limit",
            width=190,
            help="It takes fewer rows and steps where it must, to end by then.",
        )
        if st.button("Decompose", type="primary"):
            submit(
                DecomposeJob(sources, settings, Contract(), budget), label="Decomposing", slot=SLOT
            )
            st.rerun()


def _report(report: dict[str, Any]) -> None:
    for warning in report["warnings"]:
        st.warning(plain(warning), icon=":material/warning:")
    figures = {
        "Rows": f"{report['rows']:,}",
        "Boundary samples": f"{report['boundary_samples']:,}",
        "The bound adds": f"{report['bound_slack']:.1%}",
    }
    if "accuracy" in report:
        minutes = max(1, report["seconds_estimate"] / 60)
        figures |= {
            "Reference accuracy": f"{report['accuracy']:.1%}",
            f"Time on {report['device'].upper()}": f"≈ {minutes:.0f} min",
            "Memory": f"≈ {report['memory_estimate'] / 2**30:.1f} GB",
        }
    for column, (title, value) in zip(st.columns(6), figures.items(), strict=False):
        column.metric(title, value)
    classes, units, samples = st.columns([2, 2, 3])
    classes.dataframe(pd.Series(report["classes"], name="rows").rename_axis("class"), height=250)
    if "units" in report:
        units.dataframe(pd.Series(report["units"], name="units").rename_axis("layer"), height=250)
        units.caption(
            "{unit_parameters:,} parameters in units, {shared_parameters:,} shared".format(**report)
        )
        pictures = {"image": st.column_config.ImageColumn()}
        samples.dataframe(report["samples"], column_config=pictures, hide_index=True, height=250)
        samples.caption("Inputs after preprocessing, as the model sees them.")
        stages = ", ".join(f"{name} {s:,.0f} s" for name, s in report["seconds_by_stage"].items())
        st.caption(f"By stage: {stages}. {five_minutes(report)}")
    for note in [*forecast(report), *report["notes"]]:
        st.caption(plain(note))
