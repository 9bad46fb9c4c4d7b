from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from saved_engine.figures.theme import ACCENT
from saved_engine.labs.logpool import figures, report, runner
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.gaps import GapScorer
from saved_engine.labs.logpool.models import ModelSource
from saved_engine.labs.logpool.partitions import group_weights
from saved_engine.labs.logpool.runner import run_study
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.study import HELD_OUT, SEARCH
from saved_engine.labs.logpool.summary import summarise
from saved_engine.labs.logpool.texts import Corpus, hold_out_half, visible
from saved_engine.storage.store import Store

SMALL = LogpoolSettings(draws=8, population=6, generations=3, scrambles=1)


@pytest.fixture(scope="module")
def study(folders, corpora, tmp_path_factory):
    return run_study(Store(tmp_path_factory.mktemp("home")), folders["gpt2"], corpora, SMALL, "cpu")


@cache
def fresh_scorer(study, control, corpus, half):
    model = ModelSource(study.record.model).load("cpu", control)
    texts = [study.texts.documents[i].ids for i in study.half(corpus, half)]
    return GapScorer(Splitter(model).split(texts))


def rescore(study, control, labels, corpus, half):
    """Mean gaps from a model and a scorer that had no part in the study."""
    return fresh_scorer(study, control, corpus, half).gaps(group_weights(labels, "unit")).mean(1)


@pytest.mark.parametrize(("control", "name"), [(0, "trained"), (1, "scrambled 1")])
@pytest.mark.parametrize(("source", "target"), [(0, 0), (0, 1), (1, 0)])
def test_held_out_and_transfer_match_a_fresh_rescoring(study, control, name, source, target):
    result = summarise(study)[name][study.record.corpora[source]]
    labels, atoms = np.array(result.labels), np.arange(len(result.labels))
    moved = result.transfer[study.record.corpora[target]]
    assert moved.gaps == pytest.approx(rescore(study, control, labels, target, HELD_OUT), abs=1e-4)
    before = rescore(study, control, atoms, source, SEARCH)
    after = rescore(study, control, atoms, target, HELD_OUT)
    assert moved.atomic_spearman == pytest.approx(spearmanr(before, after).statistic)
    seen = rescore(study, control, labels, source, SEARCH).min()
    assert result.best_by_generation[-1] == pytest.approx(seen, abs=1e-4)


def test_kept_verdicts_compare_the_source_search_half_with_the_target_held_out_half(study):
    scores = -np.ones((2, 2, 4))
    scores[0, SEARCH], scores[1, HELD_OUT] = [1, 1, 1, -1], [1, 1, -1, -1]
    edited = {"trained": study.variants["trained"]._replace(uniform_scores=scores)}
    transfer = summarise(replace(study, variants=edited))["trained"]["words"].transfer
    assert [each.kept_verdict for each in transfer.values()] == [0.25, 0.75]


def test_the_search_never_sees_held_out_text(study, store, corpora, monkeypatch):
    def altered(*arguments):
        return [d._replace(ids=d.ids[::-1]) if d.held_out else d for d in hold_out_half(*arguments)]

    monkeypatch.setattr(runner, "hold_out_half", altered)
    other = run_study(store, study.record.model, corpora, SMALL, "cpu").variants["trained"]
    assert np.array_equal(other.history, study.variants["trained"].history)
    assert not np.allclose(other.matched_scores, study.variants["trained"].matched_scores)


def test_a_repeated_text_is_never_in_both_halves(folders, store):
    corpus = Corpus("twice", ("same text", "other text") * 3)
    documents = run_study(store, folders["gpt2"], [corpus], SMALL).texts.documents
    assert [document.held_out for document in documents] == [False, True]


def test_the_full_models_top_token_is_its_own_prediction(study):
    source, document, position = ModelSource(study.record.model), 6, 3
    ids = torch.tensor([study.texts.documents[document].ids])
    share, token = source.load("cpu")(ids).logits[0, position].softmax(-1).max(0)
    table = report.next_tokens(study, document, position)
    assert table["Full model"][0] == f"{visible(source.token_text(int(token)))}  ({share:.2%})"
    along = figures.gaps_along_text(study, "trained", document, position).data
    assert list(table)[:-1] == [f"{line.name}, gap {line.y[position - 1]:+.2f}" for line in along]


def test_a_cancelled_study_resumes_and_a_finished_one_is_reused(study, store, corpora):
    request, stages = (store, study.record.model, corpora, SMALL, "cpu"), []

    def cancel_at_the_control(stage, *_, **__):
        if stage.startswith("Scrambled"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(*request, cancel_at_the_control)
    for expected in ({"Loading the model", "Scrambled 1 of 1"}, {"Loading the model"}):
        stages.clear()
        again = run_study(*request, lambda stage, *_, **__: stages.append(stage))
        assert {stage.partition(":")[0] for stage in stages} == expected
        assert report.study_json(again) == report.study_json(study)


def test_own_grouping_replaces_the_search(folders, corpora, store):
    settings = replace(SMALL, grouping="*.MLP; *", convention="normalised")
    study = run_study(store, folders["gemma2"], corpora[:1], settings)
    result = summarise(study)["scrambled 1"]["words"]
    assert (result.groups[0].members, result.best_by_generation) == (["L0.MLP", "L1.MLP"], [])
    assert "Your grouping is" in report.study_text(study)


def test_maps_put_each_component_in_its_cell(study):
    names, result = study.texts.components, summarise(study)["trained"]["sums"]
    heatmap = figures.atomic_map(names, result.atomic, [result.atomic]).data[0]
    at = names.index("L1.H2")
    assert (heatmap.y[at], heatmap.x[at], heatmap.zmin) == ("1", "2", -heatmap.zmax)
    assert heatmap.hovertext[at].startswith(f"L1.H2: {result.atomic.gaps[at]:+.3f}")
    assert list(figures.partition_map(names, result.labels).data[0].z) == result.labels


def test_every_random_partition_is_drawn_in_the_colour_of_its_verdict(study):
    result = summarise(study)["trained"]["words"]
    for null, dots in zip(result.nulls.values(), figures.null_scores(result).data, strict=True):
        assert (list(dots.x), sum(dots.marker.color == ACCENT)) == (null.scores, null.feasible)
        count = len(null.scores)
        for end in null.interval:  # Wilson's ends lie 1.96 of their own standard errors away
            error = (end * (1 - end) / count) ** 0.5
            assert abs(null.feasible / count - end) == pytest.approx(1.96 * error, abs=1e-4)


def test_tokens_stay_text_in_charts(study):
    first, *others = study.texts.documents
    marked = first._replace(tokens=("a", "<b>$x$", " a\n", *first.tokens[3:]))
    texts = msgspec.structs.replace(study.texts, documents=(marked, *others))
    figure = figures.gaps_along_text(replace(study, texts=texts), "trained", 0, 1)
    assert figure.layout.xaxis.ticktext[:2] == ("&lt;b&gt;&#36;x&#36;", "·a↵")
