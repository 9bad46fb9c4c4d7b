"""Any runs side by side. The address holds the choice, as `?runs=ID1,ID2`."""

import streamlit as st

from pages.common import chart, plain, session, sidebar, store, view
from pages.common.url_controls import showing, write_query
from pages.common.view_model import contract_from_url, contract_to_url
from saved_engine.comparison import side_by_side
from saved_engine.comparison.api import comparison
from saved_engine.comparison.figures import plane
from saved_engine.contract import Contract
from saved_engine.runs.catalogue import distinct_names
from saved_engine.runs.run import StoredRun

COMPARED = "compared"


def draw() -> None:
    asked = [part for part in st.query_params.get("runs", "").split(",") if part]
    known = {run.id: run for run in view.runs(*asked)}
    names = dict(zip(known, distinct_names(list(known.values())), strict=True))
    runs = [known[run_id] for run_id in _choose(names, asked)]
    if not runs:
        st.info("Choose one or more runs above.")
        return
    contract, shown = _contract(runs[0]), distinct_names(runs)
    runs = [run.under(contract) for run in runs]
    series = side_by_side.series_of(runs, shown, contract)
    st.caption(
        f"All are judged by one contract: disagreement up to {contract.epsilon:.0%} on "
        f"the {contract.kappa:.0%} of inputs with the lowest margins, overlap up to "
        f"{contract.gamma:.2f}, and size up to {1 - contract.eta:.0%}."
    )
    chart(plane(series, contract))
    st.subheader("Results", anchor=False)
    st.table(side_by_side.figures_table(series).rename(columns=plain))
    for one in series:
        for warning in one.results[0].warnings:
            st.caption(f":material/warning: **{plain(one.name)}.** {plain(warning)}")
    if len(runs) == 2:
        compared = comparison(*runs)
        st.subheader("The difference", anchor=False)
        st.markdown(f"A is {plain(shown[0])}, and B is {plain(shown[1])}. {compared['conclusion']}")
        st.dataframe(side_by_side.class_table(compared))
    if len(runs) > 1:
        st.subheader("Settings that differ", anchor=False)
        st.table(side_by_side.differing_settings(runs, shown).map(plain).rename(columns=plain))
    with st.container(horizontal=True, gap="medium"):
        for run, name in zip(runs, shown, strict=True):
            view.link(run, label=f"Open {plain(name)}")


def _contract(first: StoredRun) -> Contract:
    """The link's; else that of the view which the visitor came from; else the first run's."""
    came_from = st.session_state.get(session.VIEW)
    contract = contract_from_url(st.query_params, (came_from or first).contract)
    write_query(contract_to_url(contract))

    def move(name: str, value: object) -> None:
        write_query({name: value})

    with st.container(horizontal=True, gap="medium", border=True):
        sidebar.sliders(contract, move, *sidebar.SLIDERS)
    sidebar.way_of_judging(contract, move)
    return contract


def _choose(names: dict[str, str], asked: list[str]) -> list[str]:
    examples = store().examples("runs")
    wanted = [examples.get(part.removeprefix("example:"), part) for part in asked]
    if missing := [part for part in wanted if part not in names]:
        st.warning(f"This store has no run {plain(', '.join(missing))}. It is left out.")
    start = dict.fromkeys(wanted or st.session_state.get(COMPARED, examples.values()))
    chosen = st.session_state[COMPARED] = [run_id for run_id in start if run_id in names]
    choice = showing(COMPARED, chosen, _chosen, "default", names)
    st.multiselect("Runs", list(names), format_func=names.__getitem__, **choice)
    _chosen(chosen)
    return chosen


def _chosen(runs: list[str]) -> None:
    st.session_state[COMPARED] = runs
    write_query({"runs": ",".join(runs)})
