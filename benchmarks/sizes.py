"""What must stay quick when there is a lot of it: runs, classes, columns, steps and rows."""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import saved_engine
from benchmarks.measures import peak_memory, timed
from saved_engine.data import Dataset, read_data
from saved_engine.data.copies import ModelView, copy_keys
from saved_engine.paths import DASHBOARD
from saved_engine.progress import LEARNING, StopAndJudge
from saved_engine.report.document import render
from saved_engine.training.architectures import mlp
from saved_engine.worker import Worker


def runs(home: Path) -> dict[str, Any]:
    """Moving ε on /tradeoff, with 358 copies of an example's run."""
    example = saved_engine.open_run("example:wordnet-bert")
    for number in range(358):
        example.store.ensure("runs", f"{number:016x}", example.entry.copier())
    app = AppTest.from_file(str(DASHBOARD / "app.py"), default_timeout=120)
    with (
        mock.patch.object(Worker, "ensure_running"),  # no job is needed
        mock.patch("saved_engine.serving.access.is_owner", return_value=True),
        mock.patch.object(PagesManager, "is_pages_directory_enabled", False),  # as under app.py
    ):
        app.run().switch_page("pages/tradeoff.py").run()
        moves = [timed(app.sidebar.slider[0].set_value(to).run)[1] for to in (0.11, 0.12, 0.13)]
    return {"runs": len(app.dataframe[0].value), "seconds": float(np.median(moves))}


def classes(home: Path) -> dict[str, Any]:
    """The report of a run with 1,000 classes."""
    data = Dataset.from_arrays(
        np.random.default_rng(0).normal(size=(3_000, 8)), np.arange(3_000) % 1_000
    )
    run = saved_engine.decompose(
        mlp(8, 1_000), data, saved_engine.Contract(gamma=1), steps=2, points=0
    )
    report, seconds = timed(lambda: render(run.stored))
    return {"seconds": seconds, "megabytes": len(report.encode()) / 1e6}


def columns(home: Path) -> dict[str, Any]:
    """Seconds to read a million cells of CSV, by the number of columns."""
    seconds = {}
    for count in (500, 5_000):
        values = np.random.default_rng(0).normal(size=(1_000_000 // count, count)).round(3)
        table = pd.DataFrame(values).add_prefix("x").assign(label=np.arange(len(values)) % 3)
        table.to_csv(home / "table.csv", index=False)
        seconds[str(count)] = timed(lambda: read_data(home / "table.csv"))[1]
    return seconds


def steps(home: Path) -> dict[str, Any]:
    """Peak gigabytes over the first 20 steps, by the steps asked for."""

    def stop(stage: str, done: int, total: int, **metrics: float) -> None:
        if (stage, done) == (LEARNING, 20):
            raise StopAndJudge(done)

    peaks = {}
    for count in (10**3, 10**9):
        with peak_memory() as peak:
            saved_engine.refine("example:fashion-deit", steps=count, progress=stop)
        peaks[str(count)] = peak[0]
    return peaks


def copies(home: Path) -> dict[str, Any]:
    """Seconds to find near copies, by the rows; and how many the shipped data has."""
    rng, found = np.random.default_rng(0), dict[str, Any]()
    for rows in (20_000, 200_000):
        sources = rng.integers(rows // 2, size=rows)
        points = rng.normal(size=(rows, 30))[sources] + 0.001 * rng.normal(size=(rows, 30))
        words = rng.zipf(1.3, size=(rows, 30))[sources].tolist()
        texts = [" ".join(map(str, [*own, row])) for row, own in enumerate(words)]
        for data in (Dataset.from_arrays(points), Dataset.from_texts(texts)):
            found[f"{rows} {data.kind}"] = timed(partial(copy_keys, data, ModelView()))[1]
    for name in ("wordnet", "fashion"):
        data = read_data(f"example:{name}")
        keys, seconds = timed(partial(copy_keys, data, ModelView()))
        found[name] = {"rows": len(data), "copies": len(data) - len(set(keys)), "seconds": seconds}
    return found


def main() -> None:
    parts = {part.__name__: part for part in (runs, classes, columns, steps, copies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as home:
            os.environ["SAVED_HOME"] = home
            print(json.dumps({name: parts[name](Path(home))}), flush=True)


if __name__ == "__main__":
    main()
