"""The verdict, and what could mislead about it."""

import streamlit as st

from pages.common import chart, setup, view
from pages.overview_sections import next_step, verdict
from saved_engine.analysis.caveats import caveats
from saved_engine.figures import verdict as figures

setup("Can this classifier be split without moving its boundary?")
run = view.current()
view.header(run)
verdict.banner(run)
next_step.cut_short(run)
verdict.clauses(run)
next_step.draw(run)

notes = caveats(run)  # from here on, the page needs all the evidence
left, right = st.columns(2, gap="large")
with left:
    chart(figures.accuracy_and_boundary(run), titled=True)
with right:
    chart(figures.controls(run), titled=True)

st.subheader("Read the verdict with these in mind", anchor=False)
for start in range(0, len(notes), 3):
    for column, (title, text) in zip(st.columns(3, border=True), notes[start:], strict=False):
        column.markdown(f"**{title}**")
        column.caption(text)
next_step.confirm(run)
