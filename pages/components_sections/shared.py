"""What the tabs share: tables that download, and choosing classes."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from saved_engine.components.reuse import class_table
from saved_engine.report.tables import csv_bytes
from saved_engine.runs.run import StoredRun

PERCENT, GROUPED = "percent", "localized"


def table(frame: pd.DataFrame, name: str, formats: Mapping[str, str] | None = None) -> None:
    """Cells are drawn as text, never as Markdown."""
    columns = {
        title: st.column_config.NumberColumn(format=form) for title, form in (formats or {}).items()
    }
    st.dataframe(frame, hide_index=True, column_config=columns)
    st.download_button(
        "CSV",
        lambda: csv_bytes(frame),
        f"{name}.csv",
        "text/csv",
        key=f"csv-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def choose_classes(run: StoredRun, label: str, default: list[str], key: str) -> list[str]:
    return st.multiselect(
        label, run.classes, default, key=f"{key}-{run.plan.subject.id}", persist_state="session"
    )


def class_figures(measured: dict[str, Any]) -> None:
    frame = class_table(measured)
    table(frame, "classes", dict.fromkeys(frame.columns[1:], PERCENT))
