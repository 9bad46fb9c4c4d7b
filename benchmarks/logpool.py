"""Speed and memory of the log-pool lab on distilgpt2: `python -m benchmarks.logpool`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.examine import partition_scores
from saved_engine.labs.logpool.gaps import Scorer
from saved_engine.labs.logpool.models import ModelSource, open_model
from saved_engine.labs.logpool.partitions import Floats, Labels
from saved_engine.labs.logpool.score import score_documents
from saved_engine.labs.logpool.search import evolve
from saved_engine.labs.logpool.settings import PRESETS
from saved_engine.labs.logpool.texts import shipped_corpora

MODEL = "distilbert/distilgpt2"
SAMPLE = 6  # partitions timed afresh; each costs the same, so the rest are extrapolated
SMALLEST_STUDY = ("run", "--draws=1", "--population=3", "--generations=0", "--scrambles=1")


def search_speed(source: ModelSource, preset: str, texts: int) -> None:
    """Time a whole search, then some of the partitions it met, scored afresh in two ways."""
    model, settings = source.load("cpu"), PRESETS[preset]
    documents = source.tokenise(shipped_corpora()[0], 0, max_tokens=13)[:texts]
    met: list[tuple[Labels, float]] = []

    def score(population: Labels) -> Floats:
        scores = partition_scores(scorer, "unit", population)
        met.extend(zip(population, scores, strict=True))
        return scores

    def afresh(score_one: Callable[[Labels], float]) -> float:
        sample, start = met[:: len(met) // SAMPLE], time.perf_counter()
        for labels, expected in sample:
            assert abs(score_one(labels) - expected) < 1e-3
        return (time.perf_counter() - start) / len(sample) * len(met)

    start = time.perf_counter()
    components = Splitter(model).split([document.ids for document in documents])
    scorer = Scorer(components)
    list(evolve(score, len(source.components), settings, np.random.default_rng(0)))
    batched = time.perf_counter() - start
    whole = afresh(
        lambda labels: score_documents(model, documents, labels, settings).estimate.score
    )
    kept = afresh(lambda labels: partition_scores(Scorer(components), "unit", labels[None])[0])
    print(
        f"{preset} search, {len(met)} partitions, {len(components.vectors)} positions: "
        f"{batched:.1f} s; afresh {whole:.0f} s ({whole / batched:.1f}×); "
        f"afresh on kept components {kept:.0f} s ({kept / batched:.1f}×)",
        flush=True,
    )


def peak_memory(action: tuple[str, ...], texts: int, positions: int) -> None:
    """The peak resident memory of a whole command, imports and weights included."""
    prose = shipped_corpora()[0].texts
    lines = [" ".join(prose[first:] * 4) for first in range(texts)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "texts.txt"
        path.write_text("\n".join(lines), encoding="utf-8")
        flags = [f"--model={MODEL}", f"--texts={path}", f"--max-tokens={positions // texts + 1}"]
        process = subprocess.Popen(
            [sys.executable, "-m", "saved_engine", "logpool", *action, *flags, "--device=cpu"],
            env=os.environ | {"SAVED_HOME": folder},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    gigabytes = usage.ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    print(f"{action[0]}, {positions} positions in {texts} text(s): {gigabytes:.2f} GB", flush=True)


def main() -> None:
    # Memory first: a child's peak starts from its parent's size.
    for positions in (512, 1023):
        peak_memory(("score", "--labels=0,1,2"), 1, positions)
    peak_memory(SMALLEST_STUDY, 2, 512)
    source = open_model(MODEL)
    search_speed(source, "full", texts=2)
    search_speed(source, "quick", texts=10)


if __name__ == "__main__":
    main()
