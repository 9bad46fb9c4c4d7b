"""The two studies, each with the paper's claim beside our measurement."""

from pathlib import Path

import streamlit as st

from pages.common import chart, plain, store, widgets
from saved_engine.analysis.capacity import SHIPPED_CAPACITY, CapacityStudy
from saved_engine.comparison import capacity_answers, questions
from saved_engine.comparison.figures import plane
from saved_engine.comparison.paper_study import SHIPPED_STUDY, PaperStudy
from saved_engine.runs.plan import FROZEN


def paper_questions() -> None:
    st.query_params.pop("runs", None)
    record = PaperStudy.read(_own_or(SHIPPED_STUDY))
    st.caption(
        "Measured under the default contract, on far smaller models than the paper's and with "
        "thresholds of our own. Mask learning was kept short (see the last table), and a longer "
        "run may do better. This is not a replication."
    )
    for number, question in enumerate(questions.QUESTIONS, 1):
        st.subheader(f"{number}. {question.title}", anchor=False)
        answers = question.answers(record)
        words, picture = st.columns([2, 3], gap="large")
        with words:
            _claimed_and_measured(question.paper, [answer.sentence for answer in answers])
        if measured := [answer for answer in answers if answer.series.results]:
            both = [one for answer in measured for one in (answer.series, answer.refitted)]
            drawn = [one for one in both if one and one.results]
            with picture:
                chart(plane(drawn, questions.CONTRACT), key=question.title)
            st.table(questions.answers_table(measured))
    st.subheader("What was run", anchor=False)
    st.table(questions.setups_table(record).map(plain))
    st.markdown("To measure it yourself on the hub's data sets, and see your figures here:")
    st.code("saved study", language="bash")


def capacity() -> None:
    """Is it the modality, or the spare capacity?"""
    study = CapacityStudy.read(_own_or(SHIPPED_CAPACITY))
    words, picture = st.columns([2, 3], gap="large")
    with words:
        claim = "Vision models fail because of entangled features."
        _claimed_and_measured(
            claim, capacity_answers.sentences(study), f", on {len(study.results)} models"
        )
    levels = capacity_answers.levels(study) or {FROZEN: study}
    tabs = picture.tabs([f"{weights.capitalize()} weights" for weights in levels])
    for tab, level in zip(tabs, levels.values(), strict=True):
        with tab:
            chart(
                capacity_answers.disagreement_by_capacity(level),
                "A mark is a model; a star had decomposition-aware training. Across: how far "
                "margins move when the less useful half of the units goes.",
            )
    st.table(capacity_answers.results_table(study).rename(index=plain))
    st.code("saved study --capacity", language="bash")


def _own_or(shipped: Path) -> Path:
    own = store().home / shipped.name
    is_chosen = own.exists() and widgets.choice("Study", ["Yours", "Shipped"], "whose") == "Yours"
    return own if is_chosen else shipped


def _claimed_and_measured(claim: str, sentences: list[str], scope: str = "") -> None:
    st.container(border=True).markdown(f":gray[**The paper claims**]\n\n{claim}")
    with st.container(border=True):
        st.markdown(f":blue[**We measured**]{scope}")
        st.markdown("\n".join(f"- {line}" for line in sentences))
