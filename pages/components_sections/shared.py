"""What the tabs share: tables that download, and choosing classes and a format."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import streamlit as st

from pages.common.url_controls import KEPT
from saved_engine.components.bundles import FORMATS
from saved_engine.components.reuse import class_table
from saved_engine.report.tables import csv_bytes
from saved_engine.runs.run import StoredRun

PERCENT, GROUPED = "percent", "localized"
FORMAT_HELP = "A `.pt2` file runs with PyTorch alone, and an `.onnx` file with any ONNX runtime."


def table(frame: pd.DataFrame, name: str, formats: Mapping[str, str] | None = None) -> None:
    """Cells are drawn as text, never as Markdown."""
    columns = {
        title: st.column_config.NumberColumn(format=form) for title, form in (formats or {}).items()
    }
    st.dataframe(frame, hide_index=True, column_config=columns)
    download("CSV", lambda: csv_bytes(frame), f"{name}.csv", key=f"csv-{name}", type="tertiary")


def kept_for(run: StoredRun, name: str, **look: Any) -> dict[str, Any]:
    """Keeps a choice that makes sense only for this run's model and data."""
    return {"key": f"{name}-{run.plan.subject.id}", **KEPT, **look}


def choose_classes(run: StoredRun, label: str, key: str) -> list[str]:
    """At first two, unless that would be all of them."""
    chosen = st.multiselect(label, run.classes, run.classes[:-1][:2], **kept_for(run, key))
    if not chosen:
        st.info("Choose at least one class.")
    return chosen


def choose_format() -> str:
    return st.radio("Format", FORMATS, horizontal=True, key="format", help=FORMAT_HELP, **KEPT)


def download(label: str, make: Callable[[], str | bytes], name: str, **look: Any) -> None:
    """Streamlit takes the file's type from its name."""
    look = {"type": "primary", "icon": ":material/download:"} | look
    st.download_button(label, make, name, on_click="ignore", **look)


def class_figures(measured: dict[str, Any]) -> None:
    frame = class_table(measured)
    table(frame, "classes", dict.fromkeys(frame.columns[1:], PERCENT))
