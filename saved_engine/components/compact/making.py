"""From a request to a compact network, and from that to a checked and timed file."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saved_engine.components.bundles import ExportRecord
from saved_engine.components.compact.flops import FlopCosts
from saved_engine.components.compact.learning import learn_compact
from saved_engine.components.compact.request import CompactOptions
from saved_engine.components.compact.shrinking import Shrinker
from saved_engine.components.compact.teaching import Teacher, answer_scores, as_answer_scores
from saved_engine.components.exporting import CLASSIFIER, Exporter
from saved_engine.components.reuse import Combination, answer_names, on_chosen_classes
from saved_engine.contract import Contract, boundary_set
from saved_engine.errors import InputError
from saved_engine.models.convert import with_residual_channels
from saved_engine.models.network import Network
from saved_engine.models.scorer import Scorer
from saved_engine.models.units import Layout
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.scoring import flops_of
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun, Workspace


class Answering(Scorer):
    """Inputs → [input, answer] scores."""

    def __init__(self, network: Network, chosen: list[int]) -> None:
        super().__init__([network])
        self.chosen = chosen
        self.requires_grad_()  # so that the file can be trained further

    def forward(self, *given: Tensor) -> Tensor:
        return answer_scores(self.scores(*given), self.chosen)


def write(
    space: Workspace, contract: Contract, chosen: list[int], options: CompactOptions
) -> ExportRecord:
    run, progress = space.run.under(contract), space.progress
    progress("Pricing the units", 0, 1)
    loaded = LoadedSubject.open(run.store, run.plan.subject, space.device)
    model, example = loaded.model, loaded.inputs.typical(loaded.split.train)
    whole = with_residual_channels(model.to(torch.device("cpu"))).to(model.network.device).network
    shrinker = Shrinker(whole.layout, FlopCosts.measured(whole, example))
    if (least := shrinker.least_share) > options.flops:
        raise InputError(
            f"This model cannot go below {np.ceil(100 * least):.0f}% of its FLOPs: the rest is in "
            "parts that cannot be cut. Give a larger --flops."
        )
    teacher = Teacher.of(loaded, run.root.plan, chosen, progress)
    kept_by = _kept_by_components(run, chosen, whole.layout)
    network = learn_compact(whole, teacher, shrinker, kept_by, options, progress, space.checkpoint)
    scores = as_answer_scores(loaded.scored([network], run.evidence.rows, progress).scores, chosen)

    progress("Exporting", 0, 1)
    flops, all_flops = (flops_of(one, example) for one in (network, model.network))
    about = {
        "output": "float32 [batch, answer]; the highest score gives the answer",
        "answers": answer_names([run.classes[at] for at in chosen]),
        "options": asdict(options),
        "parameters": network.parameter_count(),
        "flops": flops,
        "flops_share": flops / all_flops,
        **judged(run, chosen, scores),
    }
    exporter = Exporter(space.folder, run, model, Answering(model.network, chosen), options.format)
    exporter.add(CLASSIFIER, Answering(network, chosen), scores, about, of_components=False)
    return exporter.record(notes=[])


def judged(run: StoredRun, chosen: list[int], scores: np.ndarray) -> dict[str, Any]:
    """`scores` is [held-out input, answer].

    Its boundary set is its own: the inputs on which two of the reference's answers are closest.
    """
    contract, held_out, truth = run.contract, run.evidence, Combination(run, chosen).truth
    wanted = as_answer_scores(held_out.logits, chosen)
    evidence = Evidence(held_out.rows, truth, wanted, scores, held_out.groups)
    near = evidence[boundary_set(evidence.margins, contract.kappa)[0]].rate
    return on_chosen_classes(run, chosen, evidence.decomposed) | {
        "agreement": 1 - evidence.rate.value,
        "boundary_samples": near.samples,
        "boundary_disagreement": near.value,
        "boundary_bound": near.bounds(contract.delta, contract.bound)[1],
    }


def _kept_by_components(run: StoredRun, chosen: list[int], layout: Layout) -> np.ndarray:
    """[unit of `layout`] Every component keeps the residual channels, which were no units then."""
    own, shares = run.layout, run.masks[chosen].mean(0)
    known = {(g.name, g.count): shares[span] for g, span in zip(own.groups, own.spans, strict=True)}
    return np.concatenate([known.get((g.name, g.count), np.ones(g.count)) for g in layout.groups])
