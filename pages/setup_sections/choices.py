"""The form. Each half returns keyword arguments for the library, or None while incomplete.

Fields carry their command-line flag, because the engine's messages name them by it.
"""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from pages.common.display import plain
from pages.common.uploads import UNSEEN, kept_upload, uploaded_data
from pages.common.url_controls import KEPT, remember, remembered, showing_one_of
from saved_engine.data import table_columns
from saved_engine.data.hub import PRESETS
from saved_engine.data.labels import parse_label_map
from saved_engine.data.options import CHOICES
from saved_engine.data.tables import table_suffix
from saved_engine.errors import InputError
from saved_engine.limits import MAX_CLASSES, MAX_ROWS
from saved_engine.models.record import model_choices
from saved_engine.pipeline.sources import content_of
from saved_engine.storage.store import Store

ARCHITECTURES = {
    "bert-tiny": "BERT-tiny, for text (downloads 18 MB once)",
    "resnet": "A small ResNet, for images",
    "deit": "A small DeiT, for images",
    "cnn1d": "A small convolutional network, for signals",
    "mlp": "An MLP, for tables, signals or images",
}
PICKED = {  # option → its title, and what holds without it
    "text_column": ("Text `--text-column`", "Found by name"),
    "label_column": ("Label `--label-column`", "Found by name"),
    "group_column": ("Group `--group-column`", "None"),
    "second_column": ("Second text of a pair", "None"),
    "decimal": ("Decimal mark `--decimal`", "Detected"),
    "date_order": ("Dates `--date-order`", "Detected"),
}
LISTED = {
    "ignore_columns": ("Leave out `--ignore-columns`", "ignored"),
    "categories": ("Take as categories `--categories`", "categories"),
}
WEIGHTS_FILES = ("safetensors", "pt", "pth", "bin", "th", "ckpt", "tar")
OWN = "The model's own"
TRAIN, EXISTING = "Train one", "Use a trained one"


def data() -> dict[str, Any] | None:
    st.subheader("1. Data", anchor=False)
    if _way("Source", "source", "Upload", "Path or name") == "Upload":
        source = uploaded_data(
            "A table, an .npz, or a zip with a folder of images per class", "data"
        )
    else:
        known = [*(f"example:{name}" for name in Store().examples("data")), *PRESETS]
        title = "A file or folder on this machine, or a hub data set"
        source = _typed_or_picked(title, {name: name for name in known}, "data")
    with st.expander("Columns, classes and size"):
        is_table = source and table_suffix(source) and Path(source).is_file()
        chosen = _table(str(source)) if is_table else {}
        chosen["classes"] = _listed(_text("Only these classes `--classes`", "only", "cat, dog"))
        chosen["held_out"] = _text(
            "Separate held-out data `--held-out`", "held-out", "40% of the data"
        )
        chosen["exclude"] = _text(
            "The model's training rows `--exclude`", "exclude", "A file or folder"
        )
        chosen["max_rows"] = st.number_input(
            "At most this many rows `--max-rows`", 50, MAX_ROWS, None, 1000, key="max-rows", **KEPT
        )
        st.caption(f"Up to {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes.")
    return chosen | {"data": source} if source else None


def _table(source: str) -> dict[str, Any]:
    chosen: dict[str, Any] = {"encoding": _text("Encoding `--encoding`", "encoding", "Detected")}
    columns = _columns(source, content_of({"data": source}), chosen["encoding"])
    sides = [*st.columns(3), *st.columns(3)]
    for side, (name, (title, default)) in zip(sides, PICKED.items(), strict=True):
        options, key = CHOICES.get(name, columns), name.replace("_", "-")
        chosen[name] = side.selectbox(title, options, None, placeholder=default, key=key, **KEPT)
    if (second := chosen.pop("second_column")) and chosen["text_column"]:
        chosen["text_column"] += f",{second}"
    for name, (title, key) in LISTED.items():
        chosen[name] = st.multiselect(title, columns, key=key, **KEPT) or None
    return chosen


def model() -> dict[str, Any] | None:
    st.subheader("2. Model", anchor=False)
    if _way("Model", "reference", TRAIN, EXISTING) == TRAIN:
        title = "Architecture, or type a hub name to fine-tune"
        arch = _typed_or_picked(title, ARCHITECTURES, "arch", default="bert-tiny")
        until = "Until validation stops improving"
        epochs = st.number_input("Epochs", 1, 500, None, placeholder=until, key="epochs", **KEPT)
        return {"arch": arch, "epochs": epochs} if arch else None
    title = "A folder, a hub name, timm:NAME or FILE.py:FUNCTION"
    source = _typed_or_picked(title, model_choices(Store()), "model")
    if source and ".py:" in source and not _may_run(source):
        return None
    chosen: dict[str, Any] = {"model": source}
    chosen["unseen"] = st.checkbox(UNSEEN, key="unseen", **KEPT) or None
    with st.expander("Weights, preprocessing and labels"):
        weights = kept_upload("Weights, tensors only `--weights`", "weights", WEIGHTS_FILES)
        chosen["weights"] = weights and str(weights)
        for side, name in zip(st.columns(2), ("mean", "std"), strict=True):
            with side:
                chosen[name] = _numbers(_text(f"Pixel {name} `--{name}`", name, OWN))
        title = "Image side `--size`"
        chosen["size"] = st.number_input(title, 4, 1024, None, placeholder=OWN, key="size", **KEPT)
        labels = _text(
            "Label to class `--labels`", "labels", "0=NEGATIVE, 1=POSITIVE, or: in-order"
        )
        chosen["labels"] = labels and parse_label_map(labels)
        title = "Cut residual channels too `--residual-channels`"
        chosen["residual_channels"] = st.checkbox(title, key="residual", **KEPT) or None
    return chosen if source else None


def _way(title: str, key: str, *ways: str) -> str | None:
    return st.segmented_control(
        title, ways, default=ways[0], required=True, label_visibility="collapsed", key=key, **KEPT
    )


def _text(title: str, key: str, placeholder: str) -> str | None:
    return st.text_input(title, placeholder=placeholder, key=key, **KEPT) or None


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
    choice = showing_one_of(
        options, f"setup-{name}", value, partial(remember, name), lambda one: options.get(one, one)
    )
    st.selectbox(label, accept_new_options=True, placeholder="Type or pick one", **choice)
    return value


def _listed(text: str | None) -> list[str] | None:
    return [part.strip() for part in (text or "").split(",") if part.strip()] or None


def _numbers(text: str | None) -> list[float] | None:
    try:
        return [float(part) for part in _listed(text) or ()] or None
    except ValueError as error:
        raise InputError(f"'{text}' is not a list of numbers, such as 0.5, 0.5, 0.5.") from error


@st.cache_data(max_entries=8, show_spinner=False)
def _columns(path: str, content: str, encoding: str | None) -> list[str]:
    return table_columns(path, encoding)
