"""What to do about a verdict: look closer, search for better masks, or confirm on fresh data."""

import streamlit as st

from pages.common import guard, job_panel, plain, read_only, submit, view
from pages.common.state import load
from pages.common.uploads import uploaded_data
from saved_engine.analysis import curve
from saved_engine.core import ConfirmJob, SearchJob
from saved_engine.runs.stored_run import StoredRun


def draw(run: StoredRun) -> None:
    passed = run.verdict().status == "pass"
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.markdown("**Next**", width="content")
        if not (passed or read_only()) and st.button("Search for masks that pass", type="primary"):
            with guard():
                request = SearchJob(run.root.id, run.contract)
                submit(request, label="Searching for masks that pass", slot="search")
        view.link(run, "boundary", "See where they disagree")
        if passed:
            view.link(run, "tradeoff", "See how far it can shrink")
            view.link(run, "components", "Put the components to work")
        else:
            view.link(run, "diagnose", "Find out why")
    with st.container():
        if done := job_panel("search"):
            view.show(load(done.result["run"]), run.contract)
            st.session_state["searched"] = done.result
            st.rerun()
        if (searched := st.session_state.get("searched")) and searched["run"] == run.id:
            _search_outcome(run, searched["attempts"])


def _search_outcome(run: StoredRun, attempts: dict[str, float]) -> None:
    tried = "; ".join(f"{name}, {rate:.1%}" for name, rate in attempts.items())
    tried = f"Disagreement on the validation slice: {tried}. Only the best was scored on held-out."
    if run.verdict().status == "pass":
        st.success(f"**The search found these masks.** {tried}")
        return
    miss = curve.nearest_miss(curve.points(view.siblings(run), run.contract))
    st.info(
        f"**The search found no masks that pass.** {tried} The nearest miss is the run made for "
        f"overlap {miss['gamma']:g} and sparsity {miss['eta']:g}. Its bound is "
        f"{miss['bound']:.1%}, its overlap {miss['overlap']:.2f} and its sparsity "
        f"{miss['sparsity']:.0%}."
    )
    if miss["run"] != run.id:
        view.link(load(miss["run"]), label="Open the nearest miss")


def confirm(run: StoredRun) -> None:
    if read_only():
        return
    with st.expander("Confirm this verdict on fresh data", expanded="confirm" in st.query_params):
        st.caption("Labels are optional. Rows that the run or its model has seen are left out.")
        source = uploaded_data("New inputs", key="fresh")
        if st.button("Confirm", disabled=source is None):
            request = ConfirmJob(run.id, run.contract, str(source))
            submit(request, label="Scoring fresh data", slot="confirm")
        if done := job_panel("confirm"):
            st.session_state["confirmed"] = done.result
        if (result := st.session_state.get("confirmed")) and result["run"] == run.id:
            st.markdown(
                f"**On {result['fresh_rows']:,} fresh rows: {result['status']}.** "
                + plain(result["explanation"])
            )
            for warning in result["warnings"]:
                st.warning(plain(warning), icon=":material/warning:")
