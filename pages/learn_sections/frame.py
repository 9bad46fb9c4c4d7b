"""The order of the steps, and the bar that moves between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from pages.common.url_controls import read
from pages.learn_sections import (
    boundaries,
    components,
    contract,
    controls,
    glossary,
    parts,
    real_models,
)
from saved_engine.lesson.toys import CLASS_COUNTS, SHAPES


@dataclass(frozen=True)
class Step:
    name: str  # in the URL
    title: str
    draw: Callable[[], None]
    uses_toy: bool = True


STEPS = (
    Step("1", "1. Equal accuracy, different boundary", boundaries.twins),
    Step("2", "2. Close calls have a small margin", boundaries.margin),
    Step("3", "3. Walk to the boundary", boundaries.search),
    Step("4", "4. One small network per class", components.masks),
    Step("5", "5. Two ways to cheat", components.cheats),
    Step("6", "6. How far can a sample be trusted?", contract.bound),
    Step("7", "7. Make the contract pass", contract.sliders),
    Step("8", "8. Real models", real_models.draw, uses_toy=False),
    Step("glossary", "Glossary", glossary.draw, uses_toy=False),
)
NAMES = [step.name for step in STEPS]
UNLABELLED: dict[str, Any] = {"label_visibility": "collapsed", "required": True}

# A whole step has to fit a 1280 × 720 projector.
STYLE = """<style>
.stMain h1 { padding: 0 0 0.6rem; }
.st-key-lesson-words p { font-size: 1.2rem; line-height: 1.4; margin-bottom: 1.4rem; }
</style>"""


def current_step() -> Step:
    return STEPS[NAMES.index(read("step", NAMES, NAMES[0]))]


def draw(step: Step) -> None:
    st.html(STYLE)
    with st.container(horizontal=True, vertical_alignment="center"):
        _bar(step)
    # A container of its own keeps one step's widgets from being recycled for the next.
    with st.container(key=f"step-{step.name}"):
        step.draw()


def _bar(step: Step) -> None:
    steps = controls.bound("step", step.name, _open) | UNLABELLED
    st.segmented_control("Step", NAMES, format_func=str.capitalize, **steps)
    if step is not STEPS[-1]:
        st.button(
            "Next",
            type="primary",
            icon=":material/arrow_forward:",
            icon_position="right",
            on_click=_open,
            args=(NAMES[STEPS.index(step) + 1],),
        )
    st.space("stretch")
    if step.uses_toy:
        toy = parts.lesson().toy
        shapes = controls.bound("shape", toy.shape) | UNLABELLED
        st.segmented_control("Data", SHAPES, format_func=str.capitalize, **shapes)
        counts = controls.bound("classes", toy.classes, start="index") | UNLABELLED
        counts["index"] = CLASS_COUNTS.index(toy.classes)
        st.selectbox("Classes", CLASS_COUNTS, format_func="{} classes".format, width=125, **counts)
    st.button("Reset", icon=":material/restart_alt:", on_click=_reset, args=(step.name,))


def _open(step: str) -> None:
    """A step opens at its defaults, on the toy that was chosen."""
    others = [name for name in st.query_params if name not in ("shape", "classes")]
    controls.write(**dict.fromkeys(others) | {"step": step})


def _reset(step: str) -> None:
    st.session_state.pop(contract.TRIED, None)
    controls.write(**dict.fromkeys(st.query_params) | {"step": step})
