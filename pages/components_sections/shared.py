"""What the tabs share: tables that download, and choosing classes and a format."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from pages.common import widgets
from pages.common.display import download
from saved_engine.components.reuse import class_table
from saved_engine.report.tables import csv_bytes
from saved_engine.runs.run import StoredRun

PERCENT, GROUPED = "percent", "localized"
FORMAT_NAMES = {"pt2": "PyTorch (.pt2)", "onnx": "ONNX"}


def table(frame: pd.DataFrame, name: str, formats: Mapping[str, str] | None = None) -> None:
    """Cells are drawn as text, never as Markdown."""
    columns = {
        title: st.column_config.NumberColumn(format=form) for title, form in (formats or {}).items()
    }
    st.dataframe(frame, hide_index=True, column_config=columns)
    download("CSV", lambda: csv_bytes(frame), f"{name}.csv", key=f"csv-{name}", type="tertiary")


def key_for(run: StoredRun, name: str) -> str:
    """Of a choice that makes sense only for this run's model and data."""
    return f"{name}-{run.plan.subject.id}"


def choose_classes(run: StoredRun, label: str, name: str) -> list[str]:
    """At first two, unless that would be all of them."""
    chosen = widgets.select_many(label, run.classes, key_for(run, name), run.classes[:-1][:2])
    if not chosen:
        st.info("Choose at least one class.")
    return chosen


def choose_format() -> str:
    return widgets.choice("Format", FORMAT_NAMES, "format", title=FORMAT_NAMES.__getitem__)


def class_figures(measured: dict[str, Any]) -> None:
    frame = class_table(measured)
    table(frame, "classes", dict.fromkeys(frame.columns[1:], PERCENT))
