"""Which study, corpus and control the page shows. The URL holds all three."""

from collections.abc import Iterator
from dataclasses import dataclass

import streamlit as st

from pages.common import store
from saved_engine.errors import InputError
from saved_engine.labs.logpool.stored import LogpoolStudy, catalogue, open_study


@dataclass(frozen=True)
class View:
    study: LogpoolStudy
    corpus: int
    control: str

    def side_by_side(self) -> Iterator[str]:
        """Yield the trained model and then the control, each inside its own headed column."""
        for column, subject in zip(st.columns(2, gap="large"), self.subjects, strict=True):
            with column:
                st.markdown(f"##### {subject.capitalize()}")
                yield subject

    @property
    def subjects(self) -> tuple[str, str]:
        return "trained", self.control


def draw() -> View:
    studies = catalogue(store())
    if not studies:
        raise InputError("No study is stored yet. Start one under “Run your own”.")
    left, middle, right = st.columns([3, 1, 1])
    name = left.selectbox(
        "Study", studies, format_func=studies.__getitem__, key="study", bind="query-params"
    )
    study = open_study(store(), name)
    corpus = middle.selectbox("Texts", study.corpora, key="texts", bind="query-params")
    control = right.selectbox(
        "Control",
        list(study.subjects)[1:],
        key="control",
        bind="query-params",
        help="The same architecture with each weight tensor replaced by noise of the same mean "
        "and spread, given the same texts and the same search budget.",
    )
    return View(study, study.corpora.index(corpus), control)
