"""Choose a model and data, check them, start; and the runs and jobs so far."""

import streamlit as st

from pages.common import guard, is_visitor, setup, unfinished
from pages.setup_sections import choices, steps, stored

setup(
    "Your model and data",
    "Choose the data and the model, check them, then decompose. Nothing leaves this machine.",
)
if is_visitor():
    st.info("Visitors bring no models or data. The prepared runs are below.")
else:
    left, right = st.columns(2, border=True)
    data = model = None
    with left, guard():
        data = choices.data()
    with right, guard():
        model = choices.model()
    with guard():
        steps.draw(data, model)
    unfinished.draw(steps.SLOT)
ticked = stored.runs()
if not is_visitor():
    if ticked:
        stored.deletion(ticked)
    stored.importing()
    stored.storage()
