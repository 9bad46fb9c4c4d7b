"""The library's `train`. torch is imported when it is called."""

import hashlib
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saved_engine.api import contract_in
from saved_engine.aware.options import AwareOptions
from saved_engine.contract import Contract
from saved_engine.data.kinds import IMAGES, TEXT, VECTORS, Kind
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


FROM_SCRATCH = ("resnet", "deit", "mlp", "bert-scratch")
MAX_WIDTH = 16
READS: dict[str, tuple[Kind, ...]] = {
    "bert-tiny": (TEXT,),
    "bert-scratch": (TEXT,),
    "resnet": (IMAGES,),
    "deit": (IMAGES,),
    "mlp": (VECTORS, IMAGES),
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

    With `aware`, go on to train it, or a copy of `model`, to decompose under `contract`.
    """
    from saved_engine.pipeline import sources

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
    read = sources.prepare_data(data, of_data, store, progress)
    if arch is None:
        prepared = sources.with_model(read, model, of_data, of_model, store)
    else:
        refuse_unused("with --arch", weights=of_model.weights, tokenizer=of_model.tokenizer)
        require_suited(arch, read.data.kind)
        of_model.require_suited_to(read.data.kind)
        prepared, _ = sources.narrowed(read, read.data.classes, of_data, {})
    if gaps(prepared.data.skipped):
        warnings.warn(" ".join(skipped_in_words(prepared.data.skipped)), InputWarning, stacklevel=2)
    rows = prepared.data.subset(prepared.split.checked().train)

    from saved_engine.aware.training import train_aware
    from saved_engine.devices import pick_device
    from saved_engine.training.references import Trained, train_reference

    chosen = pick_device(device)

    content = hashlib.sha256(rows.rows[["key", "label"]].to_csv().encode()).hexdigest()
    start = prepared.model.id if prepared.model else arch
    request = (
        content,
        start,
        epochs,
        width,
        repr(of_model),
        repr(aware),
        repr(contract),
        seed,
        str(chosen),
    )
    with store.checkpoint("train", *request) as checkpoint:
        if prepared.model:
            trained = Trained(prepared.model)
        else:
            trained = train_reference(
                str(arch),
                rows,
                epochs=epochs,
                width=width,
                options=of_model,
                device=chosen,
                seed=seed,
                progress=progress,
                checkpoint=checkpoint,
            )
        if aware:
            wanted = AwareOptions() if aware is True else aware
            tuned = train_aware(
                trained.model.to(chosen),
                rows,
                wanted,
                contract,
                seed=seed,
                progress=progress,
                checkpoint=checkpoint.part("aware"),
            )
            trained = Trained(tuned.to(pick_device("cpu")))
    if output:
        output.publish(trained.model.id, trained.write)
    return trained.model
