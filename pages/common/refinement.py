"""Keeping the masks in step with the sliders."""

import streamlit as st

from pages.common.display import guard
from pages.common.jobs import claimed, job_panel, release, submit
from pages.common.services import store
from pages.common.state import load, show, state
from saved_engine.contract import Verdict
from saved_engine.core import RefineJob
from saved_engine.figures.masks import learning_curves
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
    job_panel(SLOT, _live)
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


def _live(job: Job) -> None:
    history = job.report.history
    early = next((row for row in history if "disagreeing" in row), None)
    if early:
        contract = state().contract.changed(kappa=job.params["kappa"], judged_on="natural")
        counts = (early["disagreeing"], early["samples"])
        verdict = Verdict(contract, *counts, float("nan"), early["overlap"], early["size"])
        st.markdown(f"**New verdict: {verdict.status}.** {verdict.explanation}")
    else:
        live_learning(job)


def live_learning(job: Job) -> None:
    if curve := [
        row | {"step": row["done"]}
        for row in job.report.history
        if row["stage"].endswith("Learning masks")
    ]:
        figure = learning_curves(curve, job.params.get("contract", job.params)["gamma"], height=170)
        st.plotly_chart(figure, config={"staticPlot": True}, key=f"live-{job.task}")
    elif (loss := job.report.latest("loss")) is not None:
        st.caption(f"Loss {loss:.3f}")
