"""Step 8: the example runs under one contract."""

import streamlit as st

from pages.common import chart, store, view
from pages.learn_sections import parts
from pages.learn_sections.contract import ALLOWED
from saved_engine.contract import Contract
from saved_engine.lesson.figures import real_models
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.run import StoredRun

EXAMPLES = {
    "wordnet-bert": ("Text", "A small BERT sorts dictionary definitions."),
    "fashion-resnet-narrow": ("Images, narrow", "A thin ResNet sorts pictures of clothes."),
    "fashion-resnet": ("Images", "The same ResNet, twice as wide."),
    "fashion-resnet-aware": ("Images, retrained", "The wider one, trained with its masks."),
}


def draw() -> None:
    ids = store().examples("runs")
    present = [name for name in EXAMPLES if store().find("runs", ids.get(name, ""))]
    if not present:
        st.info("The example runs are missing. `python -m saved_engine.examples` rebuilds them.")
        return
    cards, (picture, words) = st.columns(len(EXAMPLES)), st.columns(2, gap="medium")
    with words:
        with parts.row():
            epsilon = parts.threshold("epsilon", ALLOWED, Contract.epsilon, "allowed")
            kappa = parts.threshold("kappa", parts.SHARES, Contract.kappa, "share")
        st.markdown(
            "**The paper's claim** (Lee et al., arXiv 2604.07868, on larger models): BERT splits "
            "on one text task and not on another; two vision models do not split."
        )
        parts.ask(
            "does a fail prove that a model cannot be split?",
            "No. It says that this search found no masks that will do. Other masks may exist, "
            "and a network that is trained with its components in mind may split more easily.",
        )
    contract, verdicts = Contract(epsilon, kappa), {}
    for card, name in zip(cards, present, strict=False):
        run = stored_run(f"example:{name}", store()).under(contract)
        verdicts[EXAMPLES[name][0]] = run.verdict()
        with card, st.container(border=True, gap="xsmall"):
            _card(run, *EXAMPLES[name])
    with picture:
        chart(
            real_models(verdicts, epsilon),
            "**Our measurements.** To pass, the whisker (the bound) must end left of the line.",
            key="lesson-real",
        )


def _card(run: StoredRun, title: str, about: str) -> None:
    verdict, accuracy = run.verdict(), run.evidence.accuracies()
    st.markdown(f"**{title}** {parts.badge(verdict.status)}  \n{about}")
    before, after = accuracy["reference_accuracy"], accuracy["decomposed_accuracy"]
    st.markdown(f"Accuracy **{before:.0%}** whole, **{after:.0%}** split")
    st.metric("Close calls changed", f"{verdict.disagreement:.1%}")
    view.link(run, label="Open this run")
    if verdict.status != "pass":
        view.link(run, "diagnose", "Find out why")
