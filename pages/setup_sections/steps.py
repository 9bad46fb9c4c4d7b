"""Check, train if asked, and decompose.

Each step is a job. Its result is looked up by its request, which names the content of its files.
So what is shown and started always belongs to the form and the files as they stand.
"""

import math
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from msgspec.structs import replace

from pages.common import guard, job_panel, plain, session, store, submit
from pages.common.glossary import explain
from pages.common.jobs import claimed, release, result_of
from pages.common.refinement import provisional
from pages.common.services import load
from pages.common.url_controls import KEPT
from saved_engine.contract import Contract
from saved_engine.core_jobs import DecomposeJob, InspectJob
from saved_engine.estimates.wording import five_minutes, forecast, seconds_for, too_short
from saved_engine.feature import JobRequest
from saved_engine.pipeline.sources import content_of
from saved_engine.progress import duration
from saved_engine.reference_models.api import require_suited
from saved_engine.reference_models.feature import TrainJob
from saved_engine.runs.methods import LBMASK, METHODS, OBS, method_title, searching_methods
from saved_engine.runs.plan import Settings

SLOT = "setup"


def draw(data: dict[str, Any] | None, model: dict[str, Any] | None) -> None:
    st.subheader("3. Check, then start", anchor=False)
    training = None
    if data and model and "arch" in model:
        training = TrainJob(sources=data, content=content_of(data), **model)
    sources = data | (_trained(training) if training else model) if data and model else None
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        kappa = st.slider(
            "Share near the boundary (κ)",
            *(0.05, 1.0, Contract.kappa, 0.05),
            key="share",
            help=explain("kappa"),
            width=300,
            **KEPT,
        )
        about = explain("refitted-weights")
        refits = st.toggle("Refit the kept weights", key="refit", help=about, **KEPT)
        asked = InspectJob({}, Contract(kappa=kappa), method=(OBS if refits else LBMASK).name)
        check = _of(asked, sources) if sources else None
        report = result_of(check) if check else None
        kind: Any = "secondary" if report else "primary"
        if st.button("Check", type=kind, disabled=not check) and check:
            _start(check, "Checking")
    with st.container():  # its progress and its errors stand where the next step's button does
        if check and report and not _is_going():
            with guard():
                _next_step(check, report, training)
        _watch(check, training)
    if report:
        _report(report)
    else:
        st.caption("The check reads the data and tries the model. It starts no long job.")


def _of(check: InspectJob, sources: dict[str, Any]) -> InspectJob:
    return replace(check, sources=sources, content=content_of(sources))


def _trained(training: TrainJob) -> dict[str, Any]:
    result = result_of(training)
    return result if result and store().find("models", result["model"].partition(":")[2]) else {}


def _is_going() -> bool:
    return bool((job := claimed(SLOT)) and job.active)


def _start(request: JobRequest, label: str) -> None:
    submit(request, label=label, slot=SLOT)
    st.rerun()


def _watch(check: InspectJob | None, training: TrainJob | None) -> None:
    job, asked = claimed(SLOT), [one.params["sources"] for one in (check, training) if one]
    if job and job.state == "failed" and job.params["sources"] not in asked:
        release(SLOT)  # its error is about what the form no longer says
    if not (done := job_panel(SLOT, provisional)):
        return
    if done.task == "decompose":
        session.show(load(done.result["run"]))
        st.switch_page("pages/overview.py", query_params=session.now().to_url())
    if check and training and done.id == training.id:
        _start(_of(check, training.sources | done.result), "Checking")
    if done.task == "train":
        st.toast("The model is trained. Find it under **Use a trained one**.", duration="long")
    st.rerun()


def _next_step(check: InspectJob, report: dict[str, Any], training: TrainJob | None) -> None:
    if "model" in check.sources:
        _decompose(check, report)
    elif training:
        require_suited(training.arch, report["kind"])
        if st.button("Train", type="primary"):
            _start(training, "Training")


def _decompose(check: InspectJob, report: dict[str, Any]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        number = partial(st.number_input, width=180, **KEPT)
        method, steps = check.method, Settings.steps
        if not METHODS[method].refits:
            frozen = {method_title(m): m for m in searching_methods() if not METHODS[m].refits}
            method = frozen[st.selectbox("Method", frozen, key="method", width=260, **KEPT)]
            steps = number("Learning steps", 1, 100_000, steps, 100, key="steps")
        settings = Settings(method, number("Seed", 0, 2**31, 0, key="seed"), steps)
        budget = number(
            "Time budget in seconds",
            *(10, None, None, 60),
            placeholder="No limit",
            key="budget",
            help="It takes fewer rows and steps where it must, to end by then.",
        )
        if st.button("Decompose", type="primary"):
            _start(DecomposeJob(check.sources, settings, check.contract, budget), "Decomposing")
    seconds = min(seconds_for(report, settings.steps), budget or math.inf)
    st.markdown(f"That takes **{duration(seconds)}** on {plain(report['device'].upper())}.")
    for warning in too_short(budget, report["least_budget"]):
        st.warning(warning, icon=":material/warning:")


def _report(report: dict[str, Any]) -> None:
    for warning in report["warnings"]:
        st.warning(plain(warning), icon=":material/warning:")
    figures = {
        "Rows": f"{report['rows']:,}",
        "Boundary samples": f"{report['boundary_samples']:,}",
        "Bound with no flip": f"{report['bound_slack']:.1%}",
    }
    if "accuracy" in report:
        figures |= {
            "Reference accuracy": f"{report['accuracy']:.1%}",
            "Memory": f"≈ {report['memory_estimate'] / 2**30:.1f} GB",
        }
    for column, (title, value) in zip(st.columns(5), figures.items(), strict=False):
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
        st.caption(f"With the usual settings, by stage: {stages}. {five_minutes(report)}")
    for note in [*forecast(report), *report["notes"]]:
        st.caption(plain(note))
