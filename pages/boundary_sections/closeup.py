"""One input against the boundary: a held-out one, or the visitor's own."""

from typing import TYPE_CHECKING

import streamlit as st

from pages.boundary_sections import why
from pages.common import chart, guard, is_visitor, plain
from pages.common.inputs import show_answers, show_input
from pages.common.quick import loaded_run
from pages.common.services import cached
from saved_engine.data import Dataset
from saved_engine.data.images import IMAGE_SUFFIXES, open_image
from saved_engine.data.pictures import data_url
from saved_engine.data.reading import read_one
from saved_engine.figures import closeup as figures
from saved_engine.runs.run import StoredRun

if TYPE_CHECKING:
    from saved_engine.explaining.closeup import CloseUp
    from saved_engine.explaining.word_edits import WordEdit

LONGEST_SENTENCE = 2_000


def own_input(run: StoredRun) -> None:
    if run.data.kind.has_pixels and is_visitor():
        return
    st.subheader("Try your own", anchor=False)
    with guard():
        left, right = st.columns([3, 2], gap="medium")
        with left:
            one = _ask(run.data)
        if one is not None:
            with right, st.container(border=True, key="own-card"):
                if one.kind.is_drawn:
                    show_input(one, 0)
                show_answers(run.classes, loaded_run(run).score(one), "own")
            name = f"own-{one.rows['key'][0]}"
            why.draw(run, one, name)
            draw(run, one, name, "Cross the boundary from your input")


def _ask(like: Dataset) -> Dataset | None:
    if (kind := like.kind).has_pixels:
        upload = st.file_uploader(kind.prompt, type=sorted(IMAGE_SUFFIXES))
        return Dataset.from_images([open_image(upload.getvalue())]) if upload else None
    hint = like.shown(0) if like.schema else "Type, then press Enter"
    longest = LONGEST_SENTENCE if kind.has_tokens else 50 * LONGEST_SENTENCE
    text = st.text_input(kind.prompt, max_chars=longest, placeholder=hint)
    return read_one(text, like) if text.strip() else None


def draw(run: StoredRun, one: Dataset, name: str, title: str) -> None:
    """Closed at first, because it needs the model and the rest of the page does not."""
    panel = st.expander(title, key=f"closeup-{name[:3]}", on_change="rerun")
    if not panel.open:
        return
    with panel, guard():
        if one.kind.has_tokens:
            _word_edits(run, one, name)
        view = _close_up(run, one)
        if one.kind.has_pixels:
            _images(run, view)
        space = (
            "The path runs through embeddings, which are not sentences. "
            if one.kind.has_tokens
            else ""
        )
        left, right = st.columns(2, gap="large")
        with left:
            reading = f"{space}Each model changes its answer where its two lines cross."
            chart(figures.path_scores(view, run.classes), reading, key=f"path-{name}")
        with right:
            reading = "A flat slice through the input. Between the two lines, the models disagree."
            chart(figures.plane(view, run.classes), reading, key=f"plane-{name}")


def _word_edits(run: StoredRun, one: Dataset, name: str) -> None:
    edits = _edits(run, one)
    if not edits:
        st.markdown("No swap or deletion of one word brings this sentence nearer the boundary.")
        return
    edited = Dataset.from_texts([edits[-1].sentence])
    before, after = (loaded_run(run).score(data) for data in (one, edited))
    outcome = "flips" if before.reference[0] != after.reference[0] else "nears the boundary of"
    left, right = st.columns(2, gap="large")
    with left:
        st.markdown(f"**A real sentence that {outcome} the reference**")
        st.text(edits[-1].sentence)
        st.caption("Edits: " + plain("; ".join(map(str, edits))))
    with right:
        show_answers(run.classes, after, f"edited-{name}")


def _images(run: StoredRun, view: "CloseUp") -> None:
    images = (view.path[0], view.crossing, figures.amplified_difference(view))
    captions = [
        "Source",
        "On the boundary",
        f"Difference, amplified from {255 * view.distance:.1f}/255",
    ]
    with st.container(horizontal=True, gap="medium"):
        for image, caption in zip(images, captions, strict=True):
            st.image(data_url(image, 168), caption, width=168)
    stops = zip(
        st.columns(len(view.stops)),
        view.stops,
        view.path,
        view.path_logits,
        view.path_scores,
        strict=True,
    )
    for column, stop, image, logits, scores in stops:
        column.image(data_url(image, 96))
        reference, components = (plain(run.classes[values.argmax()]) for values in (logits, scores))
        column.caption(f"**At {stop:g}**  \nreference: {reference}  \ncomponents: {components}")


@cached(16, "Searching for the boundary…")
def _close_up(run: StoredRun, one: Dataset) -> "CloseUp":
    from saved_engine.explaining.closeup import close_up

    return close_up(loaded_run(run), one)


@cached(64, "Trying word edits…")
def _edits(run: StoredRun, one: Dataset) -> "list[WordEdit]":
    from saved_engine.explaining.word_edits import word_edits

    return word_edits(loaded_run(run).model, one.rows["text"][0])
