"""One input against the boundary: a held-out one, or the visitor's own."""

import streamlit as st

from pages.boundary_sections import why
from pages.common import chart, guard, is_visitor
from pages.common.evidence import in_background
from pages.common.inputs import show_answers, show_input
from pages.common.quick import loaded_run, specimen
from pages.common.services import cached
from saved_engine.analysis.plane import Plane
from saved_engine.core_jobs import PartJob
from saved_engine.data import Dataset
from saved_engine.data.images import IMAGE_SUFFIXES, open_image
from saved_engine.data.pictures import data_url
from saved_engine.data.reading import read_one
from saved_engine.figures import plane as figures
from saved_engine.runs.run import StoredRun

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
            with left:
                _draw(run, _own_plane(run, one), "own-plane")
            why.draw(run, one)


def _ask(like: Dataset) -> Dataset | None:
    if (kind := like.kind).has_pixels:
        upload = st.file_uploader(kind.prompt, type=sorted(IMAGE_SUFFIXES))
        return Dataset.from_images([open_image(upload.getvalue())]) if upload else None
    hint = like.shown(0) if like.schema else "Type, then press Enter"
    longest = LONGEST_SENTENCE if kind.has_tokens else 50 * LONGEST_SENTENCE
    text = st.text_input(kind.prompt, max_chars=longest, placeholder=hint)
    return read_one(text, like) if text.strip() else None


def stored_plane(run: StoredRun, row: int, generated: bool) -> None:
    if plane := Plane.find(run, row, generated):
        _draw(run, plane, "plane")
    else:
        in_background(PartJob(run.id, "plane", (row, generated)), "Looking for the boundary")


def _draw(run: StoredRun, plane: Plane, key: str) -> None:
    space = "Its points are embeddings, and not sentences." * run.kind.has_tokens
    space += "Only continuous columns move." * bool(run.data.schema)
    chart(figures.plane(plane, run.classes), space, key=key)
    if run.kind.has_pixels:
        with st.container(horizontal=True, gap="medium"):
            for caption, image in figures.crossing(plane).items():
                st.image(data_url(image, 140), caption, width=140)


@cached(16, "Searching for the boundary…")
def _own_plane(run: StoredRun, one: Dataset) -> Plane:
    from saved_engine.explaining.plane import plane_through

    return plane_through(specimen(run, one))
