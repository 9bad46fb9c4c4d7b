"""Controls whose only state is the URL, so that any setting can be shared and survives a reload."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

Option = TypeVar("Option")

PAGE = "page"  # the key under which app.py notes the page that is being drawn
KEPT: dict[str, Any] = {"bind": "query-params", "persist_state": "session"}


def read(name: str, options: Sequence[Option], default: Option) -> Option:
    """A value that is none of the options reads as the default."""
    return {str(option): option for option in options}.get(st.query_params.get(name, ""), default)


def write_query(values: Mapping[str, object]) -> None:
    """None takes a name out of the URL."""
    for name, value in values.items():
        if value is None and name in st.query_params:
            del st.query_params[name]
    given = {name: str(value) for name, value in values.items() if value is not None}
    if any(st.query_params.get(name) != value for name, value in given.items()):
        st.query_params.update(given)


def showing(key: str, value: object, changed: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments that make a widget show `value`, and report what the visitor sets it to."""
    # Only on a real change: a value sent to the browser would pull a moving slider back. On
    # another page the key belongs to a new widget, which would start at its default.
    page = st.session_state.get(PAGE)
    if (st.session_state.get(key, ...), st.session_state.get(f"{key}-page")) != (value, page):
        st.session_state[key], st.session_state[f"{key}-page"] = value, page
    return {"key": key, "on_change": lambda: changed(st.session_state[key])}


def remembered(name: str) -> str | None:
    """A value that stays in the URL, and comes back after a visit to another page."""
    value = st.query_params.get(name, st.session_state.get(f"remembered-{name}"))
    remember(name, value)
    return value


def remember(name: str, value: str | None) -> None:
    st.session_state[f"remembered-{name}"] = value
    write_query({name: value})
