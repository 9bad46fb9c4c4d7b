"""A learning step in the general and the quick family: `python -m benchmarks.general_step`."""

from dataclasses import replace

import torch
from torch import Tensor, nn

import saved_engine
from benchmarks.compact import EXAMPLES
from benchmarks.measures import step_rate
from benchmarks.rivals import library_transformer
from saved_engine.estimates.costs import trial_pool
from saved_engine.models.convert import with_residual_channels
from saved_engine.models.general import building
from saved_engine.models.model import Model
from saved_engine.models.original import Logits, TextLogits
from saved_engine.pipeline.loaded_subject import LoadedSubject


def in_general_family(model: Model, ids: Tensor) -> Model:
    """The transformers are traced from the library's own modules."""
    network = model.network
    if not network.has_attention:
        return with_residual_channels(model)
    module: nn.Module = library_transformer(model).eval().requires_grad_(False)
    if model.image:
        config = {part: network.config[part] for part in ("mean", "std")}
        return replace(
            model, network=building.of_numbers(Logits(module), model.image.shape, config, False)
        )
    words, config = (
        module.get_parameter("bert.embeddings.word_embeddings.weight"),
        {"most_tokens": 64},
    )
    return replace(
        model, network=building.of_text(TextLogits(module, 0), words, ids, config, False)
    )


def main() -> None:
    torch.set_num_threads(1)
    for name in EXAMPLES:
        run = saved_engine.open_run(name)
        loaded = LoadedSubject.open(run.store, run.plan.subject, "cpu")
        first = loaded.inputs.raw[0].long()
        models = (loaded.model, in_general_family(loaded.model, first[first >= 0]))
        quick, general = (
            step_rate(trial_pool(one, run.data, loaded.split.train))["step_ms"] for one in models
        )
        print(
            f"{name}: {general:.0f} ms against {quick:.0f} ms, {general / quick:.2f} times",
            flush=True,
        )


if __name__ == "__main__":
    main()
