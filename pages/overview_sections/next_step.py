"""What to do about a verdict: look closer, search for better masks, or confirm on fresh data."""

import streamlit as st

from pages.common import is_visitor, plain, view
from pages.common.jobs import result_of
from pages.common.services import load
from pages.common.uploads import UNSEEN, uploaded_data
from pages.common.url_controls import KEPT, remembered
from saved_engine.analysis import curve
from saved_engine.core_jobs import ConfirmJob, FinishJob, SearchJob
from saved_engine.data.skipping import skipped_in_words
from saved_engine.runs.run import StoredRun
from saved_engine.runs.searches import SearchRecord, find_search


def cut_short(run: StoredRun) -> None:
    """What a budget or a stop took from the search, which a poor verdict may be due to."""
    settings = run.plan.settings
    with st.container():
        if notes := run.budget_notes:
            st.info(" ".join(notes), icon=":material/timer:")
        if settings.stopped_at is not None and not (run.plan.edit or is_visitor()):
            with st.container(horizontal=True, vertical_alignment="center"):
                stop = f"Learning was stopped after {settings.stopped_at:,} of {settings.steps:,}"
                st.markdown(f"{stop} steps.", width="content")
                view.button("Go on learning", FinishJob(run.id, run.contract), "Learning on")
            view.follow(FinishJob.task, "Open the finished run")


def draw(run: StoredRun) -> None:
    status, searched = run.verdict().status, find_search(run)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.markdown("**Next**", width="content")
        if status != "pass":
            view.link(run, "diagnose", "Find out why")
        view.link(run, "boundary", "See where they disagree")
        if status == "pass":
            view.link(run, "tradeoff", "See how far it can shrink")
            view.link(run, "components", "Put the components to work")
        elif not (searched or is_visitor()):
            search = SearchJob(run.root.id, run.contract)
            view.button("Search for masks that pass", search, "Searching for masks that pass")
    with st.container():
        view.follow("search", "Open what it found")
        if searched and searched.run == run.id:
            _search_outcome(run, searched)
        elif searched:
            found = load(searched.run).under(run.contract)
            view.link(found, label=f"Open the masks that a search found ({_result(found)})")
        elif better := curve.better_masks(run, view.siblings(run)):
            view.link(
                better, label=f"Better masks are stored for these thresholds ({_result(better)})"
            )


def _result(run: StoredRun) -> str:
    if not run.can_judge:
        return "no verdict yet"
    return f"{run.verdict().disagreement:.1%}, {run.verdict().status}"


def _search_outcome(run: StoredRun, searched: SearchRecord) -> None:
    tried = "; ".join(f"{name}, {rate:.1%}" for name, rate in searched.attempts.items())
    tried = f"Disagreement on the validation slice: {tried}. Only the best was scored on held-out."
    if run.verdict().status == "pass":
        st.success(f"**The search found these masks.** {tried}")
        return
    nearest = curve.nearest_miss(curve.points(view.siblings(run), run.contract))
    passes = nearest["status"] == "pass"
    outcome = (
        "The search's masks do not pass, but a stored run does"
        if passes
        else "The search found no masks that pass"
    )
    st.info(
        f"**{outcome}.** {tried} {'That' if passes else 'The nearest miss'} is the run made for "
        f"overlap {nearest['gamma']:g} and sparsity {nearest['eta']:g}. Its bound is "
        f"{nearest['bound']:.1%}, its overlap {nearest['overlap']:.2f} and its sparsity "
        f"{nearest['sparsity']:.0%}."
    )
    if nearest["run"] != run.id:
        label = "Open the run that passes" if passes else "Open the nearest miss"
        view.link(load(nearest["run"]).under(run.contract), label=label)


def confirm(run: StoredRun) -> None:
    if is_visitor():
        return
    is_in_use = "confirm" in st.query_params or bool(remembered("fresh-file"))
    with st.expander("Judge these masks on fresh data", expanded=is_in_use):
        st.caption("Labels are optional. Rows that the run or its model has seen are left out.")
        source = uploaded_data("New inputs", key="fresh")
        unseen = not run.record.training_rows_known and st.checkbox(UNSEEN, key="new", **KEPT)
        request = ConfirmJob(run.id, run.contract, str(source), unseen)
        view.button("Judge", request, "Scoring fresh data", disabled=source is None)
        view.watch("confirm")
        if result := result_of(request):
            st.markdown(
                f"**On {result['fresh_rows']:,} fresh rows: {result['status']}.** "
                + plain(" ".join([result["explanation"], *skipped_in_words(result["skipped"])]))
            )
            for warning in result["warnings"]:
                st.warning(plain(warning), icon=":material/warning:")
