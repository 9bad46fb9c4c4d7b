"""Fine-tuning one component alone, beside fine-tuning the whole model on the same examples."""

import hashlib
import time
from dataclasses import replace

import numpy as np

from saved_engine.components.corrections import given, own_mistakes
from saved_engine.components.repairs import (
    REPAIR,
    Change,
    FineTuning,
    Repair,
    RepairMeasures,
    RepairRecord,
)
from saved_engine.components.tuning import Tuner
from saved_engine.data import Dataset
from saved_engine.data.storage import store_data
from saved_engine.devices import exact_float32
from saved_engine.errors import InputError
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Network
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import MaskSearch, MethodResult
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress
from saved_engine.run import Run
from saved_engine.runs.catalogue import keep
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.run import StoredRun


def repair_component(
    run: StoredRun,
    name: str | None,
    examples: Dataset | None,
    steps: int,
    seed: int,
    device: str | None,
    progress: Progress,
) -> Repair:
    """A new run in which only the component of class `name` differs."""
    if steps < 1:
        raise InputError(f"steps is {steps}, and must be at least 1.")
    progress("Reading the examples", 0, 1)
    store, old = run.store, LoadedRun.of(run, device)
    loaded = LoadedSubject.open(store, run.plan.subject, device)
    taught = own_mistakes(old, loaded, name) if examples is None else given(old, examples, name)
    loaded.logits(progress)
    edit = RepairEdit(
        title=f"{run.classes[taught.index]} repaired",
        class_name=run.classes[taught.index],
        examples=store_data(store, taught.data, old.model.image),
        keys=tuple(sorted({*run.plan.repair_keys, *taught.keys.tolist()})),
        held_out_left_out=taught.held_out,
        steps=steps,
        seed=seed,
    )
    tuner = Tuner(old, loaded, taught, edit, progress)

    def find(search: MaskSearch) -> MethodResult:
        tuned = old.decomposition.tuned | {taught.index: tuner.component()}
        return MethodResult(replace(old.decomposition, tuned=tuned), search.start, run.record.curve)

    keep(run)
    plan = run.plan.derived(edit=edit)
    repaired = execute(store, plan, run.contract, device=device, progress=progress, find=find)
    entry = repaired.ensure(REPAIR, build=lambda _: RepairRecord(_measures(tuner, repaired)))
    return Repair(Run(repaired), entry.record(RepairRecord).record)


def _measures(tuner: Tuner, repaired: StoredRun) -> RepairMeasures:
    """The digests are of components rebuilt from the two stored runs."""
    old, new, taught = tuner.old, LoadedRun(repaired, tuner.old.model), tuner.taught
    at, examples = taught.index, tuner.before[tuner.anchors :]
    # Stored evidence is in order of margin, which rounding may change from device to device.
    was, now = (one[np.argsort(one.rows)] for one in (old.run.evidence, repaired.evidence))
    start, whole = time.perf_counter(), tuner.whole()
    seconds = time.perf_counter() - start

    def answers(data: Dataset) -> np.ndarray:
        inputs = Inputs(replace(old.model, network=whole), data)
        with exact_float32():
            return inputs.logits(np.arange(len(data)), tuner.progress, "Scoring").argmax(1)

    moved = (was.decomposed == was.labels) != (now.decomposed == was.labels)
    columns = {
        "rows": was.rows,
        "labels": was.labels,
        "before": was.decomposed,
        "after": now.decomposed,
    }
    return RepairMeasures(
        component=FineTuning(
            Change.of(taught.labels, examples.decomposed, new.score(taught.data).decomposed, at),
            Change.of(was.labels, was.decomposed, now.decomposed, at),
            _changed(old.components[at], new.components[at]),
            repaired.record.seconds["masks"],
        ),
        whole=FineTuning(
            Change.of(taught.labels, examples.reference, answers(taught.data), at),
            Change.of(was.labels, was.reference, answers(old.run.data.subset(was.rows)), at),
            _changed(old.model.network, whole),
            seconds,
        ),
        digests={
            name: {"before": _digest(old.components[one]), "after": _digest(new.components[one])}
            for one, name in enumerate(repaired.classes)
        },
        moved={name: values[moved].tolist() for name, values in columns.items()},
    )


def _digest(network: Network) -> str:
    content = hashlib.sha256()
    for name, tensor in sorted(network.tensors.items()):
        content.update(name.encode() + tensor.cpu().numpy().tobytes())
    return content.hexdigest()


def _changed(before: Network, after: Network) -> int:
    tensors = after.tensors
    return sum(int((tensor != tensors[name]).sum()) for name, tensor in before.tensors.items())
