"""Films that the browser plays by itself, so that a busy server cannot stall them."""

import json
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from pages.common.services import run_script
from pages.learn_sections import controls, parts
from pages.learn_sections.controls import PLAYING
from saved_engine.paths import ASSETS

PLAYS = "lesson-plays"
FRAME_MILLISECONDS = 800


class Film:
    """A Play button and a slider over frames, which are drawn from the toy and `inputs`."""

    def __init__(self, label: str, name: str, frames: Sequence[int], *inputs: Hashable) -> None:
        def start() -> None:
            controls.write(**{name: None})  # a film ends on its last frame
            st.session_state[PLAYING] = st.session_state[PLAYS] = st.session_state.get(PLAYS, 0) + 1

        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            st.button("Play", icon=":material/play_arrow:", on_click=start, width=96)
            self.shown = controls.slider(label, name, frames, frames[-1])
        self.frames, self.inputs, self.playing = frames, inputs, PLAYING in st.session_state

    def plot(self, name: str, draw: Callable[[int], go.Figure], reading: str, **more: Any) -> None:
        """The frame that is shown. While the film plays, its figure carries all the others too."""

        def figure() -> go.Figure:
            stills = map(draw, self.frames if self.playing else ())
            frames = [go.Frame(data=f.data, layout={"images": f.layout.images}) for f in stills]
            return draw(self.shown).update(frames=frames)

        parts.plot(name, figure, reading, self.playing, self.shown, *self.inputs, **more)

    def play(self, plots: Sequence[str], caption: Callable[[int], str]) -> None:
        """Run through the frames of these plots, with each one's caption on the first plot."""
        if self.playing:
            keys, captions = [f"lesson-{name}" for name in plots], list(map(caption, self.frames))
            arguments = json.dumps([keys, captions, FRAME_MILLISECONDS, st.session_state[PLAYING]])
            run_script(f"{(ASSETS / 'film.js').read_text()} playFilm(...{arguments});", "film")
