"""Which layers and which cut units the error comes from."""

import pandas as pd
import streamlit as st

from pages.common import chart, widgets
from pages.common.unit_card import unit_card, unit_table
from pages.diagnose_sections import actions
from saved_engine.diagnosis import figures
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.results import StoredResults

LISTED_UNITS = 8


def draw(diagnosis: Diagnosis) -> None:
    run, blame, layers = diagnosis.run, diagnosis.blame, diagnosis.run.layout.layers
    if not run.structured:
        st.info("This method cuts no units, so there are none to blame.")
    elif run.plan.settings.refits:
        st.info("Kept weights make up for these cut units. Masks shows where each class errs.")
    elif blame is None:
        actions.unmeasured(run)
    else:
        left, right = st.columns([3, 2], gap="large")
        with left:
            chart(figures.error_by_layer(run, blame))
        missed = blame.worst_units(LISTED_UNITS)
        rows = [
            (run.classes[k], run.layout.unit_name(unit), round(gain, 3)) for k, unit, gain in missed
        ]
        units = [unit for _, unit, _ in missed]
        with right:
            unit_table(pd.DataFrame(rows, units, ["Component", "Cut unit", "Gain"]), "blamed")
        right.caption("What putting a unit back adds to a flip's lost margin. Tick one to open it.")
        unit_card(run)
    worst = int(blame.layer_shares()[:, 0].argmax()) if blame else 0
    with st.container(horizontal=True, vertical_alignment="bottom"):
        layer = widgets.select(
            "Test it on held-out inputs", layers, "restore", layers[worst], width=260
        )
        actions.restore_button(run, layer)
    if maps := StoredResults(run).layer_maps():
        chart(
            figures.layer_map(run, maps, layer),
            f"The same {len(maps.rows)} fit inputs after this layer, twice in one projection, "
            "coloured by the reference's class. Trust neighbours, not distances.",
        )
