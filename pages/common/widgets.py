"""Controls whose value stays in the URL, even while their tab is hidden.

Streamlit's own binding takes a hidden control out of the URL, so a reload would reset it.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, TypeVar

import streamlit as st

from pages.common.url_controls import remember, remembered, showing, showing_one_of

N = TypeVar("N", int, float)
Options = Collection[Any]
Title = Callable[[Any], str]  # an option's name on the page and in the URL


def choice(label: str, options: Options, key: str, default: Any = None, title: Title = str) -> Any:
    """A row of buttons of which one is always on, by default the first."""
    value = _chosen(options, key, default, title)
    arguments = showing(key, value, lambda new: remember(key, title(new)), "default")
    st.segmented_control(label, list(options), required=True, format_func=title, **arguments)
    return value


def select(
    label: str, options: Options, key: str, default: Any = None, title: Title = str, **look: Any
) -> Any:
    value = _chosen(options, key, default, title)
    arguments = showing_one_of(options, key, value, lambda new: remember(key, title(new)), title)
    st.selectbox(label, **arguments, **look)
    return value


def _chosen(options: Options, key: str, default: Any, title: Title) -> Any:
    """A name in the URL that is no option reads as the default."""
    by_title = {title(option): option for option in options}
    return by_title.get(remembered(key) or "", next(iter(options)) if default is None else default)


def select_many(
    label: str, options: Options, key: str, default: list[Any], title: Title = str
) -> list[Any]:
    def joined(chosen: Options) -> str:
        return ",".join(title(option).replace(",", "%2C") for option in chosen)

    values, by_name = default, {joined([option]): option for option in options}
    if (written := remembered(key)) is not None:
        values = [by_name[name] for name in dict.fromkeys(written.split(",")) if name in by_name]
    arguments = showing(key, values, lambda new: remember(key, joined(new)), "default")
    st.multiselect(label, list(options), format_func=title, **arguments)
    return values


def number(
    widget: Callable[..., Any], label: str, bounds: tuple[N, N], key: str, default: N, **look: Any
) -> N:
    """`widget` is `st.slider` or `st.number_input`."""
    value = default
    with suppress(ValueError):
        written = type(default)(remembered(key) or "")
        value = written if bounds[0] <= written <= bounds[1] else default
    widget(label, *bounds, **look | showing(key, value, lambda new: remember(key, str(new))))
    return value
