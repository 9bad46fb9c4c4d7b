"""From a request to a compact network, and from that to a checked and timed file."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saved_engine.components import cards
from saved_engine.components.bundles import ExportRecord
from saved_engine.components.compact.flops import FlopCosts
from saved_engine.components.compact.learning import learn_compact
from saved_engine.components.compact.request import CompactOptions, CompactRequest
from saved_engine.components.compact.shrinking import Shrinker
from saved_engine.components.compact.teaching import Teacher, answer_scores
from saved_engine.components.exporting import CHECKED_INPUTS, checked, timed
from saved_engine.components.reuse import on_chosen_classes
from saved_engine.components.standalone import Packed, require_format
from saved_engine.contract import Contract, boundary_set
from saved_engine.devices import exact_float32
from saved_engine.errors import InputError
from saved_engine.models.convert import with_residual_channels
from saved_engine.models.network import Batch, Network
from saved_engine.models.scorer import Scorer
from saved_engine.models.units import Layout
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.scoring import flops_of
from saved_engine.progress import Progress
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.storage.records import to_json

STEM, OUTPUT = "classifier", "scores"


class Answering(Scorer):
    """Inputs → [input, answer] scores."""

    def __init__(self, network: Network, chosen: list[int]) -> None:
        super().__init__([network])
        self.chosen = chosen
        self.requires_grad_()  # so that the file can be trained further

    def forward(self, *given: Tensor) -> Tensor:
        return answer_scores(self.scores(*given), self.chosen)


def compact_network(
    request: CompactRequest, loaded: LoadedSubject, progress: Progress, checkpoint: Checkpoint
) -> Network:
    progress("Pricing the units", 0, 1)
    model, options = loaded.model, request.options
    network = with_residual_channels(model.to(torch.device("cpu"))).to(model.network.device).network
    shrinker = Shrinker(network.layout, FlopCosts.measured(network, typical_input(loaded)))
    least = shrinker.least_flops / shrinker.flops(np.ones(network.layout.units, bool))
    if least > options.flops:
        raise InputError(
            f"This model cannot go below {np.ceil(100 * least):.0f}% of its FLOPs: the rest is in "
            "parts that cannot be cut. Give a larger --flops."
        )
    teacher = Teacher.of(loaded, request.run.root.plan, request.chosen, progress)
    kept_by = _kept_by_components(request, network.layout)
    return learn_compact(network, teacher, shrinker, kept_by, options, progress, checkpoint)


def typical_input(loaded: LoadedSubject) -> Batch:
    return loaded.inputs.typical(loaded.split.train)


def _kept_by_components(request: CompactRequest, layout: Layout) -> np.ndarray:
    """[unit of `layout`] Every component keeps the residual channels, which were no units then."""
    own, shares = request.run.layout, request.run.masks[request.chosen].mean(0)
    known = {(g.name, g.count): shares[span] for g, span in zip(own.groups, own.spans, strict=True)}
    return np.concatenate([known.get((g.name, g.count), np.ones(g.count)) for g in layout.groups])


def on_held_out(run: StoredRun, chosen: list[int], logits: np.ndarray) -> Evidence:
    """A network's `logits` for the rows of `run.evidence`, and the reference's, as answers."""
    of_reference, answer_of = run.evidence, np.full(len(run.classes), len(chosen))
    answer_of[chosen] = np.arange(len(chosen))
    theirs, ours = (
        answer_scores(torch.tensor(one), chosen).numpy() for one in (of_reference.logits, logits)
    )
    return Evidence(
        of_reference.rows, answer_of[of_reference.labels], theirs, ours, of_reference.groups
    )


def judged(run: StoredRun, chosen: list[int], evidence: Evidence) -> dict[str, Any]:
    """Its boundary set is its own: the inputs on which two of its answers are closest."""
    contract, accuracies = run.contract, evidence.accuracies()
    near = evidence[boundary_set(evidence.margins, contract.kappa)[0]].rate
    return {
        **on_chosen_classes(run, chosen, evidence.decomposed),
        "agreement": 1 - evidence.rate.value,
        "accuracy": accuracies["decomposed_accuracy"],
        "reference_accuracy": accuracies["reference_accuracy"],
        "boundary_samples": near.samples,
        "boundary_disagreement": near.value,
        "boundary_bound": near.bounds(contract.delta, contract.bound)[1],
    }


def write(
    space: Workspace, contract: Contract, chosen: list[int], options: CompactOptions
) -> ExportRecord:
    run = space.run.under(contract)
    folder = space.folder
    progress = space.progress
    format = options.format
    request = CompactRequest(run, chosen, options)
    require_format(format)
    loaded = LoadedSubject.open(run.store, run.plan.subject, space.device)
    model, network = loaded.model, compact_network(request, loaded, progress, space.checkpoint)
    with exact_float32():
        logits = loaded.inputs.map(
            lambda batch, _: network(batch), run.evidence.rows, progress, "Scoring"
        )
    evidence = on_held_out(run, request.chosen, logits)

    progress("Exporting", 0, 1)
    some = evidence[:: max(1, len(evidence) // CHECKED_INPUTS)]
    given, file = model.feed(run.data.subset(some.rows)), f"{STEM}.{format}"
    reference, packed = (
        Packed.of(Answering(one, request.chosen), model, given, format, OUTPUT, STEM)
        for one in (model.network, network)
    )
    runner = packed.load()
    error = checked(file, runner(given)[:, :-1], some.scores[:, :-1])
    own, of_reference = timed([runner, reference.load()], given)
    flops, all_flops = (flops_of(one, typical_input(loaded)) for one in (network, model.network))
    made = {
        "file": file,
        "output": "float32 [batch, answer]; the highest score gives the answer",
        "answers": request.answers,
        "options": asdict(request.options),
        "parameters": network.parameter_count(),
        "flops": flops,
        "flops_share": flops / all_flops,
        **judged(run, chosen, evidence),
        **own,
        "speed_up": of_reference["batch_latency_ms"] / own["batch_latency_ms"],
        "bytes": len(packed),
        "export_error": error,
    }
    packed.write(folder / file)
    cards.write_card(folder, file, OUTPUT, run, model, made, of_components=False)
    cards.write_tokenizer(folder, model)
    return ExportRecord(
        run=run.id,
        exported=[made],
        reference=to_json(run.record.counts.reference) | of_reference | {"bytes": len(reference)},
        example=cards.example(model, file, OUTPUT),
        checked_inputs=len(some),
        threads=torch.get_num_threads(),
        torch=str(torch.__version__),
        notes=[],
    )
