import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import binomtest, spearmanr

import saved_engine
from saved_engine.analysis.unit_survey import UnitSurvey
from saved_engine.explaining.unit_probes import drivers, losses_without
from saved_engine.pipeline.loaded_run import LoadedRun
from tests import tiny
from tests.diagnosis import planted


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    store = saved_engine.Store(tmp_path_factory.mktemp("home"))
    return LoadedRun.of(planted.decompose(store, rows=1_000, verdict_only=True))


def test_a_units_strongest_inputs_activity_and_drivers_are_the_modules_own(blocks):
    module, points, survey = (
        planted.Planted(),
        torch.tensor(blocks.run.data.items),
        UnitSurvey.of(blocks.run),
    )
    with torch.no_grad():
        given, fired = module(points).argmax(1).numpy(), module.first(points).relu().numpy()
    for unit in (0, 7):
        assert survey.top_rows[:, unit].tolist() == np.argsort(-fired[:, unit])[:6].tolist()
        means = [fired[given == index, unit].mean() for index in range(planted.CLASSES)]
        np.testing.assert_allclose(survey.activity[:, unit], means, atol=1e-5)
        read = np.flatnonzero(drivers(blocks, unit, survey.top_rows[:1, unit])[0].attribution)
        assert (read // planted.FEATURES == planted.OWNERS[unit]).all() and len(read)


def test_what_a_component_loses_is_what_cutting_the_unit_out_changes(blocks):
    run, unit = blocks.run, int(blocks.run.units("0")["unit"][0])
    (loss,) = losses_without(blocks, unit).query("`class` == '0'").to_dict("records")
    near = run.nearest[(np.argsort(-run.nearest.scores)[:, :2] == 0).any(1)]
    mask = run.masks[0] & (np.arange(run.layout.units) != unit)
    smaller = blocks.decomposition.masked(blocks.model.network, 0).cut(mask)
    scores = near.scores.copy()
    scores[:, :1] = smaller(smaller.embed(torch.tensor(run.data.items[near.rows])))
    assert loss["score_change"] == pytest.approx(
        np.sqrt(np.mean((scores - near.scores)[:, 0] ** 2)), rel=1e-4
    )
    assert (loss["inputs"], loss["answers_changed"]) == (
        len(near),
        (scores.argmax(1) != near.decomposed).sum(),
    )


def test_importance_ranks_units_as_their_loss_does_and_weighs_the_overlap(blocks):
    units = blocks.run.units("0")
    lost = [
        losses_without(blocks, unit).set_index("class")["score_change"]["0"]
        for unit in units["unit"]
    ]
    assert sorted(units["unit"]) == np.flatnonzero(blocks.run.masks[0]).tolist()
    assert spearmanr(units["importance"], lost).statistic > 0.6
    np.testing.assert_allclose(UnitSurvey.of(blocks.run).overlaps(), np.eye(4), atol=0.02)


def test_the_users_columns_stay_with_their_rows_through_a_zip(store, tmp_path):
    table = tiny.sentences(500).assign(source=["01", "=NA"] * 250, margin=np.arange(500))
    table.loc[3, "text"] = ""  # a skipped row must not shift the others
    options = {"tokenizer": tiny.tokenizer(), "steps": 2, "points": 0, "method": "random"}
    module = tiny.encoder()
    encoded = tiny.tokenizer()(table["text"].tolist(), padding=True, return_tensors="pt")
    module.classifier.bias.data -= (
        module(**encoded).logits.detach().mean(0)
    )  # so that all classes occur
    made = saved_engine.decompose(module, table, saved_engine.Contract(kappa=1), **options)
    run = saved_engine.open_run(
        made.save(tmp_path / "run.zip", with_columns=["source", "margin"]),
        saved_engine.Store(tmp_path / "other"),
    )
    flips = run.flips()
    assert len(flips) == run.verdict().disagreeing > 0
    assert (
        flips[["input", "source"]].to_numpy().tolist()
        == table.loc[flips["row"], ["text", "source"]].to_numpy().tolist()
    )
    assert flips["margin (yours)"].tolist() == flips["row"].astype(str).tolist()
    by_source = run.disagreement_by("source")
    assert (
        by_source["flips"].to_dict()
        == flips["source"].value_counts().reindex(["01", "=NA"], fill_value=0).to_dict()
    )
    first = by_source.iloc[0]
    exact = binomtest(int(first["flips"]), int(first["inputs"])).proportion_ci()
    assert (first["low"], first["high"]) == pytest.approx(exact)
    for way in ("margin", "Length in words", "Competing pair"):
        assert run.disagreement_by(way)["inputs"].sum() == run.verdict().samples
    assert len(run.disagreement_by("margin")) == 5


def test_the_example_notebook_runs(store):
    notebook, scope = (
        json.loads((Path(__file__).parents[2] / "docs/explore.ipynb").read_bytes()),
        {},
    )
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), scope)
    assert scope["after"] != scope["before"] and "speaks for" in scope["why"]._repr_html_()
