"""Fine-tuning one component alone, beside fine-tuning the whole model on the same examples."""

import hashlib
import time
from dataclasses import dataclass, replace

import numpy as np

from saved_engine.components import corrections
from saved_engine.components.corrections import Corrections
from saved_engine.components.repairs import (
    REPAIR,
    STEPS,
    Change,
    FineTuning,
    Repair,
    RepairMeasures,
    RepairRecord,
)
from saved_engine.components.tuning import TuningSet, fine_tune
from saved_engine.data import Dataset
from saved_engine.data.storage import store_data
from saved_engine.devices import exact_float32
from saved_engine.errors import InputError
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Network
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import MethodResult
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.loaded_subject import LoadedSubject, start_of
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.run import Run
from saved_engine.runs.catalogue import keep
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun


def repair_component(
    run: StoredRun,
    name: str | None,
    examples: Dataset | None = None,
    *,
    steps: int = STEPS,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = silent,
) -> Repair:
    """A new run in which only the component of class `name` differs."""
    if steps < 1:
        raise InputError(f"steps is {steps}, and must be at least 1.")
    progress("Reading the examples", 0, 1)
    store, loaded_run = run.store, LoadedRun.of(run, device)
    loaded = LoadedSubject.open(store, run.plan.subject, device)
    if examples is None:
        taught = corrections.own_mistakes(loaded_run, loaded, name)
    else:
        loaded_run.model.require_readable(examples)
        taught = corrections.given(loaded_run, examples, name)
    loaded.logits(progress)
    tuning_set = TuningSet.of(loaded, taught, run.plan.kappa, steps, seed)
    before = loaded_run.score(tuning_set.data, prefixed(progress, "Before the repair"))
    work = _Repairer(loaded_run, loaded, taught, tuning_set, before, progress)
    keep(run)
    plan = work.plan()
    repaired = execute(
        store, plan, run.contract, device=device, progress=progress, find=lambda _: work.tuned(plan)
    )
    entry = repaired.ensure(REPAIR, build=lambda _: RepairRecord(work.measures(repaired)))
    return Repair(Run(repaired), entry.record(RepairRecord).record)


def weights_digest(network: Network) -> str:
    content = hashlib.sha256()
    for name, tensor in sorted(network.tensors.items()):
        content.update(name.encode() + tensor.cpu().numpy().tobytes())
    return content.hexdigest()


@dataclass(frozen=True, eq=False)
class _Repairer:
    loaded_run: LoadedRun
    loaded: LoadedSubject
    taught: Corrections
    tuning_set: TuningSet
    before: Evidence  # on the tuning set's rows
    progress: Progress

    def plan(self) -> Plan:
        run, name = self.loaded_run.run, self.loaded_run.run.classes[self.taught.index]
        edit = RepairEdit(
            title=f"{name} repaired",
            class_name=name,
            examples=store_data(run.store, self.taught.data, self.loaded_run.model.image),
            keys=tuple(sorted({*run.plan.repair_keys, *self.taught.keys.tolist()})),
            held_out_left_out=self.taught.held_out,
            steps=self.tuning_set.steps,
            seed=self.tuning_set.seed,
        )
        return run.plan.derived(edit=edit)

    def tuned(self, plan: Plan) -> MethodResult:
        """Only the component's units and head move: its stem is still the one that all share."""
        found, at, model = self.loaded_run.decomposition, self.taught.index, self.loaded_run.model
        component = self.loaded_run.components[at]
        names = [*model.network.unit_tensors(), HEAD_WEIGHT, HEAD_BIAS]
        names = [name for name in names if component.weights[name].numel()]
        pruned = {name: ~keep[at] for name, keep in found.weight_masks.items() if name in names}
        alone, column = replace(model, network=component), slice(at, at + 1)
        tensors = fine_tune(
            alone, names, self.tuning_set, self.before.scores, column, self.progress, pruned
        ).tensors
        tuned = found.tuned | {at: {name: tensors[name].cpu().numpy() for name in names}}
        run = self.loaded_run.run
        return MethodResult(
            replace(found, tuned=tuned), start_of(run.store, plan), run.record.curve
        )

    def measures(self, repaired: StoredRun) -> RepairMeasures:
        """The digests are of components rebuilt from the two stored runs."""
        old = self.loaded_run
        new = LoadedRun(repaired, self.loaded_run.model)
        at = self.taught.index
        was, now = (_in_row_order(one.run.evidence) for one in (old, new))
        examples = (self.before.decomposed[self.tuning_set.anchors :], new.score(self.taught.data))
        moved = (was.decomposed == was.labels) != (now.decomposed == was.labels)
        columns = {"rows": was.rows, "labels": was.labels, "before": was.decomposed}
        return RepairMeasures(
            component=FineTuning(
                examples=Change.of(self.taught.labels, examples[0], examples[1].decomposed, at),
                held_out=Change.of(was.labels, was.decomposed, now.decomposed, at),
                parameters_changed=_changed(old.components[at], new.components[at]),
                seconds=repaired.record.seconds["masks"],
            ),
            whole=self._whole(was),
            digests={
                name: {"before": weights_digest(first), "after": weights_digest(second)}
                for name, first, second in zip(
                    repaired.classes, old.components, new.components, strict=True
                )
            },
            moved={
                name: values[moved].tolist()
                for name, values in (columns | {"after": now.decomposed}).items()
            },
        )

    def _whole(self, held_out: Evidence) -> FineTuning:
        """The reference on the same tuning set, with every tensor free. It is not kept."""
        model, progress = self.loaded_run.model, prefixed(self.progress, "The whole model")
        names, logits = list(model.network.weights), self.before.logits
        start = time.perf_counter()
        tuned = fine_tune(model, names, self.tuning_set, logits, slice(None), progress)
        seconds = time.perf_counter() - start

        def answers(data: Dataset) -> np.ndarray:
            inputs = Inputs(replace(model, network=tuned), data)
            with exact_float32():
                return inputs.logits(np.arange(len(data)), progress, "Scoring").argmax(1)

        before = self.before.reference[self.tuning_set.anchors :]
        after = answers(self.loaded.data.subset(held_out.rows))
        return FineTuning(
            examples=Change.of(
                self.taught.labels, before, answers(self.taught.data), self.taught.index
            ),
            held_out=Change.of(held_out.labels, held_out.reference, after, self.taught.index),
            parameters_changed=_changed(model.network, tuned),
            seconds=seconds,
        )


def _in_row_order(evidence: Evidence) -> Evidence:
    """Stored evidence is in order of margin, which rounding may change from device to device."""
    return evidence[np.argsort(evidence.rows)]


def _changed(before: Network, after: Network) -> int:
    tensors = after.tensors
    return sum(int((tensor != tensors[name]).sum()) for name, tensor in before.tensors.items())
