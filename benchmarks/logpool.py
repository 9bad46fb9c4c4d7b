"""Speed and memory of the log-pool lab on distilgpt2: `python -m benchmarks.logpool PART`.

Times are CPU seconds, which other work on the machine disturbs less than the clock.
"""

import argparse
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
from saved_engine.labs.logpool.gaps import GapScorer
from saved_engine.labs.logpool.models import ModelSource
from saved_engine.labs.logpool.partitions import Floats, Labels
from saved_engine.labs.logpool.score import score_documents
from saved_engine.labs.logpool.search import evolve
from saved_engine.labs.logpool.settings import PRESETS
from saved_engine.labs.logpool.texts import shipped_corpora

MODEL = "distilbert/distilgpt2"
SAMPLE = 4  # partitions timed afresh; each costs the same, so the rest are extrapolated


def search_speed(preset: str, texts: int) -> None:
    """Time a whole search, then some of the partitions it met, scored afresh in two ways."""
    source = ModelSource(MODEL)
    model, settings = source.load("cpu"), PRESETS[preset]
    documents = source.tokenise(shipped_corpora()[0], 0, max_tokens=13)[:texts]
    met: list[tuple[Labels, float]] = []

    def score(population: Labels) -> Floats:
        scores = partition_scores(scorer, "unit", population)
        met.extend(zip(population, scores, strict=True))
        return scores

    def afresh(score_one: Callable[[Labels], float]) -> float:
        sample, start = met[:: len(met) // SAMPLE], time.process_time()
        for labels, expected in sample:
            assert abs(score_one(labels) - expected) < 1e-3
        return (time.process_time() - start) / len(sample) * len(met)

    start = time.process_time()
    components = Splitter(model).split([document.ids for document in documents])
    scorer = GapScorer(components)
    evolve(score, len(source.components), settings, np.random.default_rng(0))
    batched = time.process_time() - start
    whole = afresh(lambda labels: score_documents(model, documents, labels, settings).score)
    kept = afresh(lambda labels: partition_scores(GapScorer(components), "unit", labels[None])[0])
    print(
        f"{preset} search, {len(met)} partitions, {len(components.vectors)} positions: "
        f"{batched:.1f} s; afresh {whole:.0f} s ({whole / batched:.1f}×); "
        f"afresh on kept components {kept:.0f} s ({kept / batched:.1f}×)",
        flush=True,
    )


def peak_memory(positions: int) -> None:
    """The peak resident memory of `score` on one long text, imports and weights included."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "texts.txt"
        path.write_text(" ".join(shipped_corpora()[0].texts * 4), encoding="utf-8")
        command = [sys.executable, "-m", "saved_engine", "logpool", "score", "--labels=0,1,2"]
        flags = [f"--model={MODEL}", f"--texts={path}", f"--max-tokens={positions + 1}"]
        process = subprocess.Popen([*command, *flags, "--device=cpu"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(f"{positions} positions: {usage.ru_maxrss * 1024 / 1e9:.2f} GB")  # Linux counts in KiB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("speed", "memory"))
    parser.add_argument("--preset", choices=PRESETS, default="quick")
    parser.add_argument("--texts", type=int, default=4, help="of 12 positions each, up to 20")
    args = parser.parse_args()
    if args.part == "speed":
        search_speed(args.preset, args.texts)
    else:
        for positions in (512, 1023):
            peak_memory(positions)


if __name__ == "__main__":
    main()
