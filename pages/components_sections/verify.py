"""Exact proofs for ReLU MLPs, and whether components make them cheaper."""

from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from pages.common import chart, is_visitor, plain, view, widgets
from pages.common.inputs import show_input
from pages.components_sections.shared import key_for, table
from saved_engine.components import figures, proofs
from saved_engine.components.feature import VerifyJob
from saved_engine.components.proofs import VerifyOptions
from saved_engine.data.pictures import data_url
from saved_engine.runs.run import StoredRun

SLOT = "verify"


def draw(run: StoredRun) -> None:
    st.markdown(
        "The paper claims that components are **cheaper to verify**. This tests it: a solver "
        "proves that no input within a small distance changes the prediction, or finds one that "
        "does."
    )
    view.follow(SLOT, "Open the verified run")
    if reason := proofs.unsupported(run):
        st.info(reason, icon=":material/block:")
        if st.button("Try it on an MLP for handwritten digits", type="primary"):
            view.start(VerifyJob(None, VerifyOptions(proofs.RADIUS_SHARE)), "Verification", SLOT)
        st.caption(
            "This trains a small MLP on the 8 × 8 digits that come with scikit-learn, decomposes "
            f"it, opens that run and verifies {VerifyOptions.samples} inputs."
        )
        return
    options = _options(run)
    if entry := run.find(proofs.PROOFS, options):
        _result(run, entry.record(proofs.ProofsRecord))
    elif st.button("Verify", type="primary"):
        view.start(VerifyJob(run.id, options), "Verification", SLOT)
    st.caption(proofs.SCOPE)


def _options(run: StoredRun) -> VerifyOptions:
    """A shared server allows less, since one visitor's proofs hold up everybody's jobs."""
    samples, seconds = VerifyOptions.samples, VerifyOptions.time_limit
    most_samples, most_seconds = (samples, seconds) if is_visitor() else (500, 600.0)
    radius = proofs.default_radius(run)
    number, meaning = widgets.number, "How far a feature may move. Pixels run from 0 to 1."
    left, middle, right = (one.number_input for one in st.columns(3))
    field = partial(left, step=radius / 5, format="%.4g", help=meaning)
    return VerifyOptions(
        number(field, "Radius (L∞)", (0.0, 1e6 * radius), key_for(run, "radius"), radius),
        number(middle, "Held-out inputs", (1, most_samples), "inputs", samples),
        number(right, "Seconds for one proof", (1.0, most_seconds), "seconds", seconds, step=1.0),
    )


def _result(run: StoredRun, result: proofs.ProofsRecord) -> None:
    found = result.proofs
    st.info(result.finding)
    chart(
        figures.proof_times(found),
        "A mark is one input. Further left is cheaper; the leftmost needed no solver, since a "
        "bound or one corner of the ball settled them.",
    )
    table(proofs.totals_table(found), "verification", {"Seconds": "%.2f"})
    if refuted := [proof for proof in found if proof["counterexample"]]:
        _counterexample(run, refuted)
    with st.expander("Every proof"):
        table(proofs.proofs_table(found), "proofs", {"Seconds": "%.3f"})


def _counterexample(run: StoredRun, refuted: list[dict[str, Any]]) -> None:
    st.subheader("Counterexamples", anchor=False)
    names = [f"Row {one['row']}, {proofs.SUBJECTS[one['subject']].lower()}" for one in refuted]
    choice, before, after = st.columns([2, 1, 1], gap="large")
    with choice:
        proof = refuted[names.index(widgets.select("Counterexample", names, "refuted"))]
        st.caption("It lies within the radius, and the network itself was asked about it.")
    with before:
        st.markdown(f"The input: **{plain(proof['prediction'])}**")
        show_input(run.data, proof["row"], 128)
    with after:
        st.markdown(f"Moved: **{plain(proof['becomes'])}**")
        if run.data.kind.has_pixels:
            st.image(data_url(np.array(proof["counterexample"]), 128))
        else:
            st.text(", ".join(f"{value:.6g}" for value in proof["counterexample"]))
