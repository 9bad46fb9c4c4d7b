"""The user's own representation: a layer of a network, or a table of features."""

import numpy as np
import streamlit as st

from pages.common import chart, is_visitor, job_panel, plain, store, submit, widgets
from pages.kernel_sections import controls
from pages.kernel_sections.deep import pick_result
from saved_engine.labs.kernel import KIND, figures, model_layers, representation
from saved_engine.labs.kernel.columns import named
from saved_engine.labs.kernel.feature import ModelLayersJob
from saved_engine.labs.kernel.salience import Geometry

LOOSE_STRUCTURE = 0.9
SLOT = "kernel-layers"

_read = st.cache_data(max_entries=2, show_spinner="Reading the file")(representation.read_features)


def draw() -> None:
    st.markdown(
        "**Measure a representation, and see how it will fail.** Saliences come from how the "
        "similarity of two inputs grows with the components that they share."
    )
    ways = {"A lab network": _lab_network, "A stored model": _stored_model}
    if not is_visitor():
        ways["Upload features"] = _upload
    ways[widgets.choice("Features", ways, "features")]()


def _lab_network() -> None:
    with controls.row():
        result = pick_result("Network")
        weights = widgets.choice("Weights", ("Trained", "Untrained"), "weights")
    _layers(result.layers(trained=weights == "Trained"))


def _stored_model() -> None:
    models = model_layers.stored_models(store())
    with controls.row("bottom"):
        model = widgets.select("Model", models, "stored-model", title=models.__getitem__)
        components = widgets.choice("Components", (2, 3), "parts")
        entry = store().find(KIND, model_layers.layers_id(model, components))
        if not entry and st.button("Measure its layers", type="primary"):
            submit(ModelLayersJob(model, components), label=f"Layers of {models[model]}", slot=SLOT)
    st.caption(
        "A text model reads phrases such as *red wolf*; an image model sees pictures of clothes "
        "side by side. Each layer's activations are averaged over positions."
    )
    job_panel(SLOT)
    if entry:
        _layers(entry.record(model_layers.LayersRecord).layers)


def _layers(layers: dict[str, Geometry]) -> None:
    saliences = np.array([layer.saliences for layer in layers.values()])
    chart(
        figures.similarity_shares(list(layers), saliences, "Layer"),
        "Each colour is all the conjunctions of one size. An estimate can be negative.",
    )
    _report(layers[widgets.select("Layer", layers, "measured-layer", list(layers)[-1])])


def _upload() -> None:
    label = (
        "A row per input, with a column per component and per feature. If rows reuse an image, "
        "name it in columns `source1`, `source2`, …"
    )
    data, name, key = controls.table_file(label, "representation", representation.example_table())
    table = _read(data, name)
    columns = named(table)
    with controls.row():
        likely = representation.likely_components(table)
        components = widgets.select_many("Components", columns, f"components-{key}", likely)
        only = widgets.select_many("Only these features", columns, f"only-{key}", [])
        ignored = [] if only else widgets.select_many("Leave out", columns, f"ignore-{key}", [])
    features = only or representation.likely_features(table, [*components, *ignored])
    st.caption(plain(representation.describe_columns(table, components, features)))
    _report(representation.measure_table(table, name, components, features))


def _report(geometry: Geometry) -> None:
    with st.container(horizontal=True):
        controls.salience_metrics(geometry.saliences)
        meaning = "The share of the variation in similarity that overlap explains; ideally 1."
        controls.metric("Structure score", f"{geometry.structure:.3f}", help=meaning)
    st.subheader("What these saliences predict", anchor=False)
    forecasts = representation.forecasts(geometry.saliences)
    if forecasts.empty:
        st.markdown("The paper's tasks have two or three components. Try these under *Your task*.")
        return
    st.table(forecasts.rename(columns=str.capitalize), hide_index=True)
    note = "For a linear readout on a structured kernel, with any negative salience taken as 0."
    if geometry.structure < LOOSE_STRUCTURE:
        note += " The structure score is low here, so take them as a rough guide."
    st.caption(note)
