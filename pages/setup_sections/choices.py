"""The form. Each half returns keyword arguments for the library, or None while incomplete.

Fields carry their command-line flag, because the engine's messages name them by it.
"""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from pages.common.display import plain
from pages.common.uploads import UNSEEN, keep, uploaded_data
from pages.common.url_controls import KEPT, remember, remembered, showing_one_of
from saved_engine.data import table_columns
from saved_engine.data.hub import PRESETS
from saved_engine.data.labels import parse_label_map
from saved_engine.data.tables import TABLE_SUFFIXES
from saved_engine.errors import InputError
from saved_engine.limits import MAX_CLASSES, MAX_ROWS
from saved_engine.models.record import model_choices
from saved_engine.storage.store import Store

ARCHITECTURES = {
    "bert-tiny": "BERT-tiny, for text (downloads 18 MB once)",
    "resnet": "A small ResNet, for images",
    "deit": "A small DeiT, for images",
    "mlp": "An MLP, for numbers or images",
}
COLUMNS = {"text": "Found by name", "label": "Found by name", "group": "None"}
TRAIN, EXISTING = "Train one", "Use a trained one"


def data() -> dict[str, Any] | None:
    st.subheader("1. Data", anchor=False)
    way = st.segmented_control(
        "Source",
        ["Upload", "Path or name"],
        default="Upload",
        required=True,
        label_visibility="collapsed",
        key="source",
        **KEPT,
    )
    if way == "Upload":
        source = uploaded_data(
            "A table, an .npz, or a zip with a folder of images per class", "data"
        )
    else:
        known = [*(f"example:{name}" for name in Store().examples("data")), *PRESETS]
        source = _typed_or_picked(
            "A file or folder on this machine, or a hub data set",
            dict(zip(known, known, strict=True)),
            "data",
        )
    chosen: dict[str, Any] = {"data": source}
    with st.expander("Columns, classes and size"):
        if source and Path(source).suffix.lower() in TABLE_SUFFIXES:
            chosen["encoding"] = (
                st.text_input(
                    "Encoding `--encoding`",
                    placeholder="UTF-8 or Windows-1252",
                    key="encoding",
                    **KEPT,
                )
                or None
            )
            columns = _columns(source, Path(source).stat().st_mtime, chosen["encoding"])
            for side, (part, default) in zip(st.columns(3), COLUMNS.items(), strict=True):
                title = f"{part.capitalize()} `--{part}-column`"
                chosen[f"{part}_column"] = side.selectbox(
                    title, columns, None, placeholder=default, key=f"{part}-column", **KEPT
                )
            second = st.selectbox(
                "Second sentence, if the model reads pairs",
                columns,
                None,
                key="second-column",
                **KEPT,
            )
            if second and chosen["text_column"]:
                chosen["text_column"] += f",{second}"
            ignored = st.multiselect("Leave out `--ignore-columns`", columns, key="ignored", **KEPT)
            chosen["ignore_columns"] = ignored or None
        chosen["classes"] = (
            _listed(
                st.text_input(
                    "Only these classes `--classes`", placeholder="cat, dog", key="only", **KEPT
                )
            )
            or None
        )
        chosen["held_out"] = (
            st.text_input(
                "Separate held-out data `--held-out`",
                placeholder="40% of the data",
                key="held-out",
                **KEPT,
            )
            or None
        )
        excluded = "The model's training rows `--exclude`"
        chosen["exclude"] = (
            st.text_input(excluded, placeholder="A file or folder", key="exclude", **KEPT) or None
        )
        chosen["max_rows"] = st.number_input(
            "At most this many rows `--max-rows`", 50, MAX_ROWS, None, 1000, key="max-rows", **KEPT
        )
        st.caption(f"Up to {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes.")
    return chosen if source else None


def model() -> dict[str, Any] | None:
    st.subheader("2. Model", anchor=False)
    way = st.segmented_control(
        "Model",
        [TRAIN, EXISTING],
        default=TRAIN,
        required=True,
        label_visibility="collapsed",
        key="reference",
        **KEPT,
    )
    if way == TRAIN:
        title = "Architecture, or type a hub name to fine-tune"
        arch = _typed_or_picked(title, ARCHITECTURES, "arch", default="bert-tiny")
        epochs = st.number_input(
            "Epochs", 1, 500, None, placeholder="As suits the architecture", key="epochs", **KEPT
        )
        return {"arch": arch, "epochs": epochs} if arch else None
    source = _typed_or_picked(
        "A folder, a hub name, timm:NAME or FILE.py:FUNCTION", model_choices(Store()), "model"
    )
    if source and ".py:" in source and not _may_run(source):
        return None
    chosen: dict[str, Any] = {"model": source}
    chosen["unseen"] = st.checkbox(UNSEEN, key="unseen", **KEPT) or None
    with st.expander("Weights, preprocessing and labels"):
        weights = st.file_uploader(
            "Weights, tensors only `--weights`",
            ["safetensors", "pt", "pth", "bin", "th", "ckpt", "tar"],
        )
        chosen["weights"] = str(keep(weights)) if weights else None
        for side, name in zip(st.columns(2), ("mean", "std"), strict=True):
            chosen[name] = _numbers(
                side.text_input(f"Pixel {name} `--{name}`", placeholder="The model's own")
            )
        chosen["size"] = st.number_input(
            "Image side `--size`", 4, 1024, None, placeholder="The model's own"
        )
        labels = st.text_input(
            "Label to class `--labels`", placeholder="0=NEGATIVE, 1=POSITIVE, or: in-order"
        )
        chosen["labels"] = parse_label_map(labels) if labels else None
        residual = st.checkbox("Cut residual channels too `--residual-channels`")
        chosen["residual_channels"] = residual or None
    return chosen if source else None


def _may_run(source: str) -> bool:
    """A file on this machine runs only when asked to, and an uploaded one never."""
    if Path(source.rpartition(":")[0]).expanduser().resolve().is_relative_to(Store().home):
        raise InputError("Uploaded files are never run as code. Name a file of your own.")
    return st.checkbox(f"Run {plain(source)} to build the model")


def _typed_or_picked(
    label: str, known: dict[str, str], name: str, default: str | None = None
) -> str | None:
    """`known` is what may be picked, with its titles. The choice survives a reload."""
    value = remembered(name) or default
    options = known | ({value: value} if value and value not in known else {})
    choice = showing_one_of(options, f"setup-{name}", value, partial(remember, name))
    st.selectbox(
        label,
        format_func=lambda option: options.get(option, option),
        accept_new_options=True,
        placeholder="Type or pick one",
        **choice,
    )
    return value


def _listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _numbers(text: str) -> list[float] | None:
    try:
        return [float(part) for part in _listed(text)] or None
    except ValueError as error:
        raise InputError(f"'{text}' is not a list of numbers, such as 0.5, 0.5, 0.5.") from error


@st.cache_data(max_entries=8, show_spinner=False)
def _columns(path: str, modified: float, encoding: str | None) -> list[str]:
    return table_columns(Path(path), encoding)
