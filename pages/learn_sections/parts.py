"""What the steps share: two columns, rows of figures, verdicts in words, and pictures."""

from collections.abc import Callable, Hashable
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.common import chart, store
from pages.common.glossary import explain
from pages.common.url_controls import read
from pages.learn_sections import controls
from saved_engine.glossary import TERMS
from saved_engine.lesson.catalogue import lesson_of
from saved_engine.lesson.prepared import Lesson
from saved_engine.lesson.toys import CLASS_COUNTS, SHAPES, Toy
from saved_engine.verdict import Status, Verdict

BADGES = {"pass": "green", "fail": "red", "inconclusive": "orange"}
SHARES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0)
OVERLAID = "In the purple areas, the two give different answers."


def lesson() -> Lesson:
    shape = read("shape", SHAPES, Toy.shape)
    return lesson_of(store(), Toy(shape, read("classes", CLASS_COUNTS, Toy.classes)))


def columns() -> list[DeltaGenerator]:
    """The picture's column, and the one for words and controls."""
    picture, words = st.columns([9, 11], gap="medium")
    return [picture.container(gap="xsmall"), words.container(gap="xsmall")]


def say(words: str) -> None:
    """A step's few words, large enough for a projector."""
    with st.container(key="lesson-words"):
        st.markdown(words)


def row() -> DeltaGenerator:
    return st.container(horizontal=True, gap="medium")


def plot(
    name: str, draw: Callable[[], go.Figure], reading: str, *inputs: Hashable, **more: Any
) -> None:
    """A chart drawn once for all visitors. `inputs` must be all that it depends on but the toy."""
    chart(_drawn((lesson().id, name, *inputs), draw), reading, key=f"lesson-{name}", **more)


@st.cache_resource(max_entries=256, show_spinner=False)
def _drawn(key: tuple[Hashable, ...], _draw: Callable[[], go.Figure]) -> go.Figure:
    return _draw()


def rate(label: str, share: float, term: str | None = None) -> None:
    st.metric(label, f"{share:.1%}", help=term and explain(term))


def threshold(name: str, options: tuple[float, ...], default: float, url: str) -> float:
    """A slider named and explained by the glossary."""
    look: dict[str, Any] = {"format_func": "{:.0%}".format, "help": explain(name)}
    return controls.slider(TERMS[name].title, url, options, default, **look)


def badge(status: Status) -> str:
    return f":{BADGES[status]}-badge[**{status.upper()}**]"


def reasons(verdict: Verdict) -> str:
    """The three clauses on one line, each beside its limit."""
    words = []
    for name, title in {"fidelity": "Bound", "overlap": "Overlap", "size": "Size"}.items():
        clause = verdict.clauses[name]
        sign = "≤" if clause.status == "pass" else ">"
        words.append(
            f":{BADGES[clause.status]}[{title} **{clause.value:.1%}** {sign} {clause.limit:.0%}]"
        )
    return " · ".join(words)


def ask(question: str, answer: str) -> None:
    with st.popover(f"**Ask the room:** {question}", icon=":material/forum:", width="stretch"):
        st.markdown(answer)
