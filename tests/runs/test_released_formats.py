"""Runs stored by released versions. The files never change; every later version opens them."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import saved_engine
from saved_engine.pipeline.loaded_run import LoadedRun

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["format-1-text", "format-1-image"])
def test_a_released_run_opens_whole(store, name):
    run = saved_engine.open_run(FIXTURES / f"{name}.zip")
    printed = json.loads((FIXTURES / f"{name}.json").read_text())
    summary, samples = run.summary(), printed["samples"]
    printed["bound"] = printed["disagreement"] + math.sqrt(
        math.log(1 / summary["risk"]) / 2 / samples
    )
    assert {key: summary[key] for key in printed} == pytest.approx(printed)
    again = LoadedRun.of(run).score(run.data.subset(run.evidence.rows))
    np.testing.assert_allclose(again.scores, run.evidence.scores, atol=1e-4)
    assert run.figures()
    assert saved_engine.refine(run, eta=0.7).verdict().size <= 0.3
