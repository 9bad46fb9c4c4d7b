"""Every run on this model and data: what sparsity costs."""

from dataclasses import replace

import streamlit as st

from pages.common import chart, plain, session, setup, view
from pages.common.display import download, ticked_table
from pages.common.evidence import in_background
from pages.common.services import load
from pages.tradeoff_sections import sweep
from saved_engine.analysis import curve
from saved_engine.contract import Contract
from saved_engine.core_jobs import CurveJob
from saved_engine.data.tables import to_csv
from saved_engine.figures import tradeoff as figures
from saved_engine.runs.plan import REFITTED


def open_run(clicked: str | float) -> None:
    """A run's id, or the η of a point on the refitted curve."""
    if isinstance(clicked, str):
        session.show(load(clicked).under(view.current().contract))
    else:
        contract = session.now().contract.changed(eta=clicked)
        session.open_view(replace(session.now(), contract=contract, weights=REFITTED))


setup("What sparsity costs")
run = view.current()
view.header(run)
siblings = view.siblings(run)
table, preview = curve.points(siblings, run.contract), curve.refitted_curve(run)

left, right = st.columns(2, gap="large")
with left:
    hint = "Click one to open it, or a dot on the dotted curve to have it judged."
    figure = figures.disagreement(table, run.contract, run.id, preview)
    chart(figure, hint, key="disagreement", on_click=open_run)
with right:
    figure = figures.overlap(table, run.contract, run.id, len(run.classes))
    chart(figure, key="overlap", on_click=open_run)

if len(preview) < len(curve.curve_keys(run)):
    limits = Contract(kappa=run.contract.kappa, gamma=run.contract.gamma)
    in_background(CurveJob(run.root.id, limits), "Filling in the refitted curve")

passing = int((table["status"] == "pass").sum())
summary = f"**{passing} of {len(table)} runs** pass under the present thresholds."
if not passing:
    miss = curve.nearest_miss(table)
    summary += (
        f" The nearest miss has sparsity {miss['sparsity']:.0%} and a bound of {miss['bound']:.1%}."
    )
if waiting := sum(not other.under(run.contract).can_judge for other in siblings):
    summary += f" {waiting} more are scored only on their own boundary set so far."
st.markdown(f"{summary} Move γ or η in the sidebar to add a point.")
with st.container(horizontal=True, vertical_alignment="center", gap="small", wrap=False):
    view.badges(run)
    st.markdown(f"**The ticked run.** {plain(run.verdict().explanation)}", width="stretch")
shown, shares = table.set_index("run"), ["sparsity", "disagreement", "bound"]
shown[shares] *= 100
number = st.column_config.NumberColumn
columns = dict.fromkeys(shares, number(format="%.1f%%"))
columns |= dict.fromkeys(("overlap", "chance"), number(format="%.2f"))
columns |= {"gamma": number("made for γ"), "eta": number("made for η")}
order = ["status", *columns, "weights", "method", "seed", "steps"]
ticked_table(shown, run.id, open_run, key="runs", column_order=order, column_config=columns)
download("Download CSV", lambda: to_csv(table), "tradeoff.csv", type="secondary")
sweep.draw(run)
