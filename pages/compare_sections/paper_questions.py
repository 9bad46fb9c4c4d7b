"""The paper's three questions, each with its claim beside our measurement."""

import streamlit as st

from pages.common import chart, plain, store, widgets
from saved_engine.comparison import questions
from saved_engine.comparison.figures import plane
from saved_engine.comparison.paper_study import SHIPPED_STUDY, PaperStudy, own_study

HOW_TO_READ = (
    "A marker is one seed, and its whisker ends at the bound. To pass, the whole whisker has to "
    "lie in the green region."
)


def draw() -> None:
    st.query_params.pop("runs", None)
    path, own = SHIPPED_STUDY, own_study(store())
    if own.exists() and widgets.choice("Study", ["Yours", "Shipped"], "whose") == "Yours":
        path = own
    record = PaperStudy.read(path)
    st.caption(
        "Measured under the default contract, on far smaller models than the paper's and with "
        "thresholds of our own. Mask learning was kept short (see the last table), and a longer "
        "run may do better. This is not a replication."
    )
    for number, question in enumerate(questions.QUESTIONS, 1):
        st.subheader(f"{number}. {question.title}", anchor=False)
        _answer(question, record)
    st.subheader("What was run", anchor=False)
    st.table(questions.setups_table(record).map(plain))
    st.markdown("To measure it yourself on the hub's data sets, and see your figures here:")
    st.code("saved study", language="bash")


def _answer(question: questions.Question, record: PaperStudy) -> None:
    answers = questions.answers(question, record)
    words, picture = st.columns([2, 3], gap="large")
    with words.container(border=True):
        st.markdown(f":gray[**The paper claims**]\n\n{question.paper}")
    with words.container(border=True):
        st.markdown(":blue[**We measured**]")
        st.markdown("\n".join(f"- {line}" for line in questions.sentences(question, record)))
    if answers:
        with picture:
            both = [one for answer in answers for one in (answer.series, answer.refitted)]
            figure = plane([one for one in both if one.results], questions.CONTRACT)
            chart(figure, HOW_TO_READ, key=question.title)
        st.table(questions.answers_table(answers))
