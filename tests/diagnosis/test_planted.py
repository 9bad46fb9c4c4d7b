"""The diagnosis has to find what was built into a network."""

import numpy as np
import pytest

import saved_engine
from saved_engine.diagnosis.entanglement import by_layer, shared_units
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.full_runs import restore_layer
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.measure import diagnose
from saved_engine.diagnosis.remedies import remedies
from tests.diagnosis import planted

CAUSES = {
    "nothing": {},
    "samples": {"rows": 400},
    "learning": {"method": "random"},
    "frozen_weights": {"built": planted.redundant, "eta": 0.7, "gamma": 1},
    "overlap": {"built": planted.sharing, "eta": 0.8, "gamma": 0.05},
    "size": {"entangled": "second"},
}


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("cause", CAUSES)
def test_each_planted_cause_is_named_and_each_promise_is_kept(home, printed, cause, seed):
    run = planted.decompose(home, seed=seed, **CAUSES[cause])
    result = saved_engine.diagnose(run)
    assert result["limited_by"] == cause
    if cause != "nothing":
        assert max(result["shares"], key=result["shares"].get) == cause
        assert sum(result["shares"].values()) == pytest.approx(1)
        assert sum(part["value"] for part in result["parts"].values()) == pytest.approx(
            run.verdict().bound, abs=0.01
        )
    assert len(result["passes_at"]) == (1 if cause == "samples" else 2)
    for promise in result["passes_at"]:
        kept = printed(promise["command"])
        assert (kept["status"], kept["disagreement"]) == ("pass", promise["disagreement"])
    if cause == "overlap":
        assert result["passes_at"][0]["eta"] == run.contract.eta
    if cause == "frozen_weights":
        assert not [one for one in result["remedies"] if one["label"].startswith("Settle")]
        cured = printed(result["next_step"]["command"])
        assert (cured["status"], cured["weights"]) == ("pass", "refitted")
        assert cured["contract"] == run.contract.thresholds()


def test_the_smallest_size_is_near_the_one_that_was_built_in(disjoint, entangled):
    assert disjoint[1].smallest_size.contract.eta == 0.75
    # An exact copy needs a third for the layer and a sixth of its own. ε leaves room either way.
    contract = entangled[1].smallest_size.contract
    assert (1 - contract.eta, contract.gamma) == pytest.approx((0.5, 0.5), abs=0.2)


def test_lbmask_recovers_disjoint_blocks(disjoint):
    run, diagnosis = disjoint
    assert (run.masks == planted.BLOCKS).all()
    assert (run.overlap, run.verdict().status) == (0, "pass")
    assert [finding.title for finding in findings(diagnosis)] == ["Nothing: the contract is met"]


def test_attribution_follows_the_blocks(disjoint):
    run, survey = disjoint[0], disjoint[1].survey
    assert ((survey.attribution > 0) == planted.BLOCKS).all()
    assert (
        max(by_layer(survey.activity, survey.attribution, run.layout)["needed"])
        <= 1 / planted.CLASSES
    )
    assert len(shared_units(run.masks, survey.attribution, (0, 1), 5)) == 0


@pytest.mark.parametrize("layer", planted.LAYERS)
def test_the_one_entangled_layer_is_named(home, layer):
    run = planted.decompose(home, layer, eta=0.6)  # with room for the other layers' own blocks
    diagnosis = diagnose(run)
    (named,) = (finding for finding in findings(diagnosis) if finding.section == "layer")
    assert named.title.startswith(f"The layer '{layer}' causes")
    assert diagnosis.blame.layer_shares()[:, 0].argmax() == planted.LAYERS.index(layer)


def test_restoring_the_layer_makes_a_better_run(entangled):
    run = entangled[0]
    again = restore_layer(run, "second")
    inside = np.repeat(planted.LAYERS, planted.CLASSES * planted.UNITS) == "second"
    assert again.masks[:, inside].all()
    before, after = (
        run.layout.parameters(masks | inside).max() for masks in (run.masks, again.masks)
    )
    assert after == pytest.approx(before, rel=0.02)  # the other layers neither pay nor gain
    assert again.verdict().disagreement < run.verdict().disagreement
    assert remedies(Diagnosis.read(again))[0].argument == again.plan.parent == run.id


def test_a_model_with_too_little_to_spare_is_sent_to_aware_training_and_not_for_data(entangled):
    actions = [remedy.action for remedy in remedies(entangled[1])]
    assert actions == ["open", "aware", "open"]  # refitting, training, and the nearest contract


def test_no_more_data_is_asked_for_than_anyone_has(entangled):
    run = entangled[0]
    near = run.under(run.contract.changed(epsilon=run.verdict().disagreement + 0.002))
    assert "data" not in [remedy.action for remedy in remedies(Diagnosis.read(near))]


def test_masks_for_other_limits_are_refined_first(disjoint):
    run = disjoint[0]
    assert remedies(Diagnosis.read(run.under(run.contract.changed(eta=0.9))))[0].action == "refine"
