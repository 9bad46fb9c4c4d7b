"""The ten-minute lesson: the order of its steps, and the bar that moves between them."""

from typing import Any

import streamlit as st

from pages.common import setup
from pages.common.url_controls import read, showing, showing_one_of
from pages.learn_sections import boundaries, components, contract, glossary, parts, real_models
from pages.learn_sections.controls import choice, write
from saved_engine.lesson.toys import CLASS_COUNTS, SHAPES

TOY_STEPS = {
    "1": ("1. Equal accuracy, different boundary", boundaries.twins),
    "2": ("2. Close calls have a small margin", boundaries.margin),
    "3": ("3. Walk to the boundary", boundaries.search),
    "4": ("4. One small network per class", components.masks),
    "5": ("5. Two ways to cheat", components.cheats),
    "6": ("6. How far can a sample be trusted?", contract.bound),
    "7": ("7. Make the contract pass", contract.sliders),
}
STEPS = TOY_STEPS | {
    "8": ("8. Real models", real_models.draw),
    "glossary": ("Glossary", glossary.draw),
}
UNLABELLED: dict[str, Any] = {"label_visibility": "collapsed"}

# A whole step has to fit a 1280 × 720 projector.
STYLE = """<style>
.stMain h1 { padding: 0 0 0.6rem; }
.st-key-lesson-words p { font-size: 1.2rem; line-height: 1.4; margin-bottom: 1.4rem; }
</style>"""


def open_step(step: str) -> None:
    """A step opens at its defaults, on the toy that was chosen."""
    others = [name for name in st.query_params if name not in ("shape", "classes")]
    write(**dict.fromkeys(others) | {"step": step})


def reset(step: str) -> None:
    st.session_state.pop(contract.TRIED, None)
    write(**dict.fromkeys(st.query_params) | {"step": step})


names = list(STEPS)
step = read("step", names, names[0])
title, draw = STEPS[step]
setup(title)
st.html(STYLE)
with st.container(horizontal=True, vertical_alignment="center"):
    steps = showing("lesson-step", step, open_step, "default") | UNLABELLED
    st.segmented_control("Step", names, required=True, format_func=str.capitalize, **steps)
    if later := names[names.index(step) + 1 :]:
        arrow: dict[str, Any] = {"icon": ":material/arrow_forward:", "icon_position": "right"}
        st.button("Next", type="primary", on_click=open_step, args=(later[0],), **arrow)
    st.space("stretch")
    if step in TOY_STEPS:
        toy, named = parts.lesson().toy, "{} classes".format
        choice("Data", "shape", SHAPES, toy.shape, format_func=str.capitalize, **UNLABELLED)
        counts = showing_one_of(
            CLASS_COUNTS, "lesson-classes", toy.classes, lambda to: write(classes=to), named
        )
        st.selectbox("Classes", width=125, **counts, **UNLABELLED)
    st.button("Reset", icon=":material/restart_alt:", on_click=reset, args=(step,))
# A container of its own keeps one step's widgets from being recycled for the next.
with st.container(key=f"step-{step}"):
    draw()
