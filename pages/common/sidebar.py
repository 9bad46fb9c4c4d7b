"""The run picker, the contract's controls, and this tab's jobs for other runs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from pages.common import jobs, refinement, session, view
from pages.common.display import guard, plain
from pages.common.glossary import explain
from pages.common.services import load, queue, store, tab
from pages.common.url_controls import showing, showing_one_of
from pages.common.view_model import AskedForKappa, Moved, Switched
from saved_engine.bounds import BOUNDS
from saved_engine.contract import Contract
from saved_engine.runs.catalogue import distinct_names, name_of
from saved_engine.runs.plan import FROZEN, REFITTED
from saved_engine.runs.run import StoredRun

# Threshold → its name, and the usual ends of its slider.
SLIDERS = {
    "epsilon": ("Disagreement allowed (ε)", 0.0, 0.5),
    "kappa": ("Share near the boundary (κ)", 0.01, 1.0),
    "gamma": ("Overlap allowed (γ)", 0.0, 1.0),
    "eta": ("Sparsity required (η)", 0.0, 0.95),
}
JUDGED_ON = {"natural": "Real held-out inputs", "stress": "The generated stress set"}
PICKER_LETTERS = 31  # about as many as it shows

OnMove = Callable[[str, Any], None]  # a field of the contract, and its new value


def draw(page: str) -> bool:
    """False if there is no run to show, and the reason is on the page."""
    run = None
    with guard():
        session.follow_url(page)
        run = load(session.now().run)
    if run is None:
        _picker(None, "Open another run")
        return False
    contract, move = session.now().contract, lambda name, to: session.dispatch(Moved(name, to))
    with st.sidebar:
        _picker(run, "Run")
        st.caption("**Judged at once**, from stored evidence")
        sliders(contract, move, "epsilon", "kappa")
        if contract.kappa != run.plan.kappa and not refinement.pending():
            refine = partial(session.dispatch, AskedForKappa())
            st.button("Refine the masks for this κ", on_click=refine, width="stretch")
        st.caption("**Finds new components** when moved")
        sliders(contract, move, "gamma", "eta")
        switch = showing("weights", session.now().weights == REFITTED, _switched)
        st.toggle("Refit the kept weights", help=explain("refitted-weights"), **switch)
        way_of_judging(contract, move)
        _other_jobs(run)
    return True


def _switched(is_on: bool) -> None:
    with guard():
        session.dispatch(Switched(REFITTED if is_on else FROZEN))


def sliders(contract: Contract, move: OnMove, *names: str) -> None:
    for name in names:
        (title, low, high), value = SLIDERS[name], getattr(contract, name)
        ends = min(low, value), max(high, value)
        st.slider(title, *ends, step=0.01, **_bound(contract, move, name))


def way_of_judging(contract: Contract, move: OnMove) -> None:
    bound = partial(_bound, contract, move)
    with st.expander("How it is judged"):
        st.radio("Inputs", **bound("judged_on", JUDGED_ON))
        st.radio("Bound", **bound("bound", BOUNDS))
        risks = sorted({0.001, 0.01, 0.05, 0.1, 0.2, contract.delta})
        st.select_slider("Risk that the bound is wrong (δ)", risks, **bound("delta"))


def _bound(
    contract: Contract, move: OnMove, name: str, titles: Mapping[str, str] | None = None
) -> dict[str, Any]:
    def changed(value: Any) -> None:
        with guard():
            move(name, round(value, 6) if isinstance(value, float) else value)

    show = partial(showing_one_of, titles, label=titles.get) if titles else showing
    term = "stress-set" if name == "judged_on" else name
    return show(name, getattr(contract, name), changed) | {"help": explain(term)}


def _picker(shown: StoredRun | None, label: str) -> None:
    """It lists root runs and edits. Refinements are reached by the sliders and the curve."""
    entries = [run for run in view.runs() if run.plan.parent is None or run.plan.edit]
    names = dict(zip((run.id for run in entries), distinct_names(entries), strict=True))
    chosen = shown and (shown.id if shown.id in names else shown.plan.root or shown.id)
    if shown and chosen:
        names.setdefault(chosen, name_of(shown))
    st.selectbox(label, **showing_one_of(names, "run", chosen, _open, names.get))
    if chosen and len(names[chosen]) > PICKER_LETTERS:
        st.caption(plain(names[chosen]))


def _open(name: str) -> None:
    with guard():  # another tab may have deleted it
        session.show(load(name))


def _other_jobs(run: StoredRun) -> None:
    """Opening another run cancels nothing, and what ends meanwhile waits to be opened."""
    awaited = session.now().awaited(load)
    for slot in queue().claims(tab()):
        (page, query), job = jobs.origin_of(slot), jobs.claimed(slot)
        if not (job and page and store().find("runs", query["run"])):
            continue
        asked_on = load(query["run"])
        if asked_on.root.id == run.root.id and (job.task != "refine" or awaited):
            continue  # the page that asked for it shows it
        with st.container(border=True, gap="xsmall"):
            state = "going on" if job.active else job.state
            st.caption(f"**{plain(job.label)}**, on {plain(name_of(asked_on))}: {state}.")
            with st.container(horizontal=True, vertical_alignment="center"):
                session.page_link(page, "Go there", query)
                title = "Cancel" if job.active else "Dismiss"
                st.button(title, key=f"drop-{slot}", on_click=jobs.release, args=(slot,))
