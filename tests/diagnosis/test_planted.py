"""The diagnosis has to find what was built into a network."""

import numpy as np
import pytest

from saved_engine.diagnosis.causes import cause
from saved_engine.diagnosis.entanglement import shared_units
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.measure import diagnose, follow, restore_layer
from tests.diagnosis import planted


def test_lbmask_recovers_disjoint_blocks(disjoint):
    run, diagnosis = disjoint
    assert (run.masks == planted.BLOCKS).all()
    assert (run.overlap, run.verdict().status) == (0, "pass")
    assert cause(run, diagnosis).blame == "nothing"
    assert not any(diagnosis.gain(trial).clear for trial in diagnosis.trials)


def test_attribution_follows_the_blocks(disjoint):
    run, diagnosis = disjoint
    assert ((diagnosis.attribution > 0) == planted.BLOCKS).all()
    assert diagnosis.entanglement.needed.max() <= 1 / planted.CLASSES
    assert len(shared_units(run.masks, diagnosis.attribution, (0, 1), 5)) == 0


@pytest.mark.parametrize("layer", planted.LAYERS)
def test_the_one_entangled_layer_is_named(home, layer):
    run = planted.decompose(home, layer)
    diagnosis = diagnose(run)
    assert run.verdict().status == "fail"
    named = [finding for finding in findings(run, diagnosis) if finding.section == "layer"]
    assert named[0].title.startswith(f"Restoring {layer} undoes")
    assert [t.name for t in diagnosis.of_kind("layer") if diagnosis.gain(t).clear] == [layer]
    tangle, at = diagnosis.entanglement, planted.LAYERS.index(layer)
    assert tangle.selectivity.argmin() == tangle.needed.argmax() == at


def test_restoring_makes_a_run_that_bears_the_trial_out(entangled):
    run, diagnosis = entangled
    best = diagnosis.best_layer
    again = restore_layer(run, best.name)
    inside = np.repeat(planted.LAYERS, planted.CLASSES * planted.UNITS) == "second"
    assert again.masks[:, inside].all()
    assert again.masks[:, ~inside].mean(1).max() <= 1 - run.plan.eta
    assert (again.sizes.max(), again.overlap) == pytest.approx((best.size, best.overlap))
    assert again.verdict().interval[0] <= best.disagreement <= again.verdict().bound
    assert again.verdict().disagreement < run.verdict().disagreement
    assert cause(again, None).step.argument == again.plan.parent == run.id


def test_the_model_is_blamed_only_after_a_full_length_run(entangled):
    run, diagnosis = entangled
    first = cause(run, diagnosis)
    assert first.blame != "model" and (first.step.action, first.step.argument) == (
        "follow",
        "longer",
    )
    assert follow(run, "longer").verdict().status == "fail"
    assert (cause(run, diagnosis).blame, cause(run, diagnosis).step.action) == ("model", "aware")
    assert cause(run, None).step.action == "measure"


def test_a_bad_method_on_a_separable_model_is_blamed_on_the_method(home, disjoint):
    run = planted.decompose(home, method="random", seed=1)
    why = cause(run, diagnose(run))
    assert (why.blame, why.step.argument) == ("method", "lbmask")
    passing = follow(run, "lbmask")
    assert passing.verdict().status == "pass"
    assert cause(run, None).step.argument == passing.id


def test_few_samples_and_moved_limits_are_not_blamed_on_the_model(disjoint):
    run, diagnosis = disjoint
    assert cause(run.under(run.contract.changed(epsilon=0.03)), diagnosis).blame == "samples"
    stricter = cause(run.under(run.contract.changed(eta=0.9)), diagnosis)
    assert (stricter.blame, stricter.step.action) == ("settings", "refine")
