"""Fine-tuning one component alone, beside fine-tuning the whole model on the same examples."""

import hashlib
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from saved_engine.components import corrections
from saved_engine.components.corrections import Corrections
from saved_engine.components.repairs import KIND, STEPS, Change, Repair
from saved_engine.components.tuning import Lesson, fine_tune
from saved_engine.data import Dataset
from saved_engine.data.storage import store_data
from saved_engine.devices import exact_float32
from saved_engine.errors import InputError
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Network
from saved_engine.pipeline.execute import execute, start_of
from saved_engine.pipeline.live import Live
from saved_engine.pipeline.methods import Outcome
from saved_engine.pipeline.study import Study
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import Evidence, Run


def repair(
    run: Run,
    name: str | None,
    examples: Dataset | None = None,
    *,
    steps: int = STEPS,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = silent,
) -> Repair:
    """A new run in which only the component of class `name` differs.

    Without `examples`, it learns from the class's fit rows that the components get wrong.
    """
    if steps < 1:
        raise InputError(f"steps is {steps}, and must be at least 1.")
    progress("Reading the examples", 0, 1)
    store, live = run.store, Live.of(run, device)
    study = Study.open(store, run.plan.subject, device)
    if examples is None:
        taught = corrections.own_mistakes(live, study, name)
    else:
        live.model.require_readable(examples)
        taught = corrections.given(run, examples, name)
    study.logits(progress)
    lesson = Lesson.of(study, taught, run.plan.kappa, steps, seed)
    before = live.score(lesson.data, prefixed(progress, "Before the repair"))
    work = _Work(live, study, taught, lesson, before, progress)
    for ancestor in (run.root, run):
        store.ensure("runs", ancestor.id, ancestor.entry.copier())
    plan = work.plan()
    repaired = execute(
        store, plan, run.contract, device=device, progress=progress, find=lambda _: work.tuned(plan)
    )
    entry = store.ensure(
        KIND, repaired.id, lambda _: {"kind": "repair", "record": work.record(repaired)}
    )
    return Repair(repaired, entry.manifest["record"])


def weights_digest(network: Network) -> str:
    content = hashlib.sha256()
    for name, tensor in sorted(network.tensors.items()):
        content.update(name.encode() + tensor.cpu().numpy().tobytes())
    return content.hexdigest()


@dataclass(frozen=True, eq=False)
class _Work:
    live: Live
    study: Study
    taught: Corrections
    lesson: Lesson
    before: Evidence  # on the lesson's rows
    progress: Progress

    def plan(self) -> Plan:
        run, name = self.live.run, self.live.run.classes[self.taught.index]
        edit = {
            "title": f"{name} repaired",
            "class": name,
            "examples": store_data(run.store, self.taught.data, self.live.model.image),
            # All that this line of runs has learned from, beyond its data.
            "keys": sorted({*run.plan.edit.get("keys", []), *self.taught.keys.tolist()}),
            "held_out_left_out": self.taught.held_out,
            "steps": self.lesson.steps,
            "seed": self.lesson.seed,
        }
        return replace(run.plan, parent=run.id, root=run.root.id, edit=edit)

    def tuned(self, plan: Plan) -> Outcome:
        """Only the component's units and head move: its stem is still the one that all share."""
        found, at, model = self.live.decomposition, self.taught.index, self.live.model
        component = self.live.components[at]
        names = [*model.network.unit_tensors(), HEAD_WEIGHT, HEAD_BIAS]
        names = [name for name in names if component.weights[name].numel()]
        pruned = {name: ~keep[at] for name, keep in found.weight_masks.items() if name in names}
        how = (names, self.lesson, self.before.scores, slice(at, at + 1), self.progress, pruned)
        tensors = fine_tune(replace(model, network=component), *how).tensors
        tuned = found.tuned | {at: {name: tensors[name].cpu().numpy() for name in names}}
        run = self.live.run
        return Outcome(
            replace(found, tuned=tuned), start_of(run.store, plan), run.manifest["curve"]
        )

    def record(self, repaired: Run) -> dict[str, Any]:
        """The digests are of components rebuilt from the two stored runs."""
        old, new, at = self.live, Live(repaired, self.live.model), self.taught.index
        was, now = (_in_row_order(one.run.evidence) for one in (old, new))
        examples = (self.before.decomposed[self.lesson.anchors :], new.score(self.taught.data))
        moved = (was.decomposed == was.labels) != (now.decomposed == was.labels)
        columns = {"rows": was.rows, "labels": was.labels, "before": was.decomposed}
        return {
            "component": {
                "examples": self._change(self.taught.labels, examples[0], examples[1].decomposed),
                "held_out": self._change(was.labels, was.decomposed, now.decomposed),
                "parameters_changed": _changed(old.components[at], new.components[at]),
                "seconds": repaired.manifest["seconds"]["masks"],
            },
            "whole": self._whole(was),
            "digests": {
                name: {"before": weights_digest(first), "after": weights_digest(second)}
                for name, first, second in zip(
                    repaired.classes, old.components, new.components, strict=True
                )
            },
            "moved": {
                name: values[moved].tolist()
                for name, values in (columns | {"after": now.decomposed}).items()
            },
        }

    def _whole(self, held_out: Evidence) -> dict[str, Any]:
        """The reference under the same lesson, with every tensor free. It is not kept."""
        model, progress = self.live.model, prefixed(self.progress, "The whole model")
        names, logits = list(model.network.tensors), self.before.logits
        start = time.perf_counter()
        tuned = fine_tune(model, names, self.lesson, logits, slice(None), progress)
        seconds = time.perf_counter() - start

        def answers(data: Dataset) -> np.ndarray:
            inputs = Inputs(replace(model, network=tuned), data)
            with exact_float32():
                return inputs.logits(np.arange(len(data)), progress, "Scoring").argmax(1)

        before = self.before.reference[self.lesson.anchors :]
        after = answers(self.study.data.subset(held_out.rows))
        return {
            "examples": self._change(self.taught.labels, before, answers(self.taught.data)),
            "held_out": self._change(held_out.labels, held_out.reference, after),
            "parameters_changed": _changed(model.network, tuned),
            "seconds": seconds,
        }

    def _change(self, labels: np.ndarray, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
        return asdict(Change.of(labels, before, after, self.taught.index))


def _in_row_order(evidence: Evidence) -> Evidence:
    """Stored evidence is in order of margin, which rounding may change from device to device."""
    return evidence[np.argsort(evidence.rows)]


def _changed(before: Network, after: Network) -> int:
    tensors = after.tensors
    return sum(int((tensor != tensors[name]).sum()) for name, tensor in before.tensors.items())
