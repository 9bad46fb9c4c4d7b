"""Steps 4 and 5: masks as they are learned, and two sets of masks that should not count."""

import streamlit as st

from pages.common.glossary import explain
from pages.learn_sections import controls, parts
from pages.learn_sections.film import Film
from saved_engine.contract import Contract
from saved_engine.lesson.network_figures import neurons
from saved_engine.lesson.plane_figures import overlaid

CHEATS = {"copy": "Copy everything", "cut": "Cut very deep", "learn": "No cheat"}


def masks() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    off = _switched_off()

    def toggle(neuron: int | list[int]) -> None:
        changed = _switched_off() ^ set(neuron if isinstance(neuron, list) else [neuron])
        controls.write(off="-".join(str(at + 1) for at in sorted(changed)) or None)

    left = {moment: split.without(off) for moment, split in lesson.film.items()}
    with words:
        title = "Steps of **LBMask**, which learns from a random start what each class keeps"
        film = Film(title, "moment", list(left), off)
        film.plot(
            "neurons",
            lambda at: neurons(lesson.film[at], lesson.toy.names, off),
            "Colours show which classes keep a neuron. **Click one** to switch it off or on.",
            on_click=toggle,
        )
        found = lesson.compare(left[film.shown])
        with parts.row():
            parts.rate(f"Accuracy (was {found.reference_accuracy:.1%})", found.accuracy)
            parts.rate("Close calls changed", found.on_boundary, "disagreement")
            st.metric("Overlap", f"{left[film.shown].overlap:.0%}", help=explain("overlap"))
        parts.ask(
            "which neuron will move the boundary most?",
            "Take guesses, and try them. A neuron of one colour changes only that class's "
            "score, so only that class's borders move. A shared one can move them all, and a "
            "hollow one moves nothing.",
        )
    with picture:
        reading = "Each class's neurons form its **component**. The highest score gives the answer."
        film.plot("film", lambda at: overlaid(lesson, left[at]), reading)
    film.play(
        ["film", "neurons"],
        lambda at: f"Step {at}: {lesson.compare(left[at]).on_boundary:.1%} of close calls changed",
    )


def _switched_off() -> frozenset[int]:
    asked = st.query_params.get("off", "").split("-")
    return frozenset(at for at in range(parts.lesson().layout.units) if str(at + 1) in asked)


def cheats() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    with words:
        demands = "Components must agree with the original, differ from each other, and be small."
        cheat = controls.choice(demands, "cheat", list(CHEATS), "copy", format_func=CHEATS.get)
        split = {"copy": lesson.copies, "cut": lesson.deep_cut, "learn": lesson.learned}[cheat]
        reading = "A neuron has the colour of every class that keeps it. Hollow ones are cut."
        parts.plot("cheat-neurons", lambda: neurons(split, lesson.toy.names), reading, cheat)
        verdict = lesson.verdict(split, Contract())
        measured = (
            ("Close calls changed", verdict.disagreement, "disagreement"),
            ("Overlap", verdict.overlap, "overlap"),
            ("Size", verdict.size, "size"),
        )
        with parts.row():
            for (name, value, term), clause in zip(measured, verdict.clauses.values(), strict=True):
                about = f"The limit is {clause.limit:.0%}. {explain(term)}"
                st.metric(f"{name} {parts.badge(clause.status)}", f"{value:.0%}", help=about)
        parts.ask(
            "which of the three demands could we drop?",
            "None. Without agreement, a deep cut wins. Without small size, each component can "
            "stay nearly whole. Without low overlap, one pruned network copied to every class "
            "wins, and nothing has been split.",
        )
    with picture:
        parts.plot("cheat-plane", lambda: overlaid(lesson, split), parts.OVERLAID, cheat)
