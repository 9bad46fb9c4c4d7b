"""From the worst class pair, through its overlap by layer, down to the inputs that flip."""

from typing import Any

import streamlit as st

from pages.common import chart, plain, session, view
from pages.common.inputs import show_input
from pages.common.url_controls import showing_one_of
from saved_engine.analysis import samples
from saved_engine.diagnosis import figures, flips
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.figures import boundary, overlap
from saved_engine.runs.run import StoredRun

ROWS = 2


def draw(diagnosis: Diagnosis) -> None:
    run = diagnosis.run
    left, right = st.columns(2, gap="large")
    with left:
        hint = "Click a number to follow that pair."
        chart(figures.flip_matrix(run), hint, key="flips", on_click=_clicked)
    with right:
        chart(boundary.disagreement_by_margin(run))
    pair = pick_pair(run)
    _flipped_inputs(run, pair)
    chart(overlap.by_layer(run, pair))
    view.link(run, "overlap", "See this pair's overlap", pair="{},{}".format(*pair))


def pick_pair(run: StoredRun) -> tuple[int, int]:
    """The choice is shared with the other sections and pages."""
    pairs = flips.pairs_to_inspect(run)
    first, second = sorted(session.now().selection.pair or next(iter(pairs)))
    pairs.setdefault((first, second), 0)

    def label(pair: tuple[int, int]) -> str:
        return f"{run.classes[pair[0]]} and {run.classes[pair[1]]}: {pairs[pair]} flipped"

    choice = showing_one_of(pairs, "inspected", (first, second), _clicked, label)
    st.selectbox("Class pair", **choice, width=420)
    return first, second


def _clicked(pair: Any) -> None:
    first, second = sorted(pair.values() if isinstance(pair, dict) else pair)
    session.select("pair", (int(first), int(second)))


def _flipped_inputs(run: StoredRun, pair: tuple[int, int]) -> None:
    found, across = samples.chosen(run, pair=pair, flips=True), 6 if run.kind.is_drawn else 3
    shown = found[: across * ROWS]
    if not len(shown):
        st.caption("No input flips between these two.")
        return
    sources = (
        " Each is the source of a generated input." if run.contract.judged_on == "stress" else ""
    )
    st.caption(f"Inputs that flip ({len(shown)} of {len(found)}), widest margin first.{sources}")
    cells = [cell for _ in range(0, len(shown), across) for cell in st.columns(across)]
    for at, (row, cell) in enumerate(zip(shown.rows.tolist(), cells, strict=False)):
        before, after = (plain(run.classes[c[at]]) for c in (shown.reference, shown.decomposed))
        with cell.container(border=True, height="stretch", gap="xsmall"):
            show_input(run.data, row)
            st.caption(f"{before} → **{after}**  \nmargin {shown.margins[at]:.2f}")
            view.link(run, "boundary", "Open", sample=row, pair="{},{}".format(*pair))
