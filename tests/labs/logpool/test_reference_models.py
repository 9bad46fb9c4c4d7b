"""The method's reference values on two trained models. They are downloaded on first use.

If they cannot be, the test fails: no other test has values from outside this code for a real model.
"""

import numpy as np
import pytest

from saved_engine.labs.logpool import summary
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.gaps import GapScorer
from saved_engine.labs.logpool.models import ModelSource
from saved_engine.labs.logpool.partitions import group_weights, parse_grouping
from saved_engine.labs.logpool.study import open_study
from saved_engine.labs.logpool.texts import Corpus

TEXTS = (
    "The river froze early that winter, so the ferry stayed in port.",
    "She added two eggs and stirred the batter slowly.",
)
ATOMS = ("embed", "L0.H0", "L0.MLP", "L5.MLP", "bias")
GROUPINGS = (
    ("0,1", "unit"),
    ("0,1,2", "unit"),
    ("0,1,2", "normalised"),
    ("embed bias; *.H*; *.MLP", "unit"),
)
# Model → components, tolerance, gaps of ATOMS, gaps of GROUPINGS.
REFERENCE = {
    "distilbert/distilgpt2": (
        80,
        2e-3,
        [-0.0697, 0.0198, 0.3337, 1.0436, 1.6912],
        [
            [2.2103, 1.7155],
            [1.7438, 1.9472, 2.1550],
            [-2.0247, -7.2182, -2.3487],
            [1.7713, 1.5602, 1.7881],
        ],
    ),
    "EleutherAI/pythia-70m": (
        56,
        5e-3,
        [0.0015, 0.0091, 0.1354, -2.7282, 1.5652],
        [
            [-2.2001, -1.3800],
            [1.7356, 1.5454, 0.2036],
            [-7.3010, -7.6859, -5.5218],
            [1.5707, -0.7723, 1.3784],
        ],
    ),
}


@pytest.mark.parametrize("model", REFERENCE)
def test_reference_table(model):
    count, tolerance, atomic, grouped = REFERENCE[model]
    source = ModelSource(model)
    texts = [document.ids for document in source.tokenise(Corpus("two", TEXTS), 0, None)]
    assert [len(ids) for ids in texts] == [14, 10]
    scorer = GapScorer(Splitter(source.load("cpu")).split(texts))
    assert len(source.components) == count
    atoms = np.eye(count)[[source.components.index(name) for name in ATOMS]]
    assert scorer.gaps(atoms).mean(1) == pytest.approx(atomic, abs=tolerance)
    for (grouping, convention), expected in zip(GROUPINGS, grouped, strict=True):
        weights = group_weights(parse_grouping(grouping, source.components), convention)
        assert scorer.gaps(weights).mean(1) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(("name", "often"), [("distilgpt2", True), ("pythia-70m", False)])
def test_shipped_studies_show_the_pattern_of_the_search(store, name, often):
    results = summary.summarise(open_study(store, f"example:{name}"))
    assert list(results["trained"]) == ["prose", "code"]
    trained = results["trained"]["prose"]
    assert (trained.nulls["uniform"].feasible > 25) == often
    assert trained.best_by_generation[-1] > 0
    for control in results["scrambled 1"].values():
        assert max(control.best_by_generation) < 0
        assert not any(null.feasible for null in control.nulls.values())
