"""Showing the masks that the sliders are waiting for."""

import streamlit as st

from pages.common import session
from pages.common.display import show_error
from pages.common.jobs import job_panel
from pages.common.services import load, store
from pages.common.view_model import GaveUp, Refined
from saved_engine.figures.preview import preview_html
from saved_engine.runs.jobs import Job
from saved_engine.runs.run import StoredRun


def pending() -> bool:
    return session.now().awaited(load) is not None


def banner(run: StoredRun) -> None:
    if refusal := st.session_state.pop(session.REFUSAL, None):
        show_error(str(refusal))
    if not (awaited := session.now().awaited(load)):
        return
    done = job_panel(
        session.refine_slot(awaited),
        lambda job: provisional(job, run.classes),
        gave_up=lambda: session.dispatch(GaveUp()),
    )
    if done:
        if store().find("runs", done.result["run"]):  # or it has been deleted, and is made again
            session.dispatch(Refined(done.id, done.result["run"]))
        st.rerun()
    st.warning(
        f"**Old result.** Everything below is still for overlap {run.plan.gamma:g} and sparsity "
        f"{run.plan.eta:g}, with {run.plan.weights} weights and κ = {run.plan.kappa:g}.",
        icon=":material/history:",
    )


def provisional(job: Job, classes: list[str] | None = None) -> None:
    """What is known while masks are learned, or a model is trained."""
    report = job.report
    if report.preview:
        st.html(preview_html(report.preview, classes))
        figures = "the first figures are coming"
        if (overlap := report.latest("overlap")) is not None:
            figures = f"overlap **{overlap:.2f}**"
        if (estimate := report.latest("estimate")) is not None:
            low, high = report.latest("estimate_low"), report.latest("estimate_high")
            figures += (
                f", and disagreement about **{estimate:.0%}** ({low:.0%} to {high:.0%}) on the "
                "validation slice"
            )
        st.caption(f":orange-badge[Provisional] The units that each class keeps so far; {figures}.")
    elif (loss := report.latest("loss")) is not None:
        st.caption(f"Loss {loss:.3f}")
