"""Steps 1 to 3: the decision boundary, the margin, and the search for the boundary."""

from functools import partial

import streamlit as st

from pages.common.glossary import explain
from pages.common.url_controls import read
from pages.learn_sections import controls, parts
from pages.learn_sections.film import Film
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
        label, numbers = "The second network, trained on other points", range(1, TWINS + 1)
        number = controls.choice(label, "twin", numbers, 1, format_func="Training {}".format)
        twin = lesson.network(number)
        found = lesson.compare(twin)
        with parts.row():
            parts.rate("Accuracy of the first", found.reference_accuracy)
            parts.rate("Accuracy of the second", found.accuracy)
        with parts.row():
            parts.rate("They disagree on all points", found.everywhere)
            parts.rate("They disagree on close calls", found.on_boundary, "boundary-set")
        parts.ask(
            "could one replace the other without anyone noticing?",
            "Not by anyone near the boundary. Accuracy counts how many answers are right, not "
            "which. Most points are easy, and they hide what happens to the close calls.",
        )
    with picture:
        draw = partial(plane_figures.overlaid, lesson, twin, ("First network", "Second network"))
        parts.plot("twins", draw, f"Dots are coloured by true class. {parts.OVERLAID}", number)


def margin() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    with words:
        parts.say(
            "The network gives each class a score. The **margin** is the winner's lead over the "
            "runner-up. The points with the smallest margins form the **boundary set**."
        )
        kappa = parts.threshold("kappa", parts.SHARES[:-1], Contract.kappa, "share")
        count, tau = kappa * HELD_OUT, lesson.tau(kappa)
        reading = f"{count:,.0f} of {HELD_OUT:,} points have a margin below {tau:.1f}."
        parts.plot("margins", partial(margin_histogram, lesson, kappa), reading, kappa)
        parts.ask(
            "why not test on the closest 1% alone?",
            "Few points would be left to measure on. And right on the line, any two networks "
            "that are not identical disagree about half the time.",
        )
    with picture:
        reading = "The purple band holds the boundary set. Point at a dot for its margin."
        parts.plot("band", partial(plane_figures.band, lesson, kappa), reading, kappa)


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
            radius = controls.slider("Radius", "radius", RADII, 1.0, "move", help=explain("pgd"))
        found = _walk(lesson.id, start, radius)
        with moving:
            film = Film("Move", "move", range(len(found.points)), start, radius)
        with st.container(key="lesson-ending", gap="xsmall"):
            answer, lead = lesson.toy.names[found.answers[film.shown]], found.margins[film.shown]
            reading = (
                f"**{found.phase(film.shown)}.** The network says {answer}, with margin "
                f"{lead:+.3f}. Below zero, the answer has flipped."
            )
            film.plot("walk", partial(walk_margins, found), reading)
        parts.ask(
            "why not just look at the picture?",
            "This network has two inputs. A small photograph has thousands, and there the "
            "boundary cannot be drawn. Following the slope works in any number of dimensions.",
        )
    with picture:
        film.plot(
            "search",
            partial(plane_figures.search, lesson, found),
            "**Click anywhere** to start there. The walk may not leave its circle.",
            on_click=lambda point: controls.write(x=float(point[0]), y=float(point[1]), move=None),
        )
    film.play(["search", "walk"], lambda at: f"{found.phase(at)}: margin {found.margins[at]:+.3f}")


@st.cache_resource(max_entries=1024, show_spinner="Searching. The first time, PyTorch has to load.")
def _walk(toy: str, start: tuple[float, float], radius: float) -> Walk:
    return walk(parts.lesson(), start, radius)
