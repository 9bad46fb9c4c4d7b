"""Controls whose only state is the URL, so that any setting can be shared and survives a reload."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

Option = TypeVar("Option")

PAGE = "page"  # the key under which app.py notes the page that is being drawn
KEPT: dict[str, Any] = {"bind": "query-params", "persist_state": "session"}


def read(name: str, options: Sequence[Option], default: Option) -> Option:
    """A value that is none of the options reads as the default."""
    return {str(option): option for option in options}.get(st.query_params.get(name, ""), default)


def picker(label: str, options: Sequence[str], name: str, index: int | None = 0) -> Any:
    """A select box that is `name` in the URL. Without an `index` it may be left empty."""
    hint = "None chosen" if index is None else None
    return st.selectbox(
        label, options, index, key=name, placeholder=hint, width=250, bind="query-params"
    )


def write_query(values: Mapping[str, object]) -> None:
    """None takes a name out of the URL."""
    for name, value in values.items():
        if value is None and name in st.query_params:
            del st.query_params[name]
    given = {name: str(value) for name, value in values.items() if value is not None}
    if any(st.query_params.get(name) != value for name, value in given.items()):
        st.query_params.update(given)


def showing(
    key: str,
    value: object,
    changed: Callable[[Any], None],
    start: str = "value",
    look: object = None,
) -> dict[str, Any]:
    """The arguments that make a widget show `value`, and report what the visitor sets it to.

    `start` is the widget's argument for its first value. A busy browser can miss a value that is
    sent to a widget, and would then report its old one as the visitor's choice. So a value that
    did not come from the widget gets a new widget, which starts at it, as does another `look`.
    """
    held, serial = st.session_state.get(f"{key}-holds", (value, 0))
    serial += held != value or st.session_state.get(f"{key}-look", look) != look
    st.session_state[f"{key}-look"] = look
    st.session_state[f"{key}-holds"], widget = (value, serial), f"{key}--{serial}"

    def report() -> None:
        if st.session_state[f"{key}-holds"][1] == serial:  # a replaced widget may still report
            st.session_state[f"{key}-holds"] = (st.session_state[widget], serial)
            changed(st.session_state[widget])

    return {"key": widget, "on_change": report, start: value}


def showing_one_of(
    options: Iterable[Any],
    key: str,
    value: object,
    changed: Callable[[Any], None],
    label: Callable[[Any], Any] = str,
) -> dict[str, Any]:
    """`showing`, for a radio or a select box. A value that is no option selects none.

    A browser reports its choice by the label, so other labels get a new widget too.
    """
    index = next((at for at, option in enumerate(options) if option == value), None)
    look = showing(key, value, changed, "index", list(map(label, options)))
    return look | {"options": options, "index": index, "format_func": label}


def remembered(name: str) -> str | None:
    """A value that stays in the URL, and comes back after a visit to another page."""
    value = st.query_params.get(name, st.session_state.get(f"remembered-{name}"))
    remember(name, value)
    return value


def remember(name: str, value: str | None) -> None:
    st.session_state[f"remembered-{name}"] = value
    write_query({name: value})
