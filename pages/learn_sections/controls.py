"""The lesson's controls. Their only state is the URL, so clearing it resets a step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from pages.common.url_controls import Option, read, showing, write_query
from pages.learn_sections import film


def write(**values: object) -> None:
    """None takes a name out of the URL. Any change by hand stops a film."""
    film.stop()
    write_query(values)


def bound(
    name: str, value: object, write: Callable[..., None] = write, start: str = "default"
) -> dict[str, Any]:
    """The arguments that make a widget show `value` and put its changes in the URL."""
    return showing(f"lesson-{name}", value, lambda to: write(**{name: to}), start)


def slider(
    label: str,
    name: str,
    options: Sequence[Option],
    default: Option,
    *,
    resets: Sequence[str] = (),
    **more: Any,
) -> Option:
    """Moving it takes the names in `resets` out of the URL."""
    value = read(name, options, default)
    st.select_slider(
        label,
        options,
        **bound(name, value, partial(write, **dict.fromkeys(resets)), "value"),
        **more,
    )
    return value


def choice(
    label: str, name: str, options: Sequence[Option], default: Option, **more: Any
) -> Option:
    value = read(name, options, default)
    st.segmented_control(label, options, required=True, **bound(name, value), **more)
    return value


def frame(label: str, name: str, frames: Sequence[int]) -> int:
    """A slider over a film's frames, beside its Play button. A film ends on its last."""
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        film.button(lambda: write(**{name: None}))
        return slider(label, name, frames, frames[-1])


def percent(share: float) -> str:
    return f"{share:.0%}"
