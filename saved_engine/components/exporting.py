"""Writing networks as files. Each is loaded back, checked and timed before it is kept."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from saved_engine.components import cards
from saved_engine.components.bundles import TIMED_BATCH, ExportRecord
from saved_engine.components.detectors import cost_notes, detector
from saved_engine.components.names import file_stems
from saved_engine.components.reuse import Combination
from saved_engine.components.standalone import Chooser, Columns, Runner, load_file, write_file
from saved_engine.contract import Contract
from saved_engine.data.kinds.kind import Feed
from saved_engine.errors import InputError
from saved_engine.models.model import Model
from saved_engine.models.scorer import Scorer
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.records import to_json

CHECKED_INPUTS = 64
TOLERANCE = 1e-3  # for scores up to 10, and in proportion beyond
TIMING_SECONDS = 0.25  # a file and batch size
LEAST_ROUNDS, MOST_ROUNDS = 5, 200
CLASSIFIER = "classifier"  # the stem of a file for several classes


class Exporter:
    """Fills a folder with files, which it measures against the `reference` in the same format."""

    def __init__(
        self, folder: Path, run: StoredRun, model: Model, reference: Scorer, format: str
    ) -> None:
        self.folder, self.run, self.model, self.format = folder, run, model, format
        self.checked = np.unique(np.linspace(0, len(run.evidence) - 1, CHECKED_INPUTS).astype(int))
        self.given = model.feed(run.data.subset(run.evidence.rows[self.checked]))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as aside:
            path = Path(aside, f"reference.{format}")
            size = write_file(path, reference, model, self.given, "logits")
            self.baseline = load_file(path)
        self.reference = to_json(run.record.counts.reference) | {"bytes": size}
        self.exported: list[dict[str, Any]] = []
        cards.write_tokenizer(folder, model)

    def add(
        self, stem: str, module: Scorer, expected: np.ndarray, about: dict[str, Any], **card: bool
    ) -> None:
        """`expected` is [held-out input, ...], what the file must give."""
        path = self.folder / f"{stem}.{self.format}"
        output = "scores" if expected.dtype.kind == "f" else "answers"
        size, runner = write_file(path, module, self.model, self.given, output), load_file(path)
        error = _checked(path.name, runner(self.given), expected[self.checked])
        own, of_reference = _timed([runner, self.baseline], self.given)
        gain = of_reference["batch_latency_ms"] / own["batch_latency_ms"]
        own |= {"file": path.name, "speed_up": gain, "bytes": size, "export_error": error}
        self.exported.append(about | own)
        self.reference |= of_reference
        self.example = cards.example(self.model, path.name, output)
        cards.write_card(self.folder, path.name, output, self.run, self.model, about | own, **card)

    def record(self, notes: list[str]) -> ExportRecord:
        return ExportRecord(
            run=self.run.id,
            exported=self.exported,
            reference=self.reference,
            example=self.example,
            checked_inputs=len(self.checked),
            threads=torch.get_num_threads(),
            torch=str(torch.__version__),
            notes=notes,
        )


def write(
    space: Workspace,
    contract: Contract,
    chosen: list[int],
    format: str,
    combined: bool,
    scores: bool,
) -> ExportRecord:
    run, loaded_run = space.run.under(contract), LoadedRun.of(space.run)
    model, total = loaded_run.model, 2 if combined else len(chosen) + 1
    networks = (loaded_run.decomposition.component(model.network, at) for at in chosen)
    space.progress("Exporting", 0, total)
    exporter = Exporter(space.folder, run, model, Scorer([model.network]), format)
    if combined:
        combination, parts = Combination(run, chosen), list(networks)
        module = Columns(parts) if scores else Chooser(parts, combination.thresholds)
        tensors = {tensor.data_ptr(): tensor.numel() for tensor in module.parameters()}
        about = {
            "output": "float32 [batch, class]; the highest above its threshold is the answer"
            if scores
            else "int64 [batch], a position in `answers`",
            "answers": combination.answers,
            "thresholds": None if combination.complete else combination.thresholds.tolist(),
            "parameters": sum(tensors.values()),
            "flops": sum(run.record.counts.components[at].flops for at in chosen),
            "held_out": combination.to_json(),
        }
        expected = run.evidence.scores[:, chosen] if scores else combination.given
        exporter.add(CLASSIFIER, module, expected, about)
    else:
        stems = file_stems(run.classes)
        about = {"output": "float32 [batch]; a score above `threshold` means this class"}
        for done, (at, network) in enumerate(zip(chosen, networks, strict=True), 1):
            space.progress("Exporting", done, total)
            expected = run.evidence.scores[:, at]
            exporter.add(stems[at], Scorer([network]), expected, detector(run, at) | about)
    space.progress("Exporting", total, total)
    return exporter.record(cost_notes(run))


def _checked(file: str, actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference in score, or the share of answers that differ."""
    if expected.dtype.kind == "f":
        errors = np.abs(actual - expected).max(0)
        allowed = TOLERANCE * np.maximum(1, np.abs(expected).max(0) / 10)
    else:  # rounding may tip one input that lies on a threshold
        errors, allowed = (actual != expected).mean(), 1 / CHECKED_INPUTS
    if not np.all(errors <= allowed):
        raise InputError(
            f"{file} does not give the run's stored results (off by {errors.max():.2g}), so "
            "nothing was written. Try the other --format."
        )
    return float(errors.max())


def _timed(runners: list[Runner], given: Feed) -> list[dict[str, Any]]:
    """On one input of median length, alone and repeated to a batch."""
    typical = {name: values[:1] for name, values in given.items()}
    if "attention_mask" in given:
        lengths = given["attention_mask"].sum(1)
        at = np.argsort(lengths)[len(lengths) // 2]
        typical = {name: values[[at], : lengths[at]] for name, values in given.items()}
    batch = {name: values.repeat(TIMED_BATCH, 0) for name, values in typical.items()}
    times = (_latencies(runners, one) for one in (typical, batch))
    return [{"latency_ms": one, "batch_latency_ms": many} for one, many in zip(*times, strict=True)]


def _latencies(runners: list[Runner], given: Feed) -> list[float]:
    """Median milliseconds a call. Runners take turns, so that a busy machine slows all alike."""
    rounds: list[list[float]] = []
    end = time.perf_counter() + TIMING_SECONDS
    while len(rounds) <= LEAST_ROUNDS or (time.perf_counter() < end and len(rounds) < MOST_ROUNDS):
        rounds.append([])
        for runner in runners:
            start = time.perf_counter()
            runner(given)
            rounds[-1].append(1000 * (time.perf_counter() - start))
    return np.median(rounds[1:], axis=0).tolist()
