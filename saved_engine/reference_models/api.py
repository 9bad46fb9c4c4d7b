"""The library's `train`. torch is imported when it is called."""

import hashlib
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saved_engine.api import contract_in
from saved_engine.aware.options import AwareOptions
from saved_engine.contract import Contract
from saved_engine.data.copies import known_keys
from saved_engine.data.kinds import IMAGES, SIGNALS, TEXT, VECTORS, Kind
from saved_engine.data.options import DataOptions
from saved_engine.data.skipping import gaps, skipped_in_words
from saved_engine.errors import InputError, InputWarning
from saved_engine.models.options import ModelOptions
from saved_engine.options import refuse_unused, sort_options, take_options
from saved_engine.progress import Progress, silent
from saved_engine.storage.outputs import Output
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from saved_engine.models.model import Model


FROM_SCRATCH = ("resnet", "deit", "cnn1d", "mlp", "bert-scratch")
MAX_WIDTH = 16
MOST_WATCHED = 5_000  # rows of the validation slice
READS: dict[str, tuple[Kind, ...]] = {
    "bert-tiny": (TEXT,),
    "bert-scratch": (TEXT,),
    "resnet": (IMAGES,),
    "deit": (IMAGES,),
    "cnn1d": (SIGNALS,),
    "mlp": (VECTORS, IMAGES, SIGNALS),
}


def require_suited(arch: str, kind: str) -> None:
    """Of SAVED's own architectures. Any other says what it reads when it is loaded."""
    if kind not in READS.get(arch, (kind,)):
        suited = ", ".join(name for name, kinds in READS.items() if kind in kinds)
        raise InputError(
            f"{arch} does not read {kind} data. Use {suited}, or a hub name that does."
        )


def train(
    arch: str | None,
    data: Any,
    *,
    model: Any = None,
    aware: bool | AwareOptions = False,
    contract: Contract | None = None,
    out: str | Path | None = None,
    force: bool = False,
    epochs: int | None = None,
    width: float = 1.0,
    seed: int = 0,
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **options: Any,
) -> "Model":
    """Train a reference on the fit split less its validation slice, and record those rows.

    Without `epochs`, it goes on until that slice stops improving. With `aware`, go on to train it,
    or a copy of `model`, to decompose under `contract`.
    """
    from saved_engine.aware.training import train_aware
    from saved_engine.devices import pick_device
    from saved_engine.estimates.class_order import require_class_order
    from saved_engine.pipeline import sources
    from saved_engine.training import loop, references

    if not aware:
        refuse_unused("without --aware", contract=contract, **take_options(options, Contract))
    store, contract = store or Store(), contract_in(options, contract)
    of_data, of_model = sort_options(options, DataOptions, ModelOptions)
    if (arch is None) == (model is None) or (arch is None and (not aware or epochs)):
        raise InputError(
            "Give --arch to train a new model, or --model with --aware (and no --epochs) to "
            "start from one that you have."
        )
    if not 0 < width <= MAX_WIDTH:
        raise InputError(f"--width is {width:g}, and must be above 0 and at most {MAX_WIDTH}.")
    if width != 1 and arch not in FROM_SCRATCH:
        raise InputError(f"--width scales only these architectures: {', '.join(FROM_SCRATCH)}.")
    inputs = (arch, model, data, of_data.held_out, of_data.exclude, of_model.weights)
    output = Output.at(out, "model", force, *inputs) if out else None
    read = sources.prepare_data(data, of_data, store, progress, model)
    if arch is None:
        prepared = sources.with_model(read, model, of_model)
    else:
        refuse_unused("with --arch", weights=of_model.weights, tokenizer=of_model.tokenizer)
        require_suited(arch, read.data.kind)
        of_model.require_suited_to(read.data.kind)
        prepared = sources.without_model(read)
    if gaps(prepared.data.skipped):
        warnings.warn(" ".join(skipped_in_words(prepared.data.skipped)), InputWarning, stacklevel=2)
    require_class_order(prepared, device)
    split, chosen = prepared.split.checked(), pick_device(device)
    watched = split.validation[: 0 if epochs else MOST_WATCHED]
    rows, both = (prepared.data.subset(own) for own in (split.train, [*split.train, *watched]))
    content = hashlib.sha256(both.rows[["key", "label"]].to_csv().encode()).hexdigest()
    start, notes = prepared.model.id if prepared.model else arch, list[str]()
    request = repr((start, epochs, width, of_model, aware, contract, seed, chosen))

    def fit(module: Any, logits_of: Any, lengths: Any, usual: loop.Schedule) -> None:
        # The pretrained weights behind a name may have changed since the checkpoint.
        own = checkpoint.part([float(weight.detach().sum()) for weight in module.parameters()])
        labels = both.label_indices(both.classes)
        plan = replace(usual, epochs=epochs or usual.epochs)
        took = loop.fit(
            module.to(chosen), logits_of, labels, lengths, plan, progress, seed, own, len(watched)
        )
        module.cpu()
        if len(watched) and took < loop.LONGEST * usual.epochs:
            notes.append(f"It was trained for {took} epochs, until validation stopped improving.")
        elif len(watched):
            limit = f"Training reached its limit of {took} epochs. Give --epochs for more."
            warnings.warn(limit, InputWarning, stacklevel=4)

    with store.checkpoint("train", content, request) as checkpoint:
        if prepared.model:
            trained = references.Trained(prepared.model)
        else:
            with loop.seeded(seed, chosen):
                build = references.on_text if rows.kind.has_tokens else references.on_numbers
                trained = build(str(arch), both, width, of_model, fit)
            name = str(arch) if width == 1 else f"{arch} ×{width:g}"
            made = replace(trained.model, name=name, classes=rows.classes, notes=tuple(notes))
            trained = replace(trained, model=replace(made, trained_on=known_keys(rows)))
        if aware:
            wanted = AwareOptions() if aware is True else aware
            moved, own = trained.model.to(chosen), checkpoint.part("aware")
            tuned = train_aware(moved, rows, wanted, contract, seed, progress, own)
            trained = references.Trained(tuned.to(pick_device("cpu")))
    if output:
        output.publish(trained.model.id, trained.write)
    return trained.model
