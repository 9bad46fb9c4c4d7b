"""The theory against trained networks: the shipped sweeps, and a network of the user's."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from pages.common import chart, guard, is_visitor, job_panel, store, submit
from pages.common.services import may_see, note_as_own
from pages.common.url_controls import KEPT
from pages.kernel_sections import controls
from saved_engine.labs.kernel import KIND, tasks
from saved_engine.labs.kernel.deep import figures, results
from saved_engine.labs.kernel.deep.experiment import LIMITS, NETWORKS, TASKS, Experiment
from saved_engine.labs.kernel.deep.findings import Finding, findings, load_sweeps
from saved_engine.labs.kernel.deep.results import SPLITS, ExperimentResult, with_spread
from saved_engine.labs.kernel.deep.runner import sample_inputs
from saved_engine.labs.kernel.deep.sweeps import SWEEPS
from saved_engine.labs.kernel.feature import ExperimentJob
from saved_engine.runs.jobs import Job

SLOT = "kernel"
PICKED = "experiment"
SWEEP_NOTES = {
    "networks": "Addition. The gap from grey to blue is the compositional failure. Orange is the "
    "theory's slope for the untrained features.",
    "context": "Context dependence. Below the dotted line, the shortcut has won.",
    "size": "Training-set size, ConvNet. Each anchor adds a row and a column of training items.",
    "placement": "Extrapolation against interpolation, ConvNet. Only with {-4, 4} does every test "
    "value lie between the anchors.",
    "distance": "Distance, ConvNet with anchor 0. At 0 the images lie on top of each other, and at "
    "14 they no longer overlap.",
    "context-distance": "Distance, ConvNet on CD-3.",
}
STATUS_COLOURS = {"shown": "green", "mixed": "orange", "not shown": "red"}


def draw() -> None:
    st.markdown(
        "**Do trained networks behave like that?** Each value of a component is a class of "
        "Fashion-MNIST, and an input stacks one clear image per component. These networks learn "
        "their features, so the theory does not bind them."
    )
    if (
        controls.choice("View", ("Sweeps", "One experiment"), "view", label_visibility="collapsed")
        == "Sweeps"
    ):
        _sweeps()
        return
    with guard():
        _form()
    if job := job_panel(SLOT, _loss):
        st.session_state[PICKED] = job.result["experiment"]
    _result(pick_result("Experiment"))


def pick_result(label: str) -> ExperimentResult:
    """One of the shipped experiments, or of those trained here."""
    stored = results.stored_experiments(store())
    known = {name: one for name, one in stored.items() if may_see(store().get(KIND, name))}
    name = st.selectbox(
        label,
        known,
        index=list(known).index(SWEEPS["networks"][0].id),
        format_func=lambda name: f"{known[name].title} ({known[name].budget})",
        key=PICKED,
        **KEPT,
    )
    return results.find_result(store(), known[name])


def _sweeps() -> None:
    sweeps = load_sweeps(store())
    found = findings(sweeps)
    doubtful = [finding.claim for finding in found if finding.status != "shown"]
    st.markdown(
        f"Of {len(found)} claims from the paper, **{len(found) - len(doubtful)} hold in every "
        "repeat** here. The table at the end names the rest. A diamond is a mean, a whisker "
        "a standard deviation, and a dot one network."
    )
    cells = [cell for _ in range(3) for cell in st.columns(2, gap="large")]
    for cell, (name, note) in zip(cells, SWEEP_NOTES.items(), strict=True):
        with cell:
            chart(figures.sweep(name, sweeps[name]), note)
    with st.expander("Salience against distance"):
        chart(
            figures.salience_sweep("distance", sweeps["distance"]),
            "The untrained ConvNet's features. The axis is narrow: they are nearly additive.",
        )
    st.subheader("The paper's claims against our measurements", anchor=False)
    st.table(_claims(found), hide_index=True)


def _claims(found: Sequence[Finding]) -> pd.DataFrame:
    rows = [
        (
            each.claim,
            each.measured,
            f":{STATUS_COLOURS[each.status]}-badge[{each.status}] {each.count}",
        )
        for each in found
    ]
    return pd.DataFrame(
        rows, columns=["The paper's claim", "Our measurement", "Repeats that agree"]
    )


def _form() -> None:
    with controls.row("bottom"):
        network = st.selectbox("Network", NETWORKS, format_func=lambda name: NETWORKS[name].title)
        task = st.selectbox("Task", TASKS)
        anchors = st.multiselect("Anchors", tasks.PAPER_VALUES, [0], disabled=task != "addition")
        distance = st.slider("Distance in pixels", *LIMITS["distance"], 0)
        sizes = _sizes()
        if st.button("Train", type="primary"):
            experiment = Experiment(network, task, tuple(anchors), distance, **sizes)
            note_as_own(experiment.id)
            submit(ExperimentJob(experiment), label=experiment.title, slot=SLOT)
    st.image(figures.input_strip(sample_inputs(task, distance)))
    st.caption("Inputs at this distance, with a colour for each component's channel.")


def _sizes() -> dict[str, int]:
    """A room shares one worker, so there every network has the standard size."""
    if is_visitor():
        return {}
    with st.popover("More"):
        return {
            name: st.number_input(name.capitalize(), *LIMITS[name], getattr(Experiment, name))
            for name in ("inputs", "epochs", "repeats", "seed")
        }


def _loss(job: Job) -> None:
    if job.report.latest("loss") is not None:
        chart(figures.loss_curve(job.report.history), "The loss on each batch.", key="kernel-loss")


def _result(result: ExperimentResult) -> None:
    word, reason = result.verdict()
    st.markdown(f"**Verdict: {word}.** {reason}")
    with st.container(horizontal=True):
        if result.is_addition:
            controls.metric("Measured slope", with_spread(result.slope("novel")))
            controls.metric("The theory's slope", with_spread(result.predicted_slope()))
        else:
            controls.metric("Test accuracy", with_spread(result.quality("novel")))
        controls.metric(
            "Additivity, R²",
            with_spread(result.additivity()),
            help="How much of the test outputs a sum of seen conjunctions explains. Undefined "
            "when there are so few test items that any outputs would fit.",
        )
        controls.metric("Untrained salience, S(1)", with_spread(result.saliences()[:, 0], 3))
    left, right = st.columns([3, 2], gap="large", vertical_alignment="center")
    with left:
        reading = "A flatter line is a leak." if result.is_addition else "Left of 0 is wrong."
        chart(figures.outputs_against_truth(result), f"A dot per item and network. {reading}")
    with right:
        columns = {"R²" if result.is_addition else "Accuracy": result.quality}
        columns |= {"Slope": result.slope} if result.is_addition else {}
        table = {
            name: [with_spread(measure(split)) for split in SPLITS]
            for name, measure in columns.items()
        }
        st.table(pd.DataFrame(table, index=list(SPLITS.values())))
        st.caption("Only the gap between the last two rows is a failure of composition.")
