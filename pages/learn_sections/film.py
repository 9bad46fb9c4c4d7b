"""Films that the browser plays by itself, so that a busy server cannot stall them."""

import json
from collections.abc import Callable, Sequence

import plotly.graph_objects as go
import streamlit as st

from pages.common.services import run_script
from saved_engine.paths import ASSETS

PLAYING, PLAYS = "lesson-playing", "lesson-plays"
FRAME_MILLISECONDS = 800


def is_playing() -> bool:
    return PLAYING in st.session_state


def stop() -> None:
    st.session_state.pop(PLAYING, None)


def button(rewind: Callable[[], None]) -> None:
    def play() -> None:
        rewind()
        st.session_state[PLAYING] = st.session_state[PLAYS] = st.session_state.get(PLAYS, 0) + 1

    st.button("Play", icon=":material/play_arrow:", on_click=play, width=96)


def still_or_film(draw: Callable[[int], go.Figure], frames: Sequence[int], shown: int) -> go.Figure:
    """The figure of frame `shown`. While a film plays, it carries all the others too."""
    if not is_playing():
        return draw(shown)
    stills = map(draw, frames)
    return draw(shown).update(
        frames=[go.Frame(data=one.data, layout={"images": one.layout.images}) for one in stills]
    )


def play(charts: Sequence[str], captions: Callable[[], list[str]]) -> None:
    """Run through the frames of the charts with these keys. `captions` gives a line for each."""
    if is_playing():
        arguments = json.dumps([charts, captions(), FRAME_MILLISECONDS, st.session_state[PLAYING]])
        run_script(f"{(ASSETS / 'film.js').read_text()} playFilm(...{arguments});", "film")
