import json

import numpy as np
import pytest
from scipy import stats

import saved_engine
from saved_engine.cli import main
from saved_engine.runs.catalogue import rename


@pytest.fixture
def pair(blob_run):
    return blob_run, saved_engine.refine(blob_run, method="random", eta=0.8).stored


def test_runs_on_the_same_inputs_are_compared_input_by_input(pair):
    good, bad = pair
    result = saved_engine.compare(bad, good, kappa=1)
    a, b = (run.evidence.differs for run in (bad, good))
    assert result["paired"] and result["difference"]["value"] == pytest.approx(a.mean() - b.mean())
    assert stats.binomtest((a & ~b).sum(), (a != b).sum()).pvalue < 0.05
    assert result["conclusion"].startswith("B disagrees less than A")
    assert "They differ in size" in result["conclusion"]
    assert f"γ = {bad.contract.gamma:g} and η = {bad.contract.eta:g}" in result["conclusion"]
    assert saved_engine.compare(good, bad, kappa=1)["conclusion"].startswith("A disagrees less")
    assert saved_engine.compare(good, good)["conclusion"].startswith("Neither")
    for at, own in enumerate(result["by_class"].values()):
        rows = good.evidence.reference == at
        assert own["disagreement"] == pytest.approx([a[rows].mean(), b[rows].mean()])
        assert own["size"] == [bad.sizes[at], good.sizes[at]]
    assert result["runs"][1]["flops"] == max(one.flops for one in good.record.counts.components)


def test_other_models_are_compared_without_pairing(store, capsys):
    names = "example:fashion-resnet-narrow", "example:fashion-resnet-aware"
    assert main(["compare", *names, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    rates = [saved_engine.open_run(name).verdict().disagreement for name in names]
    assert not result["paired"] and "different references" in result["conclusion"]
    assert result["difference"]["value"] == pytest.approx(-np.diff(rates)[0])
    assert main(["compare", *names]) == 0
    text = capsys.readouterr().out
    assert all(f"{rate:.1%} of" in text for rate in rates)
    assert result["conclusion"] in text and "Ankle boot" in text


def test_the_list_of_runs_starts_with_the_users_own(pair, capsys):
    for run in pair:
        rename(run, "mine")
    assert main(["runs"]) == 0
    title, newest, older, examples, *_ = capsys.readouterr().out.splitlines()
    assert (title, examples) == ("Your runs, newest first", "Shipped examples")
    for line, run in ((newest, pair[1]), (older, pair[0])):
        assert run.id in line and f"{run.verdict().disagreement:.1%}" in line
        assert f"mine (η {run.plan.eta:g})" in line
