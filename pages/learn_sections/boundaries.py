"""Steps 1 to 3: the decision boundary, the margin, and the search for the boundary."""

from functools import partial

import streamlit as st

from pages.common import chart
from pages.common.glossary import explain
from pages.common.url_controls import read
from pages.learn_sections import controls, film, parts
from saved_engine.contract import Contract
from saved_engine.lesson import plane_figures
from saved_engine.lesson.figures import margin_histogram, walk_margins
from saved_engine.lesson.prepared import HELD_OUT, TWINS
from saved_engine.lesson.walk import Walk, typical_start, walk

TENTHS = [tenth / 10 for tenth in range(-30, 31)]
RADII = (0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0)


def twins() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    with words:
        parts.say(
            "Two networks learned the same task. Each line is a **decision boundary**: where "
            "one network's answer changes. Points near it are **close calls**."
        )
        number = controls.choice(
            "The second network, trained on other points",
            *("twin", range(1, TWINS + 1), 1),
            format_func="Training {}".format,
        )
        found = lesson.compare(lesson.network(number))
        with parts.row():
            st.metric("Accuracy of the first", f"{found.reference_accuracy:.1%}")
            st.metric("Accuracy of the second", f"{found.accuracy:.1%}")
        with parts.row():
            st.metric("They disagree on all points", f"{found.everywhere:.1%}")
            st.metric(
                "They disagree on close calls",
                f"{found.on_boundary:.1%}",
                help=explain("boundary-set"),
            )
        parts.ask(
            "could one replace the other without anyone noticing?",
            "Not by anyone near the boundary. Accuracy counts how many answers are right, not "
            "which. Most points are easy, and they hide what happens to the close calls.",
        )
    with picture:
        names = ("First network", "Second network")
        figure = parts.shared(
            lambda: plane_figures.overlaid(lesson, lesson.network(number), names), "twins", number
        )
        chart(figure, f"Dots are coloured by true class. {parts.OVERLAID}", key="lesson-twins")


def margin() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    with words:
        parts.say(
            "The network gives each class a score. The **margin** is the winner's lead over the "
            "runner-up. The points with the smallest margins form the **boundary set**."
        )
        kappa = parts.threshold("kappa", parts.SHARES[:-1], Contract.kappa, "share")
        chart(
            parts.shared(lambda: margin_histogram(lesson, kappa), "margins", kappa),
            f"{kappa * HELD_OUT:,.0f} of {HELD_OUT:,} points have a margin below "
            f"{lesson.tau(kappa):.1f}.",
            key="lesson-margins",
        )
        parts.ask(
            "why not test on the closest 1% alone?",
            "Few points would be left to measure on. And right on the line, any two networks "
            "that are not identical disagree about half the time.",
        )
    with picture:
        chart(
            parts.shared(lambda: plane_figures.band(lesson, kappa), "band", kappa),
            "The purple band holds the boundary set. Point at a dot for its margin.",
            key="lesson-band",
        )


def search() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    x, y = typical_start(lesson)
    start = read("x", TENTHS, x), read("y", TENTHS, y)
    with words:
        parts.say(
            "Close calls are rare, so we make more. **PGD** steps down the margin's slope until "
            "the answer flips. **Bisection** then halves the gap until it lands on the line."
        )
        moving, reach = st.columns([5, 2], gap="medium")
        with reach:
            radius = controls.slider(
                "Radius", "radius", RADII, 1.0, resets=["move"], help=explain("pgd")
            )
        found = _walk(lesson.entry.id, start, radius)
        frames = range(len(found.moves))
        with moving:
            shown = controls.frame("Move", "move", frames)
        move = found.moves[shown]
        with st.container(key="lesson-ending", gap="xsmall"):
            chart(
                parts.filmed(partial(walk_margins, found), frames, shown, "walk", start, radius),
                f"**{_phase(found, shown)}.** The network says {lesson.toy.names[move.answer]}, "
                f"with margin {move.margin:+.3f}. Below zero, the answer has flipped.",
                key="lesson-walk",
            )
        parts.ask(
            "why not just look at the picture?",
            "This network has two inputs. A small photograph has thousands, and there the "
            "boundary cannot be drawn. Following the slope works in any number of dimensions.",
        )
    with picture:
        draw = partial(plane_figures.search, lesson, found)
        chart(
            parts.filmed(draw, frames, shown, "search", start, radius),
            "**Click anywhere** to start there. The walk may not leave its circle.",
            key="lesson-search",
            on_click=lambda point: controls.write(x=float(point[0]), y=float(point[1]), move=None),
        )
    film.play(
        ["lesson-search", "lesson-walk"],
        lambda: [f"{_phase(found, at)}: margin {found.moves[at].margin:+.3f}" for at in frames],
    )


@st.cache_resource(max_entries=1024, show_spinner="Searching. The first time, PyTorch has to load.")
def _walk(toy: str, start: tuple[float, float], radius: float) -> Walk:
    return walk(parts.lesson(), start, radius)


def _phase(found: Walk, shown: int) -> str:
    if shown == len(found.moves) - 1:
        return "Arrived" if found.reached else "Out of reach"
    return {"start": "Start", "pgd": "PGD", "bisection": "Bisection"}[found.moves[shown].phase]
