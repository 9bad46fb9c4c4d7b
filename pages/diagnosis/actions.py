"""What the page's buttons do: open a section, start a job, lead to a comparison."""

from typing import Any

import streamlit as st

from pages.common import guard, job_panel, plain, read_only, submit
from saved_engine.diagnosis.follow_ups import follow_up, made, restoration
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import Run

TAB, ANCHOR = "section", "evidence"
TITLES = {
    "where": "Where",
    "layer": "Which layer",
    "entanglement": "Entanglement",
    "shared": "Shared units",
    "drift": "Drift",
    "controls": "Model, method or settings",
    "aware": "Aware training",
}
TASKS = ("diagnose", "diagnose-maps", "diagnose-restore", "diagnose-follow")  # a slot each
READ_ONLY = "This server is read-only, so it makes no further runs. `saved diagnose` does."


def open_section(section: str) -> None:
    st.session_state[TAB] = TITLES[section]
    st.session_state["scrolls"] = st.session_state.get("scrolls", 0) + 1
    st.session_state["scroll"] = True


def scroll() -> None:
    """Bring the evidence into view, once. The count makes the browser run the script anew."""
    if st.session_state.pop("scroll", False):
        move = f"document.querySelector('.st-key-{ANCHOR}').scrollIntoView({{behavior: 'smooth'}})"
        script = f"<script>/* {st.session_state['scrolls']} */ {move}</script>"
        st.html(script, unsafe_allow_javascript=True)


def watch() -> None:
    with st.container():  # one fixed slot, so that the tabs are not redrawn when it fills
        for slot in TASKS:
            job_panel(slot)


def start(task: str, label: str, run: Run, **params: str) -> None:
    with guard():
        submit(task, {"run": run.id, **params}, label=label, slot=task)


def measure_button(run: Run, key: str, *, primary: bool = True) -> None:
    st.button(
        "Run the trials",
        key=key,
        type="primary" if primary else "secondary",
        on_click=start,
        args=("diagnose", "Diagnosing", run),
        disabled=read_only(),
        help="It takes about as long as two full runs, and uses no held-out input.",
    )


def unmeasured(run: Run) -> None:
    st.info("This needs trials on the model itself, which have not been run for these masks.")
    measure_button(run, "measure-here")


def restore_button(run: Run, layer: str) -> None:
    label, job = f"Make a run with {plain(layer)} restored", f"Restoring {layer}"
    args, done = ("diagnose-restore", job, run), f"{plain(layer)} restored"
    _run_button(run, restoration(run, layer), label, done, args=args, kwargs={"layer": layer})


def follow_button(run: Run, name: str, **look: Any) -> None:
    other = follow_up(run, name)
    how = {"args": ("diagnose-follow", other.title, run), "kwargs": {"name": name}}
    _run_button(run, other.plan, f"Full run: {other.title}", other.title, **how, **look)


def compare_link(label: str, *run_ids: str) -> None:
    query = {"runs": ",".join(run_ids)}
    st.page_link("pages/compare.py", label=label, icon=":material/compare:", query_params=query)


def _run_button(run: Run, plan: Plan, label: str, done: str, **button: Any) -> None:
    """A button until the run exists, and then its result, as a link to the comparison."""
    if other := made(run, plan):
        verdict = other.verdict()
        result = f"{verdict.disagreement:.1%}, {verdict.status}"
        compare_link(f"Compare with {done} ({result})", run.id, other.id)
    else:
        refusal = READ_ONLY if read_only() else None
        st.button(label, on_click=start, disabled=read_only(), help=refusal, **button)
