"""The library's `export`, `compact`, `repair` and `verify`. They import torch only if need be."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saved_engine.api import read_rows
from saved_engine.components import bundles, proofs
from saved_engine.components.bundles import ExportRecord, ExportRequest
from saved_engine.components.compact.request import CompactOptions, CompactRequest
from saved_engine.components.proofs import ProofsRecord, VerifyOptions
from saved_engine.components.repairs import STEPS, Repair
from saved_engine.errors import InputError
from saved_engine.options import sort_options
from saved_engine.progress import Progress, silent
from saved_engine.run import RunSource, delivered, open_run
from saved_engine.runs.derived import Derived
from saved_engine.runs.exchange import require_free, write_folder
from saved_engine.storage.folders import MANIFEST, Builder, Entry
from saved_engine.storage.records import to_json

EXPORTS_KEPT = 8  # in the store: they are large, and can be made again


def export(
    run: RunSource,
    out: str | Path | None = None,
    *,
    classes: Sequence[str] | None = None,
    format: str = "pt2",
    combined: bool = False,
    scores: bool = False,
    progress: Progress = silent,
) -> Entry:
    """Write components as files that run without SAVED, to the folder `out` or to the store.

    With `combined` there is one file, a classifier over `classes` and "none of these", which gives
    its answer or, with `scores`, each component's score. The folder appears whole or not at all,
    and its manifest holds the measurements.
    """
    request = ExportRequest.of(
        open_run(run).complete(progress=progress), classes, format, combined, scores
    )

    def build(folder: Path) -> ExportRecord:
        from saved_engine.components.exporting import write

        return write(request, folder, progress)

    return _written(request.stored, out, build)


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
    (asked,) = sort_options(options, CompactOptions)
    whole = open_run(run).complete(device=device, progress=progress)
    request = CompactRequest.of(whole, classes, asked)
    with whole.store.checkpoint(bundles.KIND, request.stored.id) as checkpoint:

        def build(folder: Path) -> ExportRecord:
            from saved_engine.components.compact.making import write

            return write(request, folder, device, progress, checkpoint)

        return _written(request.stored, out, build)


def _written(stored: Derived, out: str | Path | None, build: Builder) -> Entry:
    store = stored.run.store
    if out:
        there = Entry.open(Path(out)).id if Path(out, MANIFEST).exists() else None
        return write_folder(Path(out), there if there in stored.known_ids else stored.id, build)
    oldest_first = sorted(store.entries(bundles.KIND), key=lambda entry: entry.path.stat().st_mtime)
    for entry in oldest_first[: 1 - EXPORTS_KEPT]:
        store.delete(bundles.KIND, entry.id)
    return stored.ensure(build)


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
    run = open_run(run)
    if out:
        require_free(Path(out))
    run.complete(device=device, progress=progress)
    examples = None if data is None else read_rows(run, data, options, progress)
    from saved_engine.components.repairing import repair_component

    done = repair_component(
        run, name, examples, steps=steps, seed=seed, device=device, progress=progress
    )
    delivered(done.run, out)
    return done


def verify(
    run: RunSource, radius: float | None = None, *, progress: Progress = silent, **options: Any
) -> dict[str, Any]:
    """Prove or refute that a ReLU MLP's predictions, and its components', hold within `radius`.

    `options` are the other fields of `VerifyOptions`.
    """
    run = open_run(run)
    if reason := proofs.unsupported(run):
        raise InputError(reason)
    options["radius"] = proofs.default_radius(run) if radius is None else radius
    (asked,) = sort_options(options, VerifyOptions)
    from saved_engine.components.proving import prove_all

    entry = asked.stored(run).ensure(lambda _: prove_all(run, asked, progress))
    return to_json(entry.record(ProofsRecord))
