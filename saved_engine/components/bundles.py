"""Exported folders: what is asked for, and reading the result. Needs no torch."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from saved_engine.components.names import class_indices
from saved_engine.errors import InputError
from saved_engine.runs.run import Run
from saved_engine.storage.folders import MANIFEST, Entry, digest

KIND = "exports"
FORMATS = ("pt2", "onnx")
TIMED_BATCH = 32


@dataclass(frozen=True, eq=False)
class Order:
    run: Run
    chosen: list[int]
    format: str
    combined: bool  # one classifier over the chosen classes, in place of a file for each

    @classmethod
    def of(
        cls, run: Run, classes: Sequence[str] | None, format: str = "pt2", combined: bool = False
    ) -> "Order":
        if format not in FORMATS:
            raise InputError(f"There is no format '{format}'. Use {' or '.join(FORMATS)}.")
        return cls(run, class_indices(run.classes, classes), format, combined)

    @property
    def id(self) -> str:
        """The contract is part of it, because the cards state it."""
        contract = asdict(self.run.contract)
        return digest(KIND, self.run.id, contract, self.chosen, self.format, self.combined)


def measurements(bundle: Entry) -> pd.DataFrame:
    """The reference in the same format, then each file."""
    whole = bundle.manifest["reference"] | {"file": "(the reference)"}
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
        for one in (whole, *bundle.manifest["exported"])
    )


def zipped(bundle: Entry) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in (*bundle.verified().manifest["files"], MANIFEST):
            archive.write(bundle.path / name, name)
    return buffer.getvalue()
