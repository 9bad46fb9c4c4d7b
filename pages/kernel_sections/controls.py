"""What the sections share: choosing a representation, and taking a prediction apart."""

import math
from typing import Any, Literal

import numpy as np
import streamlit as st

from pages.common import chart
from pages.common.url_controls import KEPT
from saved_engine.labs.kernel import item_figures, maps, salience
from saved_engine.labs.kernel.figures import size_name
from saved_engine.labs.kernel.readouts import Fit
from saved_engine.labs.kernel.tasks import Floats

STEP = 0.005
SOURCES = ("Saliences", "ReLU depth")
DEFAULTS = {2: (0.4,), 3: (0.2, 0.1), 4: (0.1, 0.05, 0.025), 5: (0.05, 0.025, 0.025, 0.025)}
READOUT_NAMES = {"svm": "SVM", "min-norm": "Min-norm"}
SALIENCE_HELP = (
    "Salience is the share of two items' similarity that one conjunction accounts for. What these "
    "sliders leave over belongs to the whole item, which acts as a look-up table. If nothing is "
    "left, the other sliders give way."
)


def choice(label: str, options: Any, key: str, default: Any = None, **more: Any) -> Any:
    """A row of buttons of which one is always on, by default the first."""
    options = list(options)
    return st.segmented_control(
        label, options, default=default or options[0], required=True, key=key, **KEPT, **more
    )


def salience_key(size: int, n_components: int) -> str:
    return f"s{size}of{n_components}"


def depth_slider() -> int:
    return st.slider("Random ReLU layers", 0, maps.DEPTHS[-1], 3, key="depth", **KEPT)


def representation(n_components: int) -> Floats:
    """Controls for the saliences, side by side in the current row."""
    if choice("Representation", SOURCES, "source") == SOURCES[1]:
        return salience.relu_saliences(depth_slider(), n_components)
    counts = salience.multiplicities(n_components)
    keys = [salience_key(size, n_components) for size in range(1, n_components)]

    def make_room(moved: int) -> None:
        wanted = salience.making_room([st.session_state[key] for key in keys], moved)
        for key, value in zip(keys, wanted, strict=True):
            st.session_state[key] = math.floor(round(value / STEP, 6)) / round(1 / STEP)

    parts = [
        st.slider(
            f"Salience of {size_name(size, n_components)}, S({size};{n_components})",
            *(0.0, float(np.floor(200 / counts[size - 1]) / 200), default, STEP),
            format="%.3f",
            key=salience_key(size, n_components),
            on_change=make_room,
            args=(size - 1,),
            help=SALIENCE_HELP,
            **KEPT,
        )
        for size, default in enumerate(DEFAULTS[n_components], start=1)
    ]
    return salience.completed(salience.making_room(parts, 0))  # a link may ask for too much


def row(align: Literal["top", "bottom"] = "top") -> Any:
    return st.container(horizontal=True, gap="medium", border=True, vertical_alignment=align)


def metric(label: str, value: str, **more: Any) -> None:
    """All of one width, so that rows of them line up."""
    st.metric(label, value, width=195, **more)


def salience_metrics(saliences: Floats | tuple[float, ...]) -> None:
    for size, value in enumerate(saliences, start=1):
        name = size_name(size, len(saliences)).removeprefix("the ").capitalize()
        metric(f"{name}, S({size};{len(saliences)})", f"{value:.3f}")


def choose_item(key: str, item: int | list[int]) -> None:
    st.session_state[f"{key}-item"] = item[0] if isinstance(item, list) else item


def item_explorer(fit: Fit, key: str) -> None:
    """The items on a grid, beside the terms of the one that was clicked or picked."""
    task, slot = fit.task, f"{key}-item"
    if st.session_state.get(slot) not in range(len(task.items)):
        st.session_state[slot] = int(task.test.argmax())
    item = st.session_state[slot]
    if item_figures.fits_a_grid(task):
        left, right = st.columns(2, gap="large")
        with left:
            chart(
                item_figures.prediction_grid(fit, item),
                "Grey cells show training targets, coloured cells predictions. Click a cell to "
                "split its prediction into terms.",
                key=f"{key}-grid",
                on_click=lambda clicked: choose_item(key, clicked),
            )
    else:
        right = st.container()
    with right:
        chart(
            item_figures.term_waterfall(fit, item),
            "Each conjunction of the item adds its own term. One never seen in training adds 0.",
            key=f"{key}-terms",
        )
        st.selectbox(
            "Item",
            range(len(task.items)),
            format_func=lambda i: f"{task.describe(i)} ({'training' if task.train[i] else 'test'})",
            key=slot,
            label_visibility="collapsed",
        )
