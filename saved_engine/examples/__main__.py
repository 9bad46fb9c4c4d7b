"""Rebuild `assets/store`: `python -m saved_engine.examples [PART ...]`."""

import argparse
import importlib

from saved_engine.progress import console
from saved_engine.registry import FEATURES
from saved_engine.storage.store import SHIPPED, Store

PARTS = {name: f"saved_engine.examples.{name}" for name in ("data", "models", "runs")}
for feature in FEATURES:
    PARTS |= feature.examples

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
with console() as progress:
    for part in parser.parse_args().parts or PARTS:
        importlib.import_module(PARTS[part]).build(Store(SHIPPED), progress)
