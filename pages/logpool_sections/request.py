"""Asking for a study of the user's own model, texts or grouping."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from pages.common import guard, is_visitor, submit
from pages.common.jobs import claimed, release
from pages.common.uploads import kept_text, kept_upload
from pages.common.url_controls import KEPT
from saved_engine.data.text_files import decode
from saved_engine.errors import InputError
from saved_engine.labs.logpool.feature import LogpoolJob
from saved_engine.labs.logpool.settings import CONVENTIONS, GROUP_RANGE, PRESETS, LogpoolSettings
from saved_engine.labs.logpool.texts import UNITS, Corpus, parse_corpus, shipped_corpora

SLOT = "logpool"
MODELS = ("distilbert/distilgpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct")
BUDGET = {"draws": (1, 2000), "scrambles": (1, 10), "population": (3, 200), "generations": (0, 300)}


def draw() -> None:
    if is_visitor():
        st.info("Visitors can load no models and bring no files. Run `saved app` on your computer.")
        return
    left, right = st.columns(2, gap="large")
    with right:
        label = "Model: a hub name or folder of GPT-2, Pythia, Llama or Gemma 2"
        model = st.selectbox(label, MODELS, accept_new_options=True, key="language-model", **KEPT)
        settings = _settings()
    request = None
    with left, guard():
        request = LogpoolJob(model.strip(), _corpora(), settings)
        if st.button("Run the study", type="primary"):
            if settings.grouping == "":
                raise InputError("The grouping is empty. Give labels such as 0,1,2.")
            submit(request, label=f"Study of {model}", slot=SLOT)
    job = claimed(SLOT)
    if job and job.state == "failed" and not (request and request.id == job.id):
        release(SLOT)  # its error is about texts or settings that have since been changed


def _corpora() -> list[Corpus]:
    hint = "One text per line. Half are held out, so give 20 or more."
    pasted, files = kept_text("Paste texts", "pasted", placeholder=hint, height=150), list[Path]()
    while path := kept_upload(f"Text file {len(files) + 1}, as a corpus", f"corpus{len(files)}"):
        files.append(path)
    shipped = {corpus.name: corpus for corpus in shipped_corpora()}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        unit = st.radio("One text per", UNITS, horizontal=True, key="per", **KEPT)
        added = st.pills("Add shipped texts", shipped, selection_mode="multi", key="add", **KEPT)
    corpora = [parse_corpus("pasted", pasted, unit)] if pasted.strip() else []
    corpora += [parse_corpus(path.stem, decode(path.read_bytes()), unit) for path in files]
    corpora += [replace(shipped[name], name=f"shipped {name}") for name in added]
    if not corpora:
        st.caption("With no texts given, the study uses the shipped prose.")
    return corpora or [shipped["prose"]]


def _settings() -> LogpoolSettings:
    with st.container(horizontal=True, gap="large"):
        partition = st.radio("Partition", ("Search for one", "My own"), key="partition", **KEPT)
        convention = st.radio("Convention", CONVENTIONS, key="convention", **KEPT)
        settings = PRESETS[st.radio("Budget", list(PRESETS), key="preset", **KEPT)]
    if partition == "My own":
        note = (
            "Groups of names such as `L0.H3`, `L5.MLP` or `L2.*`, with `;` between groups; a last "
            "`*` takes the rest. Or labels that repeat over the components: `0,1,2`."
        )
        typed = st.text_input("Your grouping", "*.H*; *.MLP; *", help=note, key="grouping", **KEPT)
        settings = replace(settings, grouping=typed.strip())
    else:
        groups = st.slider("Groups", *GROUP_RANGE, settings.groups, key="groups", **KEPT)
        settings = replace(settings, groups=groups)
    label = "Tokens kept from the start of each text; time grows in proportion"
    changes = {"max_tokens": st.number_input(label, 2, 8192, 16, key="max-tokens", **KEPT)}
    with st.expander("Adjust the budget"), st.container(horizontal=True):
        for name, (low, high) in (BUDGET | {"seed": (0, 2**32 - 1)}).items():
            preset = getattr(settings, name)
            widget = {"placeholder": str(preset), "key": f"study-{name}", "width": 170, **KEPT}
            value = st.number_input(name.title(), low, high, None, **widget)
            changes[name] = preset if value is None else value
    return replace(settings, convention=convention, **changes)
