from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from saved_engine.labs.logpool import figures, report, summary
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.findings import HELD_OUT, SEARCH
from saved_engine.labs.logpool.gaps import GapScorer
from saved_engine.labs.logpool.map_figures import atomic_map, partition_map
from saved_engine.labs.logpool.models import open_model
from saved_engine.labs.logpool.partitions import group_weights
from saved_engine.labs.logpool.runner import plan_study, run_study
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Corpus
from saved_engine.storage.store import Store

SMALL = LogpoolSettings(draws=8, population=6, generations=3, scrambles=1)


@pytest.fixture(scope="module")
def study(folders, corpora, tmp_path_factory):
    plan = plan_study(folders["gpt2"], corpora, SMALL, "cpu")
    return run_study(Store(tmp_path_factory.mktemp("home")), plan)


def rescore(study, control, labels, corpus, half):
    """Mean gaps from a fresh model and a fresh scorer."""
    model = open_model(study.model).load("cpu", control)
    components = Splitter(model).split([study.documents[i].ids for i in study.half(corpus, half)])
    return GapScorer(components).gaps(group_weights(labels, "unit")).mean(1)


@pytest.mark.parametrize(("control", "subject"), [(0, "trained"), (1, "scrambled 1")])
@pytest.mark.parametrize(("source", "target"), [(0, 0), (0, 1), (1, 0)])
def test_held_out_and_transfer_match_a_fresh_rescoring(study, control, subject, source, target):
    labels, atoms = study.subjects[subject].reference[source], np.arange(len(study.components))
    moved = summary.transfer(study, subject, source, target)
    expected = rescore(study, control, labels, target, HELD_OUT)
    assert moved.reference.gaps == pytest.approx(expected, abs=1e-4)
    before = rescore(study, control, atoms, source, SEARCH)
    after = rescore(study, control, atoms, target, HELD_OUT)
    assert moved.spearman == pytest.approx(spearmanr(before, after).statistic)
    seen = rescore(study, control, labels, source, SEARCH).min()
    assert study.subjects[subject].history[source, -1, 0] == pytest.approx(seen, abs=1e-4)


def test_kept_verdicts_compare_the_source_search_half_with_the_target_held_out_half(study):
    scores = -np.ones((2, 2, 4))
    scores[0, SEARCH], scores[1, HELD_OUT] = [1, 1, 1, -1], [1, 1, -1, -1]
    edited = replace(study, subjects={"trained": replace(study.trained, uniform_scores=scores)})
    kept = [summary.transfer(edited, "trained", 0, target).kept_verdict for target in (0, 1)]
    assert kept == [0.25, 0.75]


def test_the_search_never_sees_held_out_text(study, store, corpora):
    plan = plan_study(study.model, corpora, SMALL, "cpu")
    altered = [replace(d, ids=d.ids[::-1]) if d.held_out else d for d in plan.documents]
    other = run_study(store, replace(plan, documents=tuple(altered)))
    assert np.array_equal(other.trained.history, study.trained.history)
    assert not np.allclose(other.trained.matched_scores, study.trained.matched_scores)


def test_a_repeated_text_is_never_in_both_halves(folders):
    corpus = Corpus("twice", ("same text", "other text") * 3)
    documents = plan_study(folders["gpt2"], [corpus], SMALL).documents
    assert [document.held_out for document in documents] == [False, True]


def test_the_full_models_top_token_is_its_own_prediction(study):
    source, document, position = open_model(study.model), 6, 3
    logits = source.load("cpu")(torch.tensor([study.documents[document].ids])).logits[0, position]
    full, *groups = summary.predictions(study, document, position)
    assert full.tokens[0] == source.token_text(int(logits.argmax()))
    assert full.probabilities[0] == pytest.approx(float(logits.softmax(-1).max()), rel=1e-4)
    along = summary.position_gaps(study, "trained", document)
    assert [group.gap for group in groups] == along[:, position - 1].tolist()


def test_a_cancelled_study_resumes_and_a_finished_one_is_reused(study, store, corpora):
    plan, stages = plan_study(study.model, corpora, SMALL, "cpu"), []

    def cancel_at_the_control(stage, *_, **__):
        if stage.startswith("Scrambled"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(store, plan, cancel_at_the_control)
    for expected in ({"Loading the model", "Scrambled 1 of 1"}, {"Loading the model"}):
        stages.clear()
        again = run_study(store, plan, lambda stage, *_, **__: stages.append(stage))
        assert {stage.partition(":")[0] for stage in stages} == expected
        assert report.study_json(again) == report.study_json(study)


def test_own_grouping_replaces_the_search(folders, corpora, store):
    settings = replace(SMALL, grouping="*.MLP; *", convention="normalised")
    study = run_study(store, plan_study(folders["gemma2"], corpora[:1], settings))
    assert summary.groups(study, "scrambled 1", 0)[0].members == ("L0.MLP", "L1.MLP")
    assert study.trained.history.size == 0
    assert report.headline(study, 0).startswith("Your grouping is")


def test_maps_put_each_component_in_its_cell(study):
    heatmap = atomic_map(study, "trained", 0).data[0]
    gap = summary.atomic_estimate(study, "trained", 0).gaps[study.components.index("L1.H2")]
    cell = heatmap.customdata[heatmap.y.index("1")][heatmap.x.index("2")]
    assert cell.startswith(f"L1.H2: {gap:+.3f}")
    assert heatmap.zmin == -heatmap.zmax
    cells = [z for row in partition_map(study, "trained", 1).data[0].z for z in row]
    assert [z for z in cells if z is not None] == study.trained.reference[1].tolist()


def test_histograms_hold_every_draw_on_its_side_of_zero(study):
    bars = figures.null_histograms(study, "trained", 0).data
    for null, trace in zip(summary.nulls(study, "trained", 0), bars, strict=True):
        assert (trace.y.sum(), trace.y[trace.x > 0].sum()) == (8, null.feasible)


def test_tokens_stay_text_in_charts():
    prediction = summary.Prediction("Full model", ("<b>$x$", " a\n"), np.array([0.6, 0.1]), None)
    shown = figures.top_tokens([prediction]).layout.yaxis.ticktext
    assert shown == ("&lt;b&gt;&#36;x&#36;", "·a↵")
