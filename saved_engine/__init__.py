"""SAVED: split a classifier into one sub-network per class and check its decision boundary."""

from saved_engine.api import check, decompose, inspect, predict, refine, sweep
from saved_engine.aware.options import AwareOptions
from saved_engine.comparison.api import compare
from saved_engine.components.api import compact, export, repair, verify
from saved_engine.contract import Contract
from saved_engine.diagnosis.api import diagnose
from saved_engine.errors import InputError
from saved_engine.figures.saving import save_figures
from saved_engine.reference_models.api import train
from saved_engine.run import Run, open_run
from saved_engine.storage.store import Store
from saved_engine.verdict import Verdict

__all__ = [
    "AwareOptions",
    "Contract",
    "InputError",
    "Run",
    "Store",
    "Verdict",
    "check",
    "compact",
    "compare",
    "decompose",
    "diagnose",
    "export",
    "inspect",
    "open_run",
    "predict",
    "refine",
    "repair",
    "save_figures",
    "sweep",
    "train",
    "verify",
]
