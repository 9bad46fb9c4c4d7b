"""What the sections share: choosing a representation, and splitting a prediction into terms."""

import hashlib
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import pandas as pd
import streamlit as st

from pages.common import chart, widgets
from pages.common.uploads import kept_upload
from pages.common.url_controls import remember, remembered, showing
from saved_engine.data.tables import to_csv
from saved_engine.labs.kernel import item_figures, maps, salience
from saved_engine.labs.kernel.readouts import Fit
from saved_engine.labs.kernel.tasks import Floats

STEPS = 200  # of a slider from 0 to 1
SOURCES = ("Saliences", "ReLU depth")
DEFAULTS = {2: (0.4,), 3: (0.2, 0.1), 4: (0.1, 0.05, 0.025), 5: (0.05, 0.025, 0.025, 0.025)}
READOUT_NAMES = {"svm": "SVM", "min-norm": "Min-norm"}
SALIENCE_HELP = (
    "The share of two items' similarity that one conjunction accounts for. What the sliders leave "
    "over belongs to the whole item. If nothing is left, the other sliders are lowered."
)


def row(align: Literal["top", "bottom"] = "top") -> Any:
    return st.container(horizontal=True, gap="medium", border=True, vertical_alignment=align)


def download(label: str, table: pd.DataFrame, name: str) -> None:
    st.download_button(label, to_csv(table), name, "text/csv", on_click="ignore")


def table_file(label: str, key: str, example: pd.DataFrame) -> tuple[bytes, str, str]:
    """The content, name and digest of an uploaded table, or else of the example.

    Controls have the digest in their keys, so that choices for one file never apply to the next.
    """
    with row("bottom"):
        upload = kept_upload(label, key)
        download("Download an example", example, "example.csv")
    if not upload:
        st.caption("Until you upload a table, this shows the example.")
    data = upload.read_bytes() if upload else to_csv(example).encode()
    return data, upload.name if upload else "example.csv", hashlib.sha256(data).hexdigest()[:6]


def readout() -> str:
    return widgets.choice("Readout", READOUT_NAMES, "readout", title=READOUT_NAMES.__getitem__)


def depth_slider() -> int:
    return widgets.number(st.slider, "Random ReLU layers", (0, maps.DEPTHS[-1]), "depth", 3)


def representation(n_components: int) -> Floats:
    """Controls for the saliences, side by side in the current row."""
    if widgets.choice("Representation", SOURCES, "source") == SOURCES[1]:
        return salience.relu_saliences(depth_slider(), n_components)
    parts = []
    for size, default in enumerate(DEFAULTS[n_components], start=1):
        written = remembered(f"s{size}of{n_components}") or ""
        parts.append(float(written) if re.fullmatch(r"0(\.\d+)?", written) else default)
    highest = [STEPS // count / STEPS for count in salience.multiplicities(n_components)[:-1]]
    # A link may ask for too much.
    parts = [round(float(p), 9) for p in salience.capped(list(map(min, parts, highest)), 0)]

    def move(at: int, value: float) -> None:
        wanted = salience.capped([*parts[:at], value, *parts[at + 1 :]], at)
        set_saliences([math.floor(round(part * STEPS, 6)) / STEPS for part in wanted])

    for at, part in enumerate(parts):
        symbol = salience.symbol(at + 1, n_components)
        label = f"Salience of {salience.size_name(at + 1, n_components)}, {symbol}"
        arguments = showing(symbol, part, partial(move, at))
        arguments["help"] = SALIENCE_HELP
        st.slider(label, 0.0, highest[at], step=1 / STEPS, format="%.3f", **arguments)
    return salience.completed(parts)


def set_saliences(parts: Sequence[float]) -> None:
    remember("source", None)
    for size, value in enumerate(parts, start=1):
        remember(f"s{size}of{len(parts) + 1}", f"{round(value, 6):g}")


def metric(label: str, value: str, **more: Any) -> None:
    """All of one width, so that rows of them line up."""
    st.metric(label, value, width=195, **more)


def salience_metrics(saliences: Floats | Sequence[float]) -> None:
    for size, value in enumerate(saliences, start=1):
        name = salience.size_name(size, len(saliences)).removeprefix("the ").capitalize()
        metric(f"{name}, {salience.symbol(size, len(saliences))}", f"{value:z.3f}")


def item_explorer(fit: Fit, key: str) -> None:
    """The items on a grid, beside the terms of the one that was clicked or picked."""
    task, slot = fit.task, f"{key}-item"
    items, first = range(len(task.items)), int(task.test.argmax())
    item = widgets.select("Split the prediction for", items, slot, first, task.describe)
    has_grid = item_figures.fits_a_grid(task)
    cells = st.columns(1 + has_grid, gap="large")
    if has_grid:
        with cells[0]:
            chart(
                item_figures.prediction_grid(fit, item),
                "Grey cells show training targets, coloured cells predictions. Click to pick one.",
                key=f"{key}-grid",
                on_click=lambda clicked: remember(slot, task.describe(clicked)),
            )
    with cells[-1]:
        reading = "Each conjunction of the item adds a term. One never seen in training adds 0."
        chart(item_figures.term_waterfall(fit, item), reading, key=f"{key}-terms")
