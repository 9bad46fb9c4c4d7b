"""The theory against trained networks: the shipped sweeps, and a network of the user's."""

import streamlit as st

from pages.common import chart, guard, is_visitor, job_panel, store, submit, widgets
from pages.common.services import may_see, note_as_own
from pages.common.url_controls import remember
from pages.kernel_sections import controls
from saved_engine.labs.kernel import KIND, tasks
from saved_engine.labs.kernel.deep import figures, sweeps
from saved_engine.labs.kernel.deep.experiment import LIMITS, NETWORKS, TASKS, Experiment
from saved_engine.labs.kernel.deep.results import ExperimentResult, stored_experiments
from saved_engine.labs.kernel.feature import ExperimentJob

SLOT = "kernel"
SWEEP_NOTES = {
    "networks": "Addition. From grey down to blue is the failure to compose. Orange is the "
    "theory's slope for the untrained features.",
    "context": "Context dependence. Below the dotted line, the network has taken the shortcut.",
    "size": "Training-set size, ConvNet. Each anchor adds a row and a column of training items.",
    "placement": "Extrapolation against interpolation, ConvNet. Only with {-4, 4} does every test "
    "value lie between the anchors.",
    "distance": "Addition, ConvNet. At 0 the images coincide, and at 14 they no longer overlap.",
    "context-distance": "CD-3, ConvNet.",
}
STATUS_COLOURS = {"shown": "green", "mixed": "orange", "not shown": "red"}


def draw() -> None:
    st.markdown(
        "**Do trained networks behave like that?** Each value of a component is a class of "
        "Fashion-MNIST, and an input stacks one image per component. These networks learn their "
        "features, so the theory need not hold for them."
    )
    views = {"Sweeps": _sweeps, "One experiment": _experiment}
    views[widgets.choice("View", views, "view")]()


def pick_result(label: str) -> ExperimentResult:
    """One of the shipped experiments, or of those trained here."""
    visible = [one for one in stored_experiments(store()) if may_see(store().get(KIND, one.id))]
    chosen = widgets.select(label, visible, "experiment", sweeps.SHIPPED[0], _title)
    return ExperimentResult.read(store().get(KIND, chosen.id))


def _title(one: Experiment) -> str:
    last = one.seed + one.repeats - 1
    seeds = f"seeds {one.seed}–{last}" if one.repeats > 1 else f"seed {one.seed}"
    return f"{one.title} ({one.inputs:,} inputs × {one.epochs} epochs, {seeds})"


def _sweeps() -> None:
    results = sweeps.load_sweeps(store())
    found = sweeps.findings(results)
    st.markdown(
        f"Of {len(found)} claims from the paper, **{sum(found['status'] == 'shown')} hold in every "
        "repeat** here; the table at the end lists them all. Each dot is one trained network."
    )
    cells = [cell for _ in range(3) for cell in st.columns(2, gap="large")]
    for cell, (name, note) in zip(cells, SWEEP_NOTES.items(), strict=True):
        with cell:
            chart(figures.sweep(results[name]), note)
    found["status"] = [f":{STATUS_COLOURS[status]}-badge[{status}]" for status in found["status"]]
    found.columns = ["The paper's claim", "Our measurement", "Status", "Repeats that agree"]
    st.table(found, hide_index=True)


def _experiment() -> None:
    with guard():
        _form()
    if job := job_panel(SLOT):
        trained = ExperimentResult.read(store().get(KIND, job.result["experiment"]))
        remember("experiment", _title(trained.experiment))
    result = pick_result("Experiment")
    st.markdown("**Verdict: {}.** {}".format(*result.verdict()))
    left, right = st.columns(2, gap="large")
    with left:
        addition = result.experiment.is_addition
        reading = "Test sums on a flatter line have shrunk." if addition else "Left of 0 is wrong."
        chart(figures.outputs(result), f"A dot per item and network. {reading}")
    right.table(result.table(), hide_index=True)
    right.caption(
        "Only the gap between new images of training items and of test items is a failure to "
        "compose. Additivity is how much of the test outputs a sum of seen conjunctions explains."
    )


def _form() -> None:
    with controls.row("bottom"):
        network = widgets.choice("Network", NETWORKS, "network", title=lambda n: NETWORKS[n].title)
        task, anchors = widgets.select("Task", TASKS, "train-task"), []
        if task == "addition":
            anchors = widgets.select_many("Anchors", tasks.PAPER_VALUES, "train-anchors", [0])
        distance = widgets.number(st.slider, "Distance (pixels)", LIMITS["distance"], "distance", 0)
        sizes = {}
        if not is_visitor():  # visitors share one worker, so their networks have the standard size
            field = st.popover("More").number_input
            for name in ("inputs", "epochs", "repeats", "seed"):
                key, default = f"train-{name}", getattr(Experiment, name)
                sizes[name] = widgets.number(field, name.title(), LIMITS[name], key, default)
        if st.button("Train", type="primary"):
            experiment = Experiment(network, task, tuple(anchors), distance, **sizes)
            note_as_own(experiment.id)
            submit(ExperimentJob(experiment), label=experiment.title, slot=SLOT)
    st.image(figures.sample_inputs(task, distance))
    st.caption("Inputs at this distance, with a colour for each component's channel.")
