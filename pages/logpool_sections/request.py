"""Asking for a study of the user's own model, texts or grouping, and watching it run."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from pages.common import chart, guard, is_visitor, job_panel, submit
from saved_engine.data.text_files import decode
from saved_engine.errors import InputError
from saved_engine.labs.logpool import cost
from saved_engine.labs.logpool.feature import LogpoolJob
from saved_engine.labs.logpool.figures import search_curve
from saved_engine.labs.logpool.settings import CONVENTIONS, GROUP_RANGE, PRESETS, LogpoolSettings
from saved_engine.labs.logpool.texts import UNITS, Corpus, parse_corpus, shipped_corpora
from saved_engine.runs.jobs import Job

SLOT = "logpool"
FINISHED = "logpool-finished"
MODELS = ("distilbert/distilgpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct")


def watch() -> None:
    """Show the running study, and start the page again once it is done."""
    if job := job_panel(SLOT, live=_live):
        st.session_state[FINISHED] = job.result["study"]
        st.rerun()


def open_finished() -> None:
    """Choose the study that just finished. Widgets can be set only before they are drawn."""
    if study := st.session_state.pop(FINISHED, None):
        st.session_state.update(study=study, section="Reference partition")


def _live(job: Job) -> None:
    if seconds := job.report.latest("seconds"):
        st.caption(f"The whole study takes roughly {cost.in_words(seconds)} on this machine.")
    searches = [row for row in job.report.history if "best" in row]
    if searches:
        stage = searches[-1]["stage"]
        history = [(row["best"], row["median"]) for row in searches if row["stage"] == stage]
        chart(
            search_curve(history, job.params["settings"]["generations"]),
            "The latest search, generation by generation. A score of 0 or more is feasible.",
            key="live-search",
        )


@st.fragment
def draw() -> None:
    if is_visitor():
        st.info(
            "Visitors can load no models and bring no files. Run `saved app` on "
            "your own computer to study your own model, texts or grouping.",
            icon=":material/lock:",
        )
        return
    left, right = st.columns(2, gap="large")
    with right:
        model = st.selectbox(
            "Model: a hub name or a folder",
            MODELS,
            accept_new_options=True,
            help="GPT-2, GPT-NeoX/Pythia, Llama or Gemma 2. Type to name another. A hub model "
            "is downloaded on first use.",
        )
        settings = _settings()
    with left, guard():
        corpora = _corpora()
        seconds = cost.guess_seconds(corpora, settings)
        st.caption(
            f"Roughly {cost.in_words(seconds)} for a model like distilgpt2 on two CPU cores."
        )
        if st.button("Run the study", type="primary"):
            if settings.grouping == "":
                raise InputError("The grouping is empty. Give labels such as 0,1,2.")
            submit(
                LogpoolJob(model.strip(), corpora, settings), label=f"Study of {model}", slot=SLOT
            )
            st.rerun()


def _corpora() -> list[Corpus]:
    pasted = st.text_area(
        "Paste texts",
        placeholder="One text per line. Half are held out, so give 20 or more.",
        height=150,
    )
    uploads = st.file_uploader("Or upload text files, a corpus each", accept_multiple_files=True)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        unit = st.radio("One text per", UNITS, horizontal=True)
        shipped = {corpus.name: corpus for corpus in shipped_corpora()}
        added = st.pills("Add shipped texts", shipped, selection_mode="multi")
    corpora = [parse_corpus("pasted", pasted, unit)] if pasted.strip() else []
    for upload in uploads:
        corpora.append(parse_corpus(Path(upload.name).stem, decode(upload.getvalue()), unit))
    corpora += [replace(shipped[name], name=f"shipped {name}") for name in added]
    if not corpora:
        st.caption("With no texts given, the study uses the shipped prose.")
    return corpora or [shipped["prose"]]


def _settings() -> LogpoolSettings:
    with st.container(horizontal=True, gap="large"):
        own = st.radio("Partition", ("Search for one", "My own")) == "My own"
        convention = st.radio("Convention", CONVENTIONS, help="See “Paper and method”.")
        preset = PRESETS[st.radio("Budget", list(PRESETS))]
    if own:
        grouping = st.text_input(
            "Your grouping",
            "*.H*; *.MLP; *",
            help="Groups of names such as `L0.H3`, `L5.MLP` or `L2.*`, with `;` between groups; "
            "a last `*` takes the rest. Or labels that repeat over the components: `0,1,2`.",
        )
        preset = replace(preset, grouping=grouping.strip())
    else:
        preset = replace(preset, groups=st.slider("Groups", *GROUP_RANGE, preset.groups))
    max_tokens = st.number_input(
        "Tokens kept from the start of each text", 2, 8192, 16, help="Time grows in proportion."
    )
    with st.expander("Adjust the budget"):
        left, middle, right = st.columns(3)
        return replace(
            preset,
            convention=convention,
            max_tokens=max_tokens,
            draws=middle.number_input("Draws per null", 1, 2000, preset.draws),
            scrambles=left.number_input("Scrambles", 1, 10, preset.scrambles),
            population=left.number_input("Population", 3, 200, preset.population, disabled=own),
            generations=middle.number_input(
                "Generations", 0, 300, preset.generations, disabled=own
            ),
            seed=right.number_input("Seed", 0, 2**32 - 1, 0),
        )
