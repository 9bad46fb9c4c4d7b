"""The run picker and the contract's sliders."""

import threading

import streamlit as st

from pages.common import refinement, view
from pages.common.glossary import explain
from pages.common.state import load, read_url, show, state, write_url
from saved_engine.contract import BOUNDS
from saved_engine.runs.catalogue import distinct_names, name_of

# Threshold → its name, and the usual ends of its slider.
SLIDERS = {
    "epsilon": ("Disagreement allowed (ε)", 0.0, 0.5),
    "kappa": ("Share near the boundary (κ)", 0.01, 1.0),
    "gamma": ("Overlap allowed (γ)", 0.0, 1.0),
    "eta": ("Sparsity required (η)", 0.0, 0.95),
}
# An interrupted script runs on beside its successor for a moment, and must not overtake it.
_ONE_AT_A_TIME = threading.RLock()
JUDGED_ON = {"natural": "Real held-out inputs", "stress": "The generated stress set"}


def draw(page: str) -> None:
    with _ONE_AT_A_TIME:
        read_url(page)
        refinement.follow_sliders()
        write_url(page)
    now, run = state(), load(state().run_id)
    with st.sidebar:
        _picker()
        st.caption("**Judged at once**, from stored evidence")
        _slider("epsilon")
        _slider("kappa")
        if now.contract.kappa != run.plan.kappa and not refinement.pending():
            st.button("Refine the masks for this κ", on_click=_refine_kappa, width="stretch")
        st.caption("**Learns new masks** when moved")
        _slider("gamma")
        _slider("eta")
        with st.expander("How it is judged"):
            st.radio(
                "Inputs",
                JUDGED_ON,
                format_func=JUDGED_ON.__getitem__,
                **_bound_to("judged_on", "stress-set"),
            )
            st.radio("Bound", BOUNDS, format_func=BOUNDS.__getitem__, **_bound_to("bound", "bound"))
            risks = sorted({0.001, 0.01, 0.05, 0.1, 0.2, now.contract.delta})
            st.select_slider(
                "Risk that the bound is wrong (δ)", risks, **_bound_to("delta", "delta")
            )


def _picker() -> None:
    """It lists root runs and edits. Refinements are reached by the sliders and the curve."""
    shown = load(state().run_id)
    entries = [run for run in view.runs() if run.plan.parent is None or run.plan.edit]
    names = dict(zip((run.id for run in entries), distinct_names(entries), strict=True))
    chosen = shown.id if shown.id in names else shown.plan.root or shown.id
    names.setdefault(chosen, name_of(shown))
    st.session_state["run"] = chosen
    st.selectbox("Run", names, format_func=names.__getitem__, key="run", on_change=_picked)


def _slider(name: str) -> None:
    title, low, high = SLIDERS[name]
    value = getattr(state().contract, name)
    st.slider(title, min(low, value), max(high, value), step=0.01, **_bound_to(name, name))


def _bound_to(name: str, term: str) -> dict:
    """A widget's arguments for showing one field of the contract, and changing it."""

    def changed() -> None:
        value = st.session_state[name]
        value = round(value, 6) if isinstance(value, float) else value
        state().contract = state().contract.changed(**{name: value})

    # Only on a real change: a value sent to the browser would pull a moving slider back.
    if st.session_state.get(name) != (wanted := getattr(state().contract, name)):
        st.session_state[name] = wanted
    return {"key": name, "on_change": changed, "help": explain(term)}


def _picked() -> None:
    show(load(st.session_state["run"]))


def _refine_kappa() -> None:
    state().refine_kappa = True
