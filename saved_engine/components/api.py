"""The library's `export`, `compact`, `repair` and `verify`. They import torch only if need be."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saved_engine.api import read_rows, reading_options
from saved_engine.components import proofs
from saved_engine.components.bundles import EXPORT, export_key, require_format
from saved_engine.components.compact.request import COMPACT, CompactOptions
from saved_engine.components.proofs import ProofsRecord, VerifyOptions
from saved_engine.components.repairs import STEPS, Repair
from saved_engine.contract import Contract
from saved_engine.data.class_names import class_indices
from saved_engine.errors import InputError
from saved_engine.options import given_options, refuse_unused, sort_options, take_options
from saved_engine.progress import Progress, silent
from saved_engine.run import RunOutput, RunSource, opened
from saved_engine.storage.folders import Entry
from saved_engine.storage.outputs import Output
from saved_engine.storage.records import to_json


def export(
    run: RunSource,
    out: str | Path | None = None,
    *,
    classes: Sequence[str] | None = None,
    format: str = "pt2",
    combined: bool = False,
    scores: bool = False,
    force: bool = False,
    progress: Progress = silent,
    **thresholds: Any,
) -> Entry:
    """Write components as files that run without SAVED, to the folder `out` or to the store.

    With `combined` there is one file, a classifier over `classes` and "none of these", which gives
    its answer or, with `scores`, each component's score. The folder appears whole or not at all,
    and its manifest holds the measurements.
    """
    output = Output.at(out, "export", force, run) if out else None
    require_format(format)
    if not combined:
        refuse_unused("unless the components are combined", scores=scores)
    stored = opened(run, None, thresholds).complete(progress=progress)
    key = export_key(stored, classes, format, combined, scores)
    return _written(output, stored.ensure(EXPORT, *key, progress=progress))


def compact(
    run: RunSource,
    out: str | Path | None = None,
    *,
    classes: Sequence[str],
    force: bool = False,
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Entry:
    """Make one small network for `classes` and "none of these", as a file like those of `export`.

    `options` are the fields of `CompactOptions`: `flops`, `format`, `distil`, `steps` and `seed`.
    """
    output = Output.at(out, "export", force, run) if out else None
    stored = opened(run, None, take_options(options, Contract))
    (asked,) = sort_options(options, CompactOptions)
    require_format(asked.format)
    key = stored.contract, class_indices(stored.classes, classes), asked
    stored.complete(device=device, progress=progress)
    return _written(output, stored.ensure(COMPACT, *key, device=device, progress=progress))


def _written(out: Output | None, made: Entry) -> Entry:
    """It is made in the store, so that a killed command leaves nothing beside `out`."""
    return out.publish(made.id, made.copier()) if out else made


def repair(
    run: RunSource,
    name: str | None = None,
    data: Any = None,
    *,
    steps: int = STEPS,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Repair:
    """Fine-tune the component of class `name` on the corrected examples in `data`.

    Without `data`, it learns from the class's fit rows that the components get wrong.
    """
    run = opened(run, None, take_options(options, Contract))
    output = RunOutput(**take_options(options, RunOutput)).checked(data)
    of_data = reading_options(run, data, options)
    run.complete(device=device, progress=progress)
    examples = None if data is None else read_rows(run, data, of_data, progress)
    from saved_engine.components.repairing import repair_component

    done = repair_component(run, name, examples, steps, seed, device, progress)
    output.deliver(done.run.stored)
    return done


def verify(
    run: RunSource, radius: float | None = None, *, progress: Progress = silent, **options: Any
) -> dict[str, Any]:
    """Prove or refute that a ReLU MLP's predictions, and its components', hold within `radius`.

    `options` are the other fields of `VerifyOptions`.
    """
    run = opened(run)
    (given,) = given_options(options, VerifyOptions)
    if reason := proofs.unsupported(run):
        raise InputError(reason)
    asked = VerifyOptions(proofs.default_radius(run) if radius is None else radius, **given)
    entry = run.complete(progress=progress).ensure(proofs.PROOFS, asked, progress=progress)
    return to_json(entry.record(ProofsRecord))
