"""Rebuild `assets/store`: `python -m saved_engine.examples [PART ...]`."""

import argparse
import importlib

from saved_engine.progress import console
from saved_engine.storage.store import SHIPPED, Store

PARTS: list[str] = [
    "data",
    "models",
    "runs",
    "aware",
    "diagnoses",
    "kernel",
    "logpool",
    "lesson",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {PARTS}; default: all")
with console() as progress:
    for part in parser.parse_args().parts or PARTS:
        importlib.import_module(f"saved_engine.examples.{part}").build(Store(SHIPPED), progress)
