import re
from dataclasses import replace

import numpy as np
import pytest

import saved_engine
from saved_engine import InputError
from saved_engine.errors import InputWarning
from saved_engine.estimates.budget import expected, least_budget, within
from saved_engine.estimates.costs import Rates, Workload
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.runs.plan import Settings
from saved_engine.verdict import flawless
from tests import tiny

SLOW = Rates(reference=0.03, component=0.018, learning=0.13, cut=0.1, classes=2)


def first_verdict(work, **thresholds):
    return flawless(saved_engine.Contract(**thresholds), np.arange(work.held_out), None)


def test_what_is_chosen_fills_the_budget_and_never_exceeds_what_was_asked():
    rng = np.random.default_rng(0)
    for _ in range(200):
        reference = 10 ** rng.uniform(-4, -1.5)
        rates = Rates(reference, 0.6 * reference, 6 * reference, 0.01, int(rng.integers(2, 15)))
        wanted = Workload(*map(int, 10 ** rng.uniform(3, 5, 2)), Settings())
        warm = bool(rng.integers(2))
        seconds = expected(wanted, rates, 0.2, prepared=warm) * rng.uniform(0.1, 0.95)
        work = within(seconds, wanted, rates, first_verdict(wanted), warm=warm)
        assert 0.9 * seconds <= expected(work, rates, 0.2, prepared=warm) <= seconds
        assert work.fit <= wanted.fit and work.judged <= wanted.held_out
        assert work.settings.steps <= Settings.steps and work.settings.batch <= Settings.batch


@pytest.mark.parametrize("thresholds", [{}, {"epsilon": 0.05}, {"bound": "hoeffding"}])
def test_the_least_budget_buys_samples_that_pass_half_the_limit(thresholds):
    wanted = Workload(4_000, 20_000, Settings())
    verdict = first_verdict(wanted, **thresholds)
    least, epsilon = least_budget(verdict, wanted, SLOW), verdict.contract.epsilon
    for seconds, is_enough in ((1.01 * least, True), (0.9 * least, False)):
        bought = first_verdict(within(seconds, wanted, SLOW, verdict), **thresholds)
        assert (bought.bound_at(epsilon / 2) <= epsilon) == is_enough


def test_a_budget_that_allows_no_pass_says_so_first_and_names_one_that_does(
    slow, store, blob_model
):
    def made(budget):
        return saved_engine.decompose(blob_model, tiny.blobs(6000), budget=budget, **tiny.QUICK)

    with pytest.warns(InputWarning, match="too few boundary samples") as caught:
        assert made(60).verdict().bound_at(0.05) > 0.1
    named = float(re.search(r"One of (\d+) s", str(caught[0].message))[1])
    assert made(named).verdict().bound_at(0.05) <= 0.1


def test_a_budget_that_covers_everything_changes_nothing(store, blob_model):
    timed, plain = (
        saved_engine.decompose(blob_model, tiny.blobs(), budget=budget, **tiny.QUICK)
        for budget in (3_600, None)
    )
    assert timed.id == plain.id and timed.plan.subject.fit_rows is None


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setattr(Rates, "measure", lambda *_: replace(SLOW, classes=4))


def test_the_plan_records_the_choices_and_the_same_request_repeats_them(
    store, blob_model, slow, monkeypatch
):
    run = saved_engine.decompose(blob_model, tiny.blobs(4_000), budget=200)
    subject, summary = run.plan.subject, run.summary()
    assert len(run.evidence) == subject.held_out_rows == summary["split"]["held_out"] < 1_500
    assert summary["settings"]["steps"] < 900 and summary["samples"] >= 100
    assert any(f"{subject.held_out_rows} held-out rows" in note for note in run.notes)
    loaded = LoadedSubject.open(store, subject)
    assert set(run.evidence.rows) < set(loaded.full_split.held_out)
    assert set(loaded.split.train) < set(loaded.full_split.train)
    monkeypatch.setattr(Rates, "measure", lambda *_: replace(SLOW, reference=1.0))
    assert saved_engine.decompose(blob_model, tiny.blobs(4_000), budget=200).id == run.id


def test_a_refinement_is_judged_on_a_sample_that_owes_nothing_to_the_masks(blob_run, slow):
    first, second = (saved_engine.refine(blob_run, eta=eta, budget=20) for eta in (0.6, 0.8))
    assert first.plan.subject == blob_run.plan.subject
    fewer, more = sorted((set(run.evidence.rows) for run in (first, second)), key=len)
    assert fewer <= more < set(blob_run.evidence.rows)
    assert first.verdict().samples == int(0.2 * first.plan.settings.judged_rows)
    assert set(first.stress.rows) <= set(first.evidence.rows)
    assert first.figures()["map"].data


def test_inspect_prices_each_stage(store, blob_model, slow):
    report = saved_engine.inspect(tiny.blobs(), blob_model, steps=2_000)
    stages = report["seconds_by_stage"]
    assert stages["reference"] == pytest.approx(900 * SLOW.reference)
    assert stages["masks"] > 2_000 * 32 * SLOW.learning
    assert report["seconds_estimate"] == pytest.approx(sum(stages.values()))
    assert not report["five_minutes"]["whole_run"] and report["five_minutes"]["steps"] < 300


@pytest.mark.parametrize(
    "option", [{"budget": 0}, {"budget": float("nan")}, {"batch": 10**6}, {"size": 10**5}]
)
def test_absurd_numbers_are_refused_before_anything_is_read(store, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))} is"):
        saved_engine.decompose("no such model", "no such data", **option)
