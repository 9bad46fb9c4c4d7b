"""Step 8: the example runs under one contract."""

import streamlit as st

from pages.common import chart, store, view
from pages.common.glossary import explain
from pages.learn_sections import controls, parts
from pages.learn_sections.contract import ALLOWED
from saved_engine.contract import Contract
from saved_engine.lesson.figures import real_models
from saved_engine.runs.catalogue import refinement, stored_run
from saved_engine.runs.methods import OBS
from saved_engine.runs.plan import FROZEN, REFITTED
from saved_engine.runs.run import StoredRun

EXAMPLES = {
    "wordnet-bert": ("Text", "A small BERT sorts definitions."),
    "fashion-resnet-narrow": ("Images, narrow", "A thin ResNet sorts clothes."),
    "fashion-resnet": ("Images", "The same ResNet, twice as wide."),
    "fashion-resnet-aware": ("Images, retrained", "The wider one, trained to split."),
}


def draw() -> None:
    cards, (picture, words) = st.columns(len(EXAMPLES)), st.columns(2, gap="medium")
    with words.container(gap="xsmall"):
        with parts.row():
            weights = controls.choice(
                "The kept weights are",
                "kept",
                (FROZEN, REFITTED),
                FROZEN,
                help=explain("refitted-weights"),
            )
            epsilon = parts.threshold("epsilon", ALLOWED, Contract.epsilon, "allowed")
        st.markdown(
            "**The paper's claim** (Lee et al., arXiv 2604.07868, on larger models): BERT splits "
            "on one text task and not on another; two vision models do not split."
        )
        parts.ask(
            "does a fail prove that a model cannot be split?",
            "No. It may be our search: refit the kept weights, and see. What is left is about "
            "the model: its classes need the same units, or it has too few to spare.",
        )
    contract, verdicts = Contract(epsilon), {}
    for card, (name, (title, about)) in zip(cards, EXAMPLES.items(), strict=True):
        run = stored_run(f"example:{name}", store())
        if weights == REFITTED:
            run = stored_run(refinement(run, contract, method=OBS.name).id, store())
        verdicts[title] = run.verdict(contract)
        with card, st.container(border=True, gap="xxsmall"):
            _card(run.under(contract), title, about)
    with picture:
        chart(
            real_models(verdicts, epsilon),
            "**Our measurements.** To pass, the whisker (the bound) must end left of the line.",
            key="lesson-real",
        )


def _card(run: StoredRun, title: str, about: str) -> None:
    verdict, accuracy = run.verdict(), run.evidence.accuracies()
    before, after = accuracy["reference_accuracy"], accuracy["decomposed_accuracy"]
    st.markdown(
        f"**{title}** {parts.badge(verdict.status)}  \n{about}  \n"
        f"Accuracy **{before:.0%}** whole, **{after:.0%}** split"
    )
    st.metric("Close calls changed", f"{verdict.disagreement:.1%}")
    if verdict.status == "pass":
        view.link(run, label="Open this run")
    else:
        view.link(run, "diagnose", "Find out why")
