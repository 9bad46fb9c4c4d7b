"""Exported folders: what is asked for, and reading the result. Needs no torch."""

import importlib.util
import io
import zipfile
from collections.abc import Sequence
from typing import Any

import pandas as pd

from saved_engine.data.class_names import class_indices
from saved_engine.errors import InputError
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import MANIFEST, Entry
from saved_engine.storage.records import Record

FORMATS = ("pt2", "onnx")
ONNX_PACKAGES = ("onnx", "onnxscript", "onnxruntime")
TIMED_BATCH = 32


class ExportRecord(Record, frozen=True):
    run: str
    exported: list[dict[str, Any]]  # for each file, what its card says of it alone
    reference: dict[str, Any]  # the same measurements, of the reference in the same format
    example: list[str]  # lines of Python that run a file
    checked_inputs: int
    threads: int
    torch: str
    notes: list[str]
    kind: str = "export"


EXPORT = Part("export", ExportRecord, "saved_engine.components.exporting:write", is_cache=True)


def require_format(name: str) -> None:
    if name not in FORMATS:
        raise InputError(f"There is no format '{name}'. Use {' or '.join(FORMATS)}.")
    if name == "onnx" and not all(map(importlib.util.find_spec, ONNX_PACKAGES)):
        raise InputError(
            f"ONNX files need more packages: pip install {' '.join(ONNX_PACKAGES)}. "
            "The format pt2 needs none."
        )


def export_key(
    run: StoredRun, classes: Sequence[str] | None, format: str, combined: bool, scores: bool = False
) -> tuple[Any, ...]:
    """The contract is part of it, because the cards state the verdict."""
    return run.contract, class_indices(run.classes, classes), format, combined, scores


def measurements(record: ExportRecord) -> pd.DataFrame:
    """The reference in the same format, then each file."""
    reference = record.reference | {"file": "(the reference)"}
    return pd.DataFrame(
        {
            "File": one["file"],
            "Parameters": one["parameters"],
            "FLOPs": one["flops"],
            "Megabytes": one["bytes"] / 1e6,
            "ms for 1": one["latency_ms"],
            f"ms for {TIMED_BATCH}": one["batch_latency_ms"],
            "Speed-up": one.get("speed_up", 1.0),
        }
        for one in (reference, *record.exported)
    )


def zipped(bundle: Entry) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in (*bundle.verified().files, MANIFEST):
            archive.write(bundle.path / name, name)
    return buffer.getvalue()
