"""The lesson's controls. Their only state is the URL, so clearing it resets a step."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from pages.common.url_controls import Option, read, showing, write_query

PLAYING = "lesson-playing"  # in the session, while a film plays


def write(**values: object) -> None:
    """None takes a name out of the URL. Any change by hand stops a film."""
    st.session_state.pop(PLAYING, None)
    write_query(values)


def slider(
    label: str, name: str, options: Sequence[Option], default: Option, *resets: str, **more: Any
) -> Option:
    """Moving it takes the names in `resets` out of the URL."""
    value, others = read(name, options, default), dict.fromkeys(resets)
    arguments = showing(f"lesson-{name}", value, lambda to: write(**others, **{name: to}))
    st.select_slider(label, options, **arguments, **more)
    return value


def choice(
    label: str, name: str, options: Sequence[Option], default: Option, **more: Any
) -> Option:
    value = read(name, options, default)
    arguments = showing(f"lesson-{name}", value, lambda to: write(**{name: to}), "default")
    st.segmented_control(label, options, required=True, **arguments, **more)
    return value
