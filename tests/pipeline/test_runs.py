"""The path from a model and data to a stored run."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

import saved_engine
from saved_engine import Contract, InputError, Store
from saved_engine.data import Dataset, concat
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.recipe import HIGHEST_WARM_RATE
from saved_engine.pipeline import scoring
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.repeat import repeat
from saved_engine.pipeline.search import candidates
from saved_engine.runs.catalogue import siblings
from saved_engine.runs.searches import find_search
from tests import tiny
from tests.tiny import delete


class Stages(list):
    def __call__(self, stage, done, total, **metrics):
        self.append((stage, metrics))


def test_evidence_is_what_the_masked_reference_gives_on_every_held_out_row(blob_run, blob_model):
    data, evidence, arrays = tiny.blobs(), blob_run.evidence, blob_run.arrays
    assert sorted(evidence.rows) == np.flatnonzero(data.rows["key"] % 100 >= 60).tolist()
    assert not np.isin(data.rows["key"].to_numpy()[evidence.rows], blob_model.trained_on).any()
    assert [blob_run.classes[at] for at in evidence.labels] == data.rows["label"][
        evidence.rows
    ].tolist()

    network = blob_model.network
    w1, b1, w2, b2, w, b = (
        network.tensors[f"{layer}/{part}"].numpy()
        for layer in ("linear", "linear_1", "head")
        for part in ("weight", "bias")
    )
    first = np.maximum(
        (data.items[evidence.rows] - network.config["mean"]) / network.config["std"] @ w1.T + b1, 0
    )
    np.testing.assert_allclose(
        np.maximum(first @ w2.T + b2, 0) @ w.T + b, evidence.logits, atol=1e-4
    )
    for k, mask in enumerate(blob_run.masks):
        second = np.maximum(first * mask[:64] @ w2.T + b2, 0) * mask[64:]
        scores = second @ arrays["head_weight"][k] + arrays["head_bias"][k]
        np.testing.assert_allclose(scores, evidence.scores[:, k], atol=1e-4)
        kept = mask[:64].sum(), mask[64:].sum()
        assert blob_run.sizes[k] == (kept[0] * 7 + kept[1] * (kept[0] + 1)) / (64 * 7 + 64 * 65)


def test_the_stress_set_has_one_point_a_held_out_source_below_tau(blob_run):
    stress = blob_run.stress
    assert len(set(stress.rows)) == len(stress) > 20
    assert set(stress.rows) <= set(blob_run.evidence.rows)
    assert stress.margins.max() <= blob_run.verdict().margin_threshold + 1e-3
    assert blob_run.verdict(judged_on="stress").disagreeing == stress.differs.sum()


def test_the_same_seed_gives_the_same_run_and_another_seed_another(blob_run, blob_model, tmp_path):
    def again(seed):
        return saved_engine.decompose(
            blob_model,
            tiny.blobs(),
            store=Store(tmp_path / "other"),
            seed=seed,
            device="cpu",
            **tiny.QUICK,
        )

    assert tiny.files(again(0)) == tiny.files(blob_run)
    assert (again(1).masks != blob_run.masks).any()
    assert sorted(again(1).evidence.rows) == sorted(blob_run.evidence.rows)
    assert repeat(blob_run, device="cpu")["same_units"] == 1


def test_components_cut_on_demand_give_the_same_run(blob_run, monkeypatch):
    monkeypatch.setattr("saved_engine.masks.decomposition.RESIDENT_BYTES", 0)
    assert not isinstance(LoadedRun.of(blob_run).components, list)
    result = repeat(blob_run, device="cpu")
    assert result["repeated"] == result["stored"]


def test_changing_held_out_inputs_changes_no_mask_head_or_threshold(store, blob_model):
    runs = [
        saved_engine.decompose(
            blob_model,
            tiny.blobs(),
            held_out=tiny.blobs(rows, seed=rows),
            device="cpu",
            **tiny.QUICK,
        )
        for rows in (200, 350)
    ]
    runs += [saved_engine.refine(run, epsilon=0, eta=0.6, search=True) for run in runs]
    assert find_search(runs[2]).attempts == find_search(runs[3]).attempts
    assert [len(run.evidence) for run in runs] == [200, 350, 200, 350]
    for first, second in (runs[:2], runs[2:]):
        assert all(np.array_equal(first.arrays[name], second.arrays[name]) for name in first.arrays)


def test_a_stored_run_is_not_computed_again_even_for_another_epsilon(blob_run, blob_model):
    stages = Stages()
    run = saved_engine.decompose(
        blob_model, tiny.blobs(), Contract(epsilon=0.3), progress=stages, **tiny.QUICK
    )
    assert (run.id, run.contract.epsilon, stages) == (blob_run.id, 0.3, [])


def test_a_refinement_reuses_the_stages_and_stops_at_its_verdict(blob_run):
    stages = Stages()
    run = saved_engine.refine(blob_run, eta=0.7, progress=stages)
    assert not [stage for stage, _ in stages if "Reference" in stage or "boundary inputs" in stage]
    assert stages[-1][0] == "Scoring the boundary set"
    verdict = run.verdict()
    assert 0.27 < verdict.size <= 0.3
    assert (run.masks & blob_run.masks).sum() / run.masks.sum() > 0.8  # it started from them
    assert (run.summary()["exploratory"], blob_run.summary()["exploratory"]) == (True, False)


def test_a_slider_position_gives_one_answer_whatever_came_before(blob_run):
    direct = saved_engine.refine(blob_run, eta=0.6)
    detour = saved_engine.refine(saved_engine.refine(blob_run, eta=0.8), eta=0.6)
    assert direct.id == detour.id
    assert saved_engine.refine(detour, eta=0.5).id == blob_run.id


@pytest.mark.parametrize(("gamma", "eta"), [(0, 0.5), (0.1, 0), (1, 0), (0.5, 0.999)])
def test_extreme_limits_are_met(blob_run, gamma, eta):
    statuses = saved_engine.refine(blob_run, gamma=gamma, eta=eta).verdict().statuses
    assert statuses["overlap"] == statuses["size"] == "pass"


def test_a_search_scores_only_its_winner_on_held_out(blob_run):
    run = saved_engine.refine(blob_run, epsilon=0.01, eta=0.9, search=True)
    attempts = find_search(run).attempts
    assert len(attempts) == 3
    assert run.id == candidates(blob_run.plan, run.contract)[min(attempts, key=attempts.get)].id
    assert run.summary()["runs_scored_on_held_out"] == 2


def test_deleting_takes_refinements_along_and_does_not_reset_the_count(blob_run):
    child = saved_engine.refine(blob_run, eta=0.6)
    delete(child)
    assert (len(siblings(blob_run)), blob_run.summary()["runs_scored_on_held_out"]) == (1, 2)
    saved_engine.refine(blob_run, eta=0.7)
    delete(blob_run)
    assert not list((blob_run.store.home / "runs").iterdir())


def test_confirming_uses_fresh_rows_only(blob_run):
    result = saved_engine.check(blob_run, data=concat(tiny.blobs(), tiny.blobs(500, seed=5)))
    assert (result["fresh_rows"], result["seen_rows"], result["samples"]) == (500, 900, 100)
    with pytest.raises(InputError, match="Every row"):
        saved_engine.check(blob_run, data=tiny.blobs())


def test_the_surgery_check_catches_a_wrong_cut(blob_run):
    live = LoadedRun.of(blob_run)
    batch = LoadedSubject.open(blob_run.store, blob_run.plan.subject, "cpu").inputs.batch(
        np.arange(8)
    )
    wrong = Decomposition(np.roll(blob_run.masks, 1, axis=1), live.decomposition.heads)
    with pytest.raises(InputError, match="changed its output"):
        scoring.surgery_error(wrong, live.components, live.model.network, batch)


def test_the_surgery_check_tells_rounding_from_a_wrong_cut(blob_run):
    live = LoadedRun.of(blob_run, "cpu")
    batch = LoadedSubject.open(blob_run.store, blob_run.plan.subject, "cpu").inputs.batch(
        np.arange(64)
    )
    huge, parts = batch.moved(batch.points * 1e4), (live.components, live.model.network)
    assert scoring.surgery_error(live.decomposition, *parts, huge) > scoring.SURGERY_TOLERANCE
    heads = replace(live.decomposition.heads, bias=live.decomposition.heads.bias + 1e-3)
    with pytest.raises(InputError, match="changed its output"):
        scoring.surgery_error(replace(live.decomposition, heads=heads), *parts, huge)


def test_detector_thresholds_have_the_best_f1():
    rng = np.random.default_rng(0)
    predicted = rng.integers(3, size=60)
    scores = np.eye(3)[predicted] + rng.normal(0, 0.6, (60, 3))
    for k, threshold in enumerate(scoring.detector_thresholds(scores, predicted)):
        best = max(f1_score(predicted == k, scores[:, k] >= cut) for cut in scores[:, k])
        assert f1_score(predicted == k, scores[:, k] > threshold) == pytest.approx(best)


def test_a_model_that_overflows_on_the_data_is_refused(store):
    module = tiny.shaken(lambda: torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.Linear(8, 4)))
    module[0].weight.data *= 1e30
    data = tiny.blobs()
    data.items[:] *= 1e10
    with pytest.raises(InputError, match="NaN or infinity"):
        saved_engine.decompose(module, data, labels="in-order", **tiny.QUICK)
    assert not (store.home / "runs").exists() or not list((store.home / "runs").iterdir())


def test_a_run_is_judged_and_drawn_without_the_heavy_libraries(blob_run):
    code = f"""if True:
        import sys, saved_engine, saved_engine.cli
        saved_engine.cli.main(["check", "{blob_run.id}"])
        assert len(saved_engine.open_run("{blob_run.id}").figures()) > 10
        assert not {{"torch", "transformers", "umap", "streamlit"}} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_stress_scores_are_those_of_the_generated_points(blob_run):
    study = LoadedSubject.open(blob_run.store, blob_run.plan.subject, "cpu")
    points, live = study.stress_points(blob_run.plan), LoadedRun.of(blob_run)
    moved = tiny.blobs().items[points.sources] + points.weights[:, None] * points.directions
    again = live.score(Dataset.from_arrays(moved))
    np.testing.assert_allclose(blob_run.stress.logits, again.logits, atol=1e-3)
    np.testing.assert_allclose(blob_run.stress.scores, again.scores, atol=1e-3)


def test_with_no_units_the_control_always_answers_one_class(blob_run):
    controls, samples = blob_run.summary()["controls"], blob_run.verdict().samples
    constant = [(blob_run.evidence.reference[:samples] != k).mean() for k in range(4)]
    assert controls["no_units"]["disagreement"] in constant
    assert controls["random"]["disagreement"] < min(constant)


def test_a_refinement_goes_on_from_its_parents_scores(blob_run):
    moved = saved_engine.refine(blob_run, steps=1).arrays["scores"] - blob_run.arrays["scores"]
    assert 0 < np.abs(moved).max() <= HIGHEST_WARM_RATE + 1e-6  # one step of Adam


def test_a_real_example_from_scratch_is_no_worse_than_it_was(store):
    """Nothing is cached for these settings. Seeds 0 to 2 give 17% to 21%, and random masks 46%."""
    model, options = "example:fashion-resnet-narrow", {"steps": 150, "points": 256, "seed": 1}
    run = saved_engine.decompose(model, "example:fashion", verdict_only=True, **options)
    assert not store.is_shipped(run.entry) and run.verdict().disagreement < 0.23
