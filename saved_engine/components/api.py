"""The library's `export`, `compact`, `repair` and `verify`. They import torch only if need be."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saved_engine.api import read_rows, reading_options
from saved_engine.components import proofs
from saved_engine.components.bundles import EXPORT, ExportRequest
from saved_engine.components.compact.request import COMPACT, CompactOptions, CompactRequest
from saved_engine.components.proofs import ProofsRecord, VerifyOptions
from saved_engine.components.repairs import STEPS, Repair
from saved_engine.contract import Contract
from saved_engine.errors import InputError
from saved_engine.options import given_options, sort_options, take_options
from saved_engine.progress import Progress, silent
from saved_engine.run import RunSource, delivered, opened
from saved_engine.runs.exchange import require_free, write_folder
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import to_json


def export(
    run: RunSource,
    out: str | Path | None = None,
    *,
    classes: Sequence[str] | None = None,
    format: str = "pt2",
    combined: bool = False,
    scores: bool = False,
    progress: Progress = silent,
    **thresholds: Any,
) -> Entry:
    """Write components as files that run without SAVED, to the folder `out` or to the store.

    With `combined` there is one file, a classifier over `classes` and "none of these", which gives
    its answer or, with `scores`, each component's score. The folder appears whole or not at all,
    and its manifest holds the measurements.
    """
    stored = opened(run, None, thresholds).complete(progress=progress)
    request = ExportRequest.of(stored, classes, format, combined, scores)
    return _written(stored, EXPORT, request.key, out, device="cpu", progress=progress)


def compact(
    run: RunSource,
    out: str | Path | None = None,
    *,
    classes: Sequence[str],
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Entry:
    """Make one small network for `classes` and "none of these", as a file like those of `export`.

    `options` are the fields of `CompactOptions`: `flops`, `format`, `distil`, `steps` and `seed`.
    """
    stored = opened(run, None, take_options(options, Contract))
    request = CompactRequest.of(stored, classes, *sort_options(options, CompactOptions))
    stored.complete(device=device, progress=progress)
    return _written(stored, COMPACT, request.key, out, device=device, progress=progress)


def _written(
    run: StoredRun, part: Part, key: tuple[Any, ...], out: str | Path | None, **how: Any
) -> Entry:
    if not out:
        return run.ensure(part, *key, **how)
    name = run.part_id(part, *key)
    with run.store.checkpoint(run.parts_kind, name) as checkpoint:
        return write_folder(
            Path(out),
            name,
            lambda folder: part.builder(Workspace(run, folder, checkpoint=checkpoint, **how), *key),
        )


def repair(
    run: RunSource,
    name: str | None = None,
    data: Any = None,
    *,
    steps: int = STEPS,
    seed: int = 0,
    out: str | Path | None = None,
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Repair:
    """Fine-tune the component of class `name` on the corrected examples in `data`.

    Without `data`, it learns from the class's fit rows that the components get wrong.
    """
    run = opened(run, None, take_options(options, Contract))
    of_data = reading_options(run, data, options)
    if out:
        require_free(Path(out))
    run.complete(device=device, progress=progress)
    examples = None if data is None else read_rows(run, data, of_data, progress)
    from saved_engine.components.repairing import repair_component

    done = repair_component(
        run, name, examples, steps=steps, seed=seed, device=device, progress=progress
    )
    delivered(done.run.stored, out)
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
