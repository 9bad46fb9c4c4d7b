"""Controls whose only state is the URL, so any view can be shared, and reset by clearing it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

Option = TypeVar("Option")
PLAYING = "lesson-playing"
FRAME_SECONDS = 0.8


def read(name: str, options: Sequence[Option], default: Option) -> Option:
    """A value that is none of the options reads as the default."""
    return {str(option): option for option in options}.get(st.query_params.get(name, ""), default)


def write(**values: object) -> None:
    """None takes a name out of the URL. Any change by hand stops a film."""
    st.session_state.pop(PLAYING, None)
    kept = {**st.query_params.to_dict(), **values}
    st.query_params.from_dict({name: str(to) for name, to in kept.items() if to is not None})


def bound(name: str, value: object, write: Callable[..., None] = write) -> dict[str, Any]:
    """The arguments that make a widget show `value` and put its changes in the URL."""
    key = f"lesson-{name}"
    if st.session_state.get(key) != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: write(**{name: st.session_state[key]})}


def slider(
    label: str, name: str, options: Sequence[Option], default: Option, **more: Any
) -> Option:
    value = read(name, options, default)
    st.select_slider(label, options, **bound(name, value), **more)
    return value


def choice(
    label: str, name: str, options: Sequence[Option], default: Option, **more: Any
) -> Option:
    value = read(name, options, default)
    st.segmented_control(label, options, required=True, **bound(name, value), **more)
    return value


def film(label: str, name: str, frames: Sequence[int], default: int) -> int:
    """A slider with a button that plays its frames from the first. See `keep_playing`."""
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        if PLAYING in st.session_state:
            st.button("Pause", icon=":material/pause:", on_click=write, width=96)
        else:
            st.button(
                "Play", icon=":material/play_arrow:", on_click=_show, args=(name, frames), width=96
            )
        return slider(label, name, frames, default)


def keep_playing() -> None:
    """Call last. While a film plays, this reruns the page on its next frame after a pause."""
    drawn: list[bool] = []

    @st.fragment(run_every=FRAME_SECONDS)
    def tick() -> None:
        if drawn and PLAYING in st.session_state:
            _show(*st.session_state[PLAYING])
            st.rerun()
        drawn.append(True)

    if PLAYING in st.session_state:
        tick()


def _show(name: str, frames: Sequence[int]) -> None:
    write(**{name: frames[0]})
    if frames[1:]:
        st.session_state[PLAYING] = name, frames[1:]


def percent(share: float) -> str:
    return f"{share:.0%}"
