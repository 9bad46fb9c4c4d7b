"""The user's own representation: a layer of a network, or a table of features."""

from dataclasses import asdict

import pandas as pd
import streamlit as st

from pages.common import chart, is_visitor, job_panel, plain, store, submit
from pages.common.uploads import kept_upload
from pages.kernel_sections import controls
from pages.kernel_sections.deep import pick_result
from saved_engine.data.tables import to_csv
from saved_engine.labs.kernel import KIND, figures, model_layers, representation
from saved_engine.labs.kernel.columns import named
from saved_engine.labs.kernel.feature import ModelLayersJob
from saved_engine.labs.kernel.salience import Geometry

LOOSE_STRUCTURE = 0.9
SLOT = "kernel-layers"


def draw() -> None:
    st.markdown(
        "**Measure a representation, and read off how it will fail.** Saliences come from how the "
        "similarity of two inputs grows with the components that they share."
    )
    ways = {"A lab network": _lab_layer, "A stored model": _model_layer}
    if not is_visitor():
        ways["Upload features"] = _upload
    ways[controls.choice("Features", ways, "features", label_visibility="collapsed")]()


def _model_layer() -> None:
    models = model_layers.stored_models(store())
    if not models:
        st.info("No text or image model is stored yet. Add one under *Your model and data*.")
        return
    with controls.row("bottom"):
        model = st.selectbox("Model", models, format_func=models.__getitem__)
        components = controls.choice("Components", (2, 3), "parts")
        entry = store().find(KIND, model_layers.layers_id(model, components))
        if entry:
            layers = model_layers.read_layers(entry)
            layer = st.selectbox("Layer", layers, index=len(layers) - 1)
        elif st.button("Measure its layers", type="primary"):
            submit(ModelLayersJob(model, components), label=f"Layers of {models[model]}", slot=SLOT)
    st.caption(
        "A text model reads phrases such as *red wolf*; an image model sees pictures of clothes "
        "side by side. Each layer's activations are averaged over positions."
    )
    job_panel(SLOT)
    if entry:
        _report(layers[layer], layers)


def _lab_layer() -> None:
    with controls.row():
        result = pick_result("Network")
        state = controls.choice("Weights", ("Trained", "Untrained"), "weights")
        layers = result.layers(trained=state == "Trained")
        layer = st.selectbox("Layer", layers, index=len(layers) - 1)
    _report(layers[layer], layers)


def _upload() -> None:
    example = representation.example_table()
    with controls.row("bottom"):
        upload = kept_upload(
            "A row per input: a column per component, and a column of numbers per feature",
            "representation",
        )
        st.download_button(
            "Download an example", to_csv(example), "features.csv", on_click="ignore"
        )
    st.caption(
        "If rows reuse an image, name it in columns `source1`, `source2`, …, and pairs that share "
        "one are left out."
        + ("" if upload else " Until you upload a table, this shows the example.")
    )
    name, data = (
        (upload.name, upload.read_bytes()) if upload else ("example.csv", to_csv(example).encode())
    )
    table = _read(data, name)
    components = st.multiselect("Components", named(table), representation.likely_components(table))
    geometry = representation.measure_table(table, name, components)
    n_features = len(representation.feature_columns(table, components))
    st.caption(f"{plain(name)}: {len(table):,} inputs with {n_features:,} features.")
    _report(geometry, {"your features": geometry})


@st.cache_data(max_entries=2, show_spinner="Reading the table")
def _read(data: bytes, name: str) -> pd.DataFrame:
    return representation.read_features(data, name)


def _report(geometry: Geometry, layers: dict[str, Geometry]) -> None:
    with st.container(horizontal=True):
        controls.salience_metrics(geometry.saliences)
        controls.metric(
            "Structure score",
            f"{geometry.structure:.3f}",
            help="The share of the variation in similarity that overlap explains. It is 1 exactly "
            "when the theory's assumption holds.",
        )
    left, right = st.columns(2, gap="large")
    with left:
        chart(
            figures.similarity_by_overlap(geometry.kappa),
            "On the dotted line, components simply add up. Below it, conjunctions are salient.",
        )
    with right:
        chart(
            figures.shares_by_layer(layers),
            "Each colour is all the conjunctions of one size. An estimate can be negative.",
        )
    st.subheader("What these saliences predict", anchor=False)
    forecasts = representation.forecasts(geometry.saliences)
    if not forecasts:
        st.markdown("The paper's tasks have two or three components. Try these under *Your task*.")
        return
    st.table(pd.DataFrame(map(asdict, forecasts)).rename(columns=str.capitalize), hide_index=True)
    notes = ["These are for a linear readout on a structured kernel with these saliences."]
    if min(geometry.saliences) < 0:
        notes.append("Negative saliences were taken as 0.")
    if geometry.structure < LOOSE_STRUCTURE:
        notes.append(
            f"Overlap explains only {geometry.structure:.0%} of the variation in similarity here, "
            "so take them as a rough guide."
        )
    st.caption(" ".join(notes))
