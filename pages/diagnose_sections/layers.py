"""Which layer matters, and where the features drift."""

import streamlit as st

from pages.common import chart
from pages.diagnose_sections import actions
from saved_engine.diagnosis import layer_figures as figures
from saved_engine.diagnosis.feature import LayerMapsJob
from saved_engine.diagnosis.stored import Diagnosis, find_maps
from saved_engine.runs.stored_run import StoredRun


def restorations(run: StoredRun, diagnosis: Diagnosis | None) -> None:
    st.markdown(
        "Each trial gives every component one whole layer back, and lets the other layers and the "
        "heads settle for a few steps. A layer that wins much back is one that does not divide by "
        "class."
    )
    best = run.layout.layers[0]
    if diagnosis is None:
        actions.unmeasured(run)
    else:
        best, baseline = diagnosis.best_layer.name, diagnosis.baseline(diagnosis.best_layer)
        chart(
            figures.restorations(run, diagnosis),
            "Against the better of this run and the same steps with no layer restored: "
            f"{baseline.disagreement:.1%} of {len(baseline.differs):,} low-margin fit inputs. "
            "Green is beyond its 95% interval; dashed lines are the contract's limits.",
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        layers = run.layout.layers
        layer = st.selectbox("Test it on held-out inputs", layers, layers.index(best), width=260)
        actions.restore_button(run, layer)


def drift(run: StoredRun, diagnosis: Diagnosis | None) -> None:
    st.markdown("How much of the reference's picture of the inputs is left inside a component?")
    if diagnosis is None:
        actions.unmeasured(run)
        return
    chart(
        figures.drift(run, diagnosis),
        "A line per component. At 1 it arranges the inputs as the reference does, up to rotation "
        "and scale. A fall shows where the cut bites.",
    )
    maps, layers = find_maps(run), run.layout.layers
    if maps is None:
        args = (LayerMapsJob(run.id), "Mapping the layers")
        st.button("Map each layer with UMAP", on_click=actions.start, args=args)
        return
    layer = st.selectbox("Features after", layers, len(layers) - 1, width=260)
    chart(
        figures.layer_map(run, maps, layer),
        f"The same {len(maps.rows)} fit inputs twice, in one projection, coloured by the "
        "reference's class. A class that lies elsewhere on the right has drifted; one that is "
        "tighter there may owe it to its own mask. Trust neighbours, not distances.",
    )
