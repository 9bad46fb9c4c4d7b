"""How cost grows with classes, rows and model size. Models have random weights; no network is used.

The `gpu` part is the GPU benchmark. It also runs on a CPU, where it needs --steps 2 to finish.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import saved_engine
from benchmarks.measures import peak_memory, step_rate, timed
from saved_engine import Store
from saved_engine.data import Dataset, read_data
from saved_engine.models.loading import load_model
from saved_engine.models.model import Model
from saved_engine.models.transformer_import import from_text_model
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import silent
from saved_engine.runs.plan import COLD_STEPS
from saved_engine.training.loop import seeded

BERT_TINY = {
    "hidden_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 512,
}


def random_bert(classes: int, rows: int, shape: dict[str, int]) -> tuple[Model, Dataset]:
    """On WordNet's sentences, labelled in turn."""
    from transformers import BertConfig, BertForSequenceClassification

    texts = read_data("example:wordnet").rows["text"].sample(rows, random_state=0)
    data = Dataset.from_texts(texts, np.arange(rows) % classes)
    with seeded(0):
        module = BertForSequenceClassification(
            BertConfig(**shape, num_labels=classes, initializer_range=0.05)
        )
    example = load_model("example:wordnet-bert", data, Store())
    return replace(
        example, network=from_text_model(module), classes=data.classes, trained_on=None
    ), data


def decomposed(
    model: Any, data: Dataset, home: str, **settings: Any
) -> tuple[saved_engine.Run, dict[str, Any]]:
    store = Store(home, with_shipped=False)
    with peak_memory() as peak:
        run, seconds = timed(
            lambda: saved_engine.decompose(model, data, store=store, **settings).complete()
        )
    stages, device = run.seconds, run.record.device
    return run, {"seconds": seconds, "stages": stages, "peak_gb": peak[0], "device": device}


def by_example(name: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home:
        run = saved_engine.open_run(name, Store(home))
        return step_rate(
            LoadedSubject.open(run.store, run.plan.subject).pool(run.plan, silent), steps=96
        )


def by_classes(classes: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home:
        run, _ = decomposed(*random_bert(classes, 300, BERT_TINY), home, steps=1, points=64)
        return step_rate(LoadedSubject.open(run.store, run.plan.subject).pool(run.plan, silent))


def by_rows(rows: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home:
        return decomposed(*random_bert(8, rows, BERT_TINY), home, steps=20, points=128)[1]


def largest(classes: int) -> dict[str, Any]:
    """BERT-base's units: does it run, and do the figures stay small?"""
    with tempfile.TemporaryDirectory() as home:
        model, data = random_bert(classes, classes, {})
        short = Dataset.from_texts(
            [text.split(":")[0] for text in data.rows["text"]], data.rows["label"]
        )
        run, cost = decomposed(
            model, short, home, steps=2, batch=4, points=4, max_rows=40, classes=data.classes
        )
        sizes = [len(figure.to_json()) for figure in run.figures().values()]
        return cost | {"units": run.layout.units, "largest_figure_mb": max(sizes) / 2**20}


def on_gpu(case: str, steps: int, batch: int) -> dict[str, Any]:
    import torchvision

    with tempfile.TemporaryDirectory() as home:
        if case.startswith("example:"):
            root = saved_engine.open_run(case, Store(home))
            saved_engine.refine(root, eta=0.55)  # loads the model, as a waiting worker has
            run, seconds = timed(lambda: saved_engine.refine(root, eta=0.65))
            _, refitting = timed(lambda: saved_engine.refine(root, method="obs"))
            return {
                "refinement_seconds": seconds,
                "obs_seconds": refitting,
                "device": run.record.device,
            }
        rows = min(20_000, 25 * steps)
        if case == "bert-base":
            return decomposed(
                *random_bert(14, rows, {}), home, steps=steps, batch=batch, points=rows // 10
            )[1]
        pixels = np.random.default_rng(0).integers(
            256, size=(rows // 5 + 30, 224, 224, 3), dtype=np.uint8
        )
        data = Dataset.from_arrays(pixels, np.arange(len(pixels)) % 10)
        module = torchvision.models.resnet50(num_classes=10)
        return decomposed(module, data, home, steps=steps, batch=batch, points=rows // 10)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["step", "classes", "rows", "largest", "gpu"])
    parser.add_argument("--steps", type=int, default=COLD_STEPS, help="of the gpu part")
    parser.add_argument("--batch", type=int, default=128, help="of the gpu part")
    args = parser.parse_args()
    examples = [f"example:{name}" for name in ("wordnet-bert", "fashion-resnet", "fashion-deit")]
    parts: dict[str, Any] = {
        "step": (by_example, examples, ()),
        "classes": (by_classes, [4, 14, 100], ()),
        "rows": (by_rows, [3_000, 30_000], ()),
        "largest": (largest, [100], ()),
        "gpu": (on_gpu, [*examples, "bert-base", "resnet-50"], (args.steps, args.batch)),
    }
    measure, cases, more = parts[args.part]
    for case in cases:  # a process each, so that one's memory is not another's
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(
                json.dumps({args.part: case} | process.submit(measure, case, *more).result()),
                flush=True,
            )


if __name__ == "__main__":
    main()
