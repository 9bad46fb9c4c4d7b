"""Keeping the masks in step with the sliders."""

import streamlit as st

from pages.common.display import guard
from pages.common.jobs import claimed, job_panel, release, submit
from pages.common.services import store
from pages.common.state import load, show, state
from saved_engine.core import RefineJob
from saved_engine.figures.preview import preview_html
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.jobs import Job
from saved_engine.runs.stored_run import StoredRun

SLOT = "refine"


def pending() -> bool:
    """Whether the sliders ask for other masks than those on screen."""
    now, plan = state(), load(state().run_id).plan
    moved = (now.contract.gamma, now.contract.eta) != (plan.gamma, plan.eta)
    return moved or (now.refine_kappa and now.contract.kappa != plan.kappa)


def follow_sliders() -> None:
    """Take the wanted run from the store if it is there, and otherwise have it made."""
    now, run = state(), load(state().run_id)
    if pending():
        wanted = refinement(run, now.contract).id
        if store().find("runs", wanted):
            show(load(wanted), now.contract)
        elif not _request(run):
            show(run, now.contract)  # cancelled or refused: the sliders go back
    if not pending() and state().asked:
        if (job := claimed(SLOT)) and job.id == state().asked:
            release(SLOT)
        state().asked = None


def banner(run: StoredRun) -> None:
    done = job_panel(SLOT, lambda job: provisional(job, run.classes))
    if done and done.id == state().asked:  # it may have been stopped, and so be another run
        show(load(done.result["run"]), state().contract)
        st.rerun()
    if not pending():
        return
    if store().find("runs", refinement(run, state().contract).id):
        st.rerun()  # it finished while this page was being drawn
    st.warning(
        f"**Old result.** Everything below is still for overlap {run.plan.gamma:g} and sparsity "
        f"{run.plan.eta:g}, with masks learned for a boundary set of {run.plan.kappa:g}.",
        icon=":material/history:",
    )


def _request(run: StoredRun) -> bool:
    now = state()
    request = RefineJob(run.root.id, now.contract.kappa, now.contract.gamma, now.contract.eta)
    if now.asked == request.id:
        job = claimed(SLOT)
        return job is not None and job.id == now.asked
    with guard():
        label = f"Refining for overlap {now.contract.gamma:g} and sparsity {now.contract.eta:g}"
        submit(request, label=label, slot=SLOT)
        now.asked = request.id
        return True
    return False


def provisional(job: Job, classes: list[str] | None = None) -> None:
    """What is known while masks are learned, or a model is trained."""
    report = job.report
    if report.preview:
        st.html(preview_html(report.preview, classes))
        estimate, overlap = report.latest("estimate"), report.latest("overlap")
        figures = "the first figures are coming"
        if estimate is not None:
            figures = (
                f"disagreement about **{estimate:.0%}** on fit inputs, overlap **{overlap:.2f}**"
            )
        st.caption(f":orange-badge[Provisional] The units that each class keeps so far; {figures}.")
    elif (loss := report.latest("loss")) is not None:
        st.caption(f"Loss {loss:.3f}")
