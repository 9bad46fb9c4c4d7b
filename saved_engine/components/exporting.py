"""Writing components as files. Each is loaded back, checked and timed before it is kept."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch

from saved_engine.components import cards
from saved_engine.components.bundles import TIMED_BATCH, ExportRecord, ExportRequest
from saved_engine.components.detectors import cost_notes, detectors
from saved_engine.components.names import file_stems
from saved_engine.components.reuse import Combination
from saved_engine.components.standalone import (
    Chooser,
    Columns,
    Packed,
    Runner,
    latencies,
    require_format,
)
from saved_engine.contract import Contract
from saved_engine.data.kinds.kind import Feed
from saved_engine.errors import InputError
from saved_engine.models.scorer import Scorer
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.runs.run import Workspace
from saved_engine.storage.records import to_json

CHECKED_INPUTS = 64
TOLERANCE = 1e-3  # for scores up to 10, and in proportion beyond
TIMING_SECONDS = 0.25  # a file and batch size


@dataclass(frozen=True, eq=False)
class _Piece:
    """One file to be."""

    stem: str
    module: Scorer
    output: str
    expected: np.ndarray  # [held-out input] from the stored evidence
    about: dict[str, Any]


def write(space: Workspace, contract: Contract, *asked: Any) -> ExportRecord:
    request = ExportRequest(space.run.under(contract), *asked)
    folder = space.folder
    progress = space.progress
    require_format(request.format)
    run, loaded_run = request.run, LoadedRun.of(request.run)
    model, total = loaded_run.model, 2 if request.combined else len(request.chosen) + 1
    some = np.unique(np.linspace(0, len(run.evidence) - 1, CHECKED_INPUTS).astype(int))
    given = model.feed(run.data.subset(run.evidence.rows[some]))

    progress("Exporting", 0, total)
    reference = Packed.of(Scorer([model.network]), model, given, request.format, "logits")
    baseline, baselines = reference.load(), []
    exported: list[dict[str, Any]] = []
    for piece in _pieces(request, loaded_run):
        progress("Exporting", len(exported) + 1, total)
        file = f"{piece.stem}.{request.format}"
        packed = Packed.of(piece.module, model, given, request.format, piece.output, piece.stem)
        runner = packed.load()
        error = checked(file, runner(given), piece.expected[some])
        own, of_reference = timed([runner, baseline], given)
        baselines.append(of_reference)
        gain = of_reference["batch_latency_ms"] / own["batch_latency_ms"]
        measured = own | {"speed_up": gain, "bytes": len(packed), "export_error": error}
        exported.append(piece.about | {"file": file} | measured)
        packed.write(folder / file)
        cards.write_card(folder, file, piece.output, run, model, exported[-1])
    cards.write_tokenizer(folder, model)
    progress("Exporting", total, total)

    times = {key: float(np.median([one[key] for one in baselines])) for key in baselines[0]}
    return ExportRecord(
        run=run.id,
        exported=exported,
        reference=to_json(run.record.counts.reference) | times | {"bytes": len(reference)},
        example=cards.example(model, file, piece.output),
        checked_inputs=len(some),
        threads=torch.get_num_threads(),
        torch=str(torch.__version__),
        notes=cost_notes(run),
    )


def _pieces(request: ExportRequest, loaded_run: LoadedRun) -> Iterator[_Piece]:
    run = request.run
    networks = (
        loaded_run.decomposition.component(loaded_run.model.network, at) for at in request.chosen
    )
    if request.combined:
        combination = Combination(run, request.chosen)
        chosen = list(networks)
        module = Chooser(chosen, combination.thresholds)
        tensors = {tensor.data_ptr(): tensor.numel() for tensor in module.parameters()}
        about = {
            "output": "int64 [batch], a position in `answers`",
            "answers": combination.answers,
            "thresholds": None if combination.complete else combination.thresholds.tolist(),
            "parameters": sum(tensors.values()),
            "flops": sum(run.record.counts.components[at].flops for at in request.chosen),
            "held_out": combination.to_json(),
        }
        if request.scores:
            about["output"] = (
                "float32 [batch, class]; the highest above its threshold is the answer"
            )
            scores = run.evidence.scores[:, request.chosen]
            yield _Piece("classifier", Columns(chosen), "scores", scores, about)
        else:
            yield _Piece("classifier", module, "answers", combination.given, about)
        return
    stems, found = file_stems(run.classes), detectors(run)
    for at, network in zip(request.chosen, networks, strict=True):
        about = {
            "class": found[at].name,
            "output": "float32 [batch]; a score above `threshold` means this class",
            **{key: getattr(found[at], key) for key in ("threshold", "parameters", "flops")},
            **asdict(found[at].own),
        }
        yield _Piece(stems[at], Scorer([network]), "scores", run.evidence.scores[:, at], about)


def checked(file: str, actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference in score, or the share of answers that differ."""
    if expected.dtype.kind == "f":
        error = float(np.abs(actual - expected).max())
        allowed = TOLERANCE * max(1.0, float(np.abs(expected).max()) / 10)
    else:  # rounding may tip one input that lies on a threshold
        error, allowed = float((actual != expected).mean()), 1 / CHECKED_INPUTS
    if not error <= allowed:
        raise InputError(
            f"{file} does not give the run's stored results (off by {error:.2g}), so nothing was "
            "written. Try the other --format."
        )
    return error


def timed(runners: list[Runner], given: Feed) -> list[dict[str, float]]:
    """On one input of median length, alone and repeated to a batch."""
    typical = {name: values[:1] for name, values in given.items()}
    if "attention_mask" in given:
        lengths = given["attention_mask"].sum(1)
        at = np.argsort(lengths)[len(lengths) // 2]
        typical = {name: values[[at], : lengths[at]] for name, values in given.items()}
    batch = {name: values.repeat(TIMED_BATCH, 0) for name, values in typical.items()}
    times = (latencies(runners, one, TIMING_SECONDS) for one in (typical, batch))
    return [{"latency_ms": one, "batch_latency_ms": many} for one, many in zip(*times, strict=True)]
