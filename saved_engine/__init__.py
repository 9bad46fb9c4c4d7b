"""SAVED: split a classifier into one sub-network per class and check its decision boundary."""

from saved_engine.api import check, decompose, inspect, predict, refine, sweep, train
from saved_engine.aware.options import AwareOptions
from saved_engine.contract import Contract, Verdict
from saved_engine.errors import InputError
from saved_engine.runs.catalogue import open_run
from saved_engine.runs.run import Run
from saved_engine.storage.store import Store

__all__ = [
    "AwareOptions",
    "Contract",
    "InputError",
    "Run",
    "Store",
    "Verdict",
    "check",
    "decompose",
    "inspect",
    "open_run",
    "predict",
    "refine",
    "sweep",
    "train",
]
