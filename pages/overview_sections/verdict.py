"""The verdict in words, and its three clauses."""

import html

import streamlit as st

from pages.common import refinement, view
from pages.common.glossary import explain
from saved_engine.contract import ROUNDING
from saved_engine.figures.theme import STATUS
from saved_engine.runs.judging import weight_shares
from saved_engine.runs.run import StoredRun
from saved_engine.verdict import Clause

HEADLINES = {
    "pass": "Pass: it can be split",
    "fail": "Fail: these components break the contract",
    "inconclusive": "Inconclusive: the evidence cannot tell yet",
}


def banner(run: StoredRun) -> None:
    verdict = run.verdict()
    st.html(
        f'<div class="verdict" style="--status: {STATUS[verdict.status]}">'
        f"<strong>{HEADLINES[verdict.status]}</strong>"
        + "<span>old result</span>" * refinement.pending()
        + f"<p>{html.escape(verdict.explanation)}</p></div>"
    )
    view.warnings(run)


def clauses(run: StoredRun) -> None:
    verdict = run.verdict()
    fidelity, overlap, size = (verdict.clauses[name] for name in ("fidelity", "overlap", "size"))
    first, second, third = st.columns(3, border=True)
    with first:
        seen = f"{verdict.disagreeing:,} of {verdict.samples:,} with {verdict.margins_in_words}"
        _clause("Disagreement, upper bound", "bound", fidelity, ".1%", seen)
    with second:
        _clause(
            "Overlap of the worst pair", "overlap", overlap, ".3f", "0 shares nothing; 1 is a copy"
        )
    with third:
        kept = f"{verdict.size:.0%} of the units; {weight_shares(run.record)[1]:.0%} of all weights"
        _clause("Size of the largest component", "size", size, ".1%", kept)


def _clause(title: str, term: str, clause: Clause, style: str, remark: str) -> None:
    st.metric(title, f"{clause.value:{style}}", help=explain(term))
    end = min(1.0, max(2 * clause.limit, 1.1 * clause.value, 0.01))
    slack = f"{abs(clause.slack):{style}} {'over' if clause.slack < -ROUNDING else 'to spare'}"
    st.html(
        f'<div class="gauge" style="--status: {STATUS[clause.status]}; '
        f'--value: {clause.value / end:.1%}; --limit: {clause.limit / end:.1%}"><div></div>'
        f"<p><b>{clause.status.capitalize()}</b> · limit {clause.limit:{style}} · {slack}</p>"
        f"<small>{remark}</small></div>"
    )
