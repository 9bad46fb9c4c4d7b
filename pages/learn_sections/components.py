"""Steps 4 and 5: masks as they are learned, and two sets of masks that should not count."""

import streamlit as st

from pages.common import chart
from pages.common.glossary import explain
from pages.learn_sections import controls, film, parts
from saved_engine.contract import Contract
from saved_engine.lesson.network_figures import neurons
from saved_engine.lesson.plane_figures import overlaid

NAMES = ("Original", "Components")
CHEATS = {"copy": "Copy everything", "cut": "Cut very deep", "learn": "No cheat"}


def masks() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    off, frames = _switched_off(), lesson.moments

    def toggle(neuron: int | list[int]) -> None:
        changed = _switched_off() ^ set(neuron if isinstance(neuron, list) else [neuron])
        controls.write(off="-".join(str(at + 1) for at in sorted(changed)) or None)

    with words:
        title = "Steps of **LBMask**, which learns from a random start what each class keeps"
        moment = controls.frame(title, "moment", frames)
        split = lesson.at(moment)
        chart(
            parts.filmed(
                lambda at: neurons(lesson.at(at), lesson.toy.names, off),
                frames,
                moment,
                "neurons",
                off,
            ),
            "Colours show which classes keep a neuron. **Click one** to switch it off or on.",
            key="lesson-neurons",
            on_click=toggle,
        )
        left = split.without(off)
        found = lesson.compare(left)
        with parts.row():
            st.metric(f"Accuracy (was {found.reference_accuracy:.1%})", f"{found.accuracy:.1%}")
            st.metric(
                "Close calls changed", f"{found.on_boundary:.1%}", help=explain("disagreement")
            )
            st.metric("Overlap", f"{left.overlap:.0%}", help=explain("overlap"))
        parts.ask(
            "which neuron will move the boundary most?",
            "Take guesses, and try them. A neuron of one colour changes only that class's "
            "score, so only that class's borders move. A shared one can move them all, and a "
            "hollow one moves nothing.",
        )
    with picture:
        chart(
            parts.filmed(
                lambda at: overlaid(lesson, lesson.at(at).without(off), NAMES),
                frames,
                moment,
                "film",
                off,
            ),
            "Each class's neurons form its **component**. The highest score gives the answer.",
            key="lesson-film",
        )

    def caption(at: int) -> str:
        changed = lesson.compare(lesson.at(at).without(off)).on_boundary
        return f"Step {at}: {changed:.1%} of close calls changed"

    film.play(["lesson-film", "lesson-neurons"], lambda: list(map(caption, frames)))


def _switched_off() -> frozenset[int]:
    asked = st.query_params.get("off", "").split("-")
    return frozenset(at for at in range(parts.lesson().layout.units) if str(at + 1) in asked)


def cheats() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    with words:
        cheat = controls.choice(
            "Components must agree with the original, differ from each other, and be small.",
            *("cheat", list(CHEATS), "copy"),
            format_func=CHEATS.get,
        )
        split = {"copy": lesson.copies, "cut": lesson.deep_cut, "learn": lesson.learned}[cheat]
        chart(
            parts.shared(lambda: neurons(split, lesson.toy.names), "cheat-neurons", cheat),
            "A neuron has the colour of every class that keeps it. Hollow ones are cut.",
            key="lesson-cheat-neurons",
        )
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
        figure = parts.shared(lambda: overlaid(lesson, split, NAMES), "cheat", cheat)
        chart(figure, parts.OVERLAID, key="lesson-cheat-plane")
