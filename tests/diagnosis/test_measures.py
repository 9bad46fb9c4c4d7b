"""Each measure against a closed form or a slow, plain version."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from saved_engine import api
from saved_engine.analysis import samples
from saved_engine.analysis.differences import Gain
from saved_engine.data import Dataset
from saved_engine.diagnosis import entanglement, flips
from saved_engine.diagnosis.figures import MOST_CLASSES, gallery
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.full_runs import restore_layer
from saved_engine.diagnosis.inquiry import best_search
from saved_engine.diagnosis.measure import Laboratory, diagnose
from saved_engine.diagnosis.results import Experiment
from saved_engine.diagnosis.surveying import cka, layer_outputs, respond
from saved_engine.explaining.blame import unit_gains
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.options import ModelOptions
from saved_engine.progress import silent
from saved_engine.runs.evidence import Evidence
from saved_engine.training import architectures
from tests import tiny
from tests.diagnosis import planted


def test_entanglement_of_hand_sized_units():
    activity = np.array([[1, 1, 1, 0], [0, 1, 0.5, 0], [0, 1, 0, 0]])
    assert entanglement.selectivity(activity) == pytest.approx([1, 0, 0.6, 0])
    assert entanglement.co_activation(activity)[0] == pytest.approx([1, 1.5 / 3, 1 / 3])
    attribution = np.array([[1] * 10, [0] * 9 + [5], [0] * 10, [8, 1, 1] + [0] * 7])
    assert entanglement.needed(attribution) == pytest.approx([0.9, 0.1, 0, 0.2])


def test_cka_is_the_published_formula_and_ignores_rotation_and_scale():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 5)), rng.normal(size=(40, 7))
    assert cka(x, 3 * x @ stats.ortho_group.rvs(5, random_state=0) + 1) == pytest.approx(1)
    assert cka(x[:, :1], y[:, :1]) == pytest.approx(np.corrcoef(x[:, 0], y[:, 0])[0, 1] ** 2)
    assert cka(x, np.ones_like(y)) == 0


@pytest.mark.parametrize(("better", "worse"), [(4, 0), (5, 0), (6, 0), (20, 9), (22, 9), (0, 0)])
def test_a_gain_is_clear_just_when_the_exact_test_says_so(better, worse):
    each = np.arange(300)
    before, after = each < better, (each >= better) & (each < better + worse)
    gain = Gain.paired(before, after)
    assert gain.low <= gain.value == (better - worse) / 300 <= gain.high
    assert gain.clear == (better > 0 and stats.binomtest(better, better + worse).pvalue < 0.05)
    assert Gain.paired(after, before).high == pytest.approx(-gain.low)


@pytest.fixture(scope="module", params=["resnet", "bert"])
def inputs(request, home):
    if request.param == "bert":
        data = Dataset.from_texts(tiny.sentences(6)["text"])
        model = load_model(tiny.encoder(), data, home, ModelOptions(tokenizer=tiny.tokenizer()))
    else:
        data = tiny.images(6)
        module = tiny.shaken(lambda: architectures.resnet(data.native_spec(), 3))
        model = load_model(module, data, home)
    return Inputs(model, data)


def test_a_gain_within_one_group_is_not_clear():
    each, never = np.arange(300), np.zeros(300, bool)
    assert Gain.paired(each < 30, never, each).clear
    assert not Gain.paired(each < 30, never, each // 30).clear


def test_a_gains_interval_covers_the_truth():
    draws = np.random.default_rng(0).choice(3, (400, 300), p=[0.9, 0.07, 0.03])
    gains = [Gain.paired(one == 1, one == 2) for one in draws]
    assert np.mean([gain.low <= 0.04 <= gain.high for gain in gains]) >= 0.95


def test_attribution_is_the_effect_of_turning_a_unit_down(inputs):
    network, batch = inputs.network, inputs.batch(np.arange(6))
    slopes = respond(network, batch, 1)[:, 1]
    for span in network.layout.spans:
        unit = span.start + int(slopes[:, span].abs().sum(0).argmax())
        gates = torch.ones(6, 2, network.layout.units)
        gates[:, :, unit] = torch.tensor([1.01, 0.99])
        logits = network.linear(network.features(batch, gates), "head")[..., 1]
        torch.testing.assert_close(
            slopes[:, unit], logits.diff()[:, 0] / -0.02, atol=5e-3, rtol=0.05
        )


def test_features_drift_from_the_cut_layer_on_and_not_before(inputs):
    network, batch = inputs.network, inputs.batch(np.arange(6))
    members = entanglement.layer_members(network.layout)
    whole = layer_outputs(network, batch, members.any(0))
    for at, units in enumerate(members):
        cut = zip(whole, layer_outputs(network, batch, ~units), strict=True)
        assert [not torch.equal(*pair) for pair in cut] == [n >= at for n in range(len(members))]


def test_flips_are_those_of_the_verdict(entangled):
    for judged_on in ("natural", "stress"):
        run = entangled[0].under(entangled[0].contract.changed(judged_on=judged_on, kappa=0.15))
        evidence, verdict = run.judged, run.verdict()
        answers = zip(evidence.reference.tolist(), evidence.decomposed.tolist(), strict=True)
        counted = Counter(tuple(sorted(pair)) for pair in answers if pair[0] != pair[1])
        pairs, bands = flips.worst_pairs(evidence), flips.margin_bands(evidence)
        assert {pair.classes: pair.flips for pair in pairs} == counted
        shown = samples.chosen(run, pair=pairs[0].classes, flips=True)
        assert len(shown) == counted[pairs[0].classes]
        assert sum(band.flips for band in bands) == verdict.disagreeing > 0
        assert sum(band.samples for band in bands) == verdict.samples


def test_no_trial_touches_a_held_out_input(entangled, monkeypatch):
    run = planted.decompose(entangled[0].store, "second", steps=4, seed=5)
    seen, batch = set(), Inputs._embedded

    def take(self, rows, tokens):
        seen.update(rows.tolist())
        return batch(self, rows, tokens)

    monkeypatch.setattr(Inputs, "_embedded", take)
    for masks in (run.stored, best_search(run, run.contract), run.plan.derived(steps=20)):
        Laboratory(run, None, silent).trial(Experiment("overlap", "Any", masks))
    Laboratory(run, None, silent).blame()
    assert len(seen) > 300 and seen.isdisjoint(run.evidence.rows)


def test_single_weights_are_restored_too(home):
    run = planted.decompose(home, "second", method="wanda", steps=8, rows=900)
    trials = diagnose(run).trials
    assert (trials[0].size, trials[0].overlap) == pytest.approx((run.sizes.max(), run.overlap))
    again = restore_layer(run, "second")
    assert (again.masks[:, run.layout.spans[1]] == 1).all()


def test_many_classes_of_which_some_are_never_predicted(home):

    module = tiny.shaken(lambda: architectures.mlp(6, 30, (12,)))
    data = Dataset.from_arrays(tiny.blobs(600).items, np.arange(600) % 30)
    run = api.decompose(module, data, store=home, steps=4, points=0)
    diagnosis = diagnose(run)
    assert not diagnosis.survey.activity.any(1).all()
    assert not any("nan" in finding.text for finding in findings(diagnosis))
    assert len(gallery(diagnosis)["flips-by-pair"].data[0].z) == MOST_CLASSES


def test_gains_add_up_to_the_change_in_the_gap(inputs):
    network, batch, rng = inputs.network, inputs.batch(np.arange(6)), np.random.default_rng(0)
    found = Decomposition(rng.random((3, network.layout.units)) < 0.7, Heads.of(network))
    classes = np.array([rng.permutation(3)[:2] for _ in range(6)])
    gains = unit_gains(network, found, batch, classes, midpoints=64)
    scores = torch.cat([component(batch) for component in found.components(network)], 1)
    change = (network(batch) - scores).gather(1, torch.tensor(classes))
    torch.testing.assert_close(gains.sum((1, 2)), change[:, 0] - change[:, 1], atol=0.02, rtol=0.02)
    assert not gains[torch.tensor(found.masks[classes])].any()


def test_a_pair_stands_out_only_when_it_flips_more_than_it_competes():
    def evidence(rng, extra):
        logits = rng.normal(size=(2_000, 6))
        logits[:, :2] += 1.5  # classes 0 and 1 compete most
        found = Evidence(np.arange(2_000), np.zeros(2_000), logits, logits.copy())
        special = np.isin(found.reference, (2, 0)) & np.isin(found.runner_up, (2, 0))
        flipped = np.flatnonzero(rng.random(2_000) < 0.1 + extra * special)
        scores = logits.copy()
        scores[flipped, found.runner_up[flipped]] += 99
        return replace(found, scores=scores)

    rng = np.random.default_rng(0)
    alarms = [any(pair.clear for pair in flips.worst_pairs(evidence(rng, 0))) for _ in range(100)]
    assert np.mean(alarms) <= flips.RISK
    worst = flips.worst_pairs(evidence(rng, 0.2))[0]
    assert worst.classes == (0, 2) and worst.clear
