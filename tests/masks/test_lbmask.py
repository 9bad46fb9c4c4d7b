import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from saved_engine import InputError
from saved_engine.masks.heads import Heads, refit_heads
from saved_engine.masks.lbmask import OVERLAP_MARGIN, Learner
from saved_engine.masks.learning import learn
from saved_engine.masks.overlap import jaccard, shared_costs
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.starts import cold_start
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import silent


@pytest.fixture
def pool(blob_run):
    return LoadedSubject.open(blob_run.store, blob_run.plan.subject, "cpu").pool(
        blob_run.plan, silent
    )


def learner_for(pool, size=0.4, gamma=0.5):
    start = cold_start(pool, 32, Recipe(), np.random.default_rng(0))
    return Learner(pool.inputs, start, size, gamma, Recipe())


def test_a_draw_holds_the_references_logits_for_its_top_two_classes_and_another(pool):
    draws = list(pool.draws(40, 32, np.random.default_rng(0)))
    for draw in draws:
        logits = pool.network(draw.batch)
        torch.testing.assert_close(logits.gather(1, draw.classes), draw.targets)
        assert torch.equal(draw.classes[:, :2], logits.topk(2).indices)
        assert (draw.classes[:, 2:] != draw.classes[:, :2]).all()
    generated = torch.cat([draw.entries for draw in draws]) >= pool.natural
    assert generated.float().mean() == pytest.approx(1 / 3, abs=0.05)


def test_the_fast_path_scores_as_the_cut_components_do(pool):
    learner = learner_for(pool, gamma=1)
    draw, masks = next(pool.draws(1, 32, np.random.default_rng(0))), learner.masks()
    cut = [learner.state().heads.on(pool.network, k).cut(mask) for k, mask in enumerate(masks)]
    plain = torch.cat([component(draw.batch) for component in cut], 1).gather(1, draw.classes)
    torch.testing.assert_close(learner.outputs(draw, learner.gates()), plain)


def test_learning_lowers_the_loss_and_the_overlap_term_does_the_separating(pool):
    curves = {
        gamma: learn(
            learner_for(pool, 0.2, gamma),
            pool,
            steps=150,
            batch=32,
            rng=np.random.default_rng(0),
            progress=silent,
        )
        for gamma in (0.25, 1)
    }
    assert curves[1][-1]["loss"] < curves[1][0]["loss"] / 3
    assert curves[0.25][-1]["overlap"] < 0.28 < 0.33 < curves[1][-1]["overlap"]


def test_a_nan_stops_learning_with_a_reason(pool):
    learner = learner_for(pool)
    learner.weight.data[0, 0] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        learn(learner, pool, steps=10, batch=32, rng=np.random.default_rng(0), progress=silent)


def test_refitting_recovers_a_spoiled_head(pool):
    true, whole = Heads.of(pool.network), np.ones((4, pool.network.layout.units), bool)
    spoiled = Heads(true.weight / 2, true.bias + 3)
    fitted = refit_heads(
        pool, [pool.network] * 4, whole, spoiled, np.random.default_rng(0), silent, 2_000
    )
    features = pool.features(pool.network, np.arange(200))
    np.testing.assert_allclose(
        features @ fitted.weight.T + fitted.bias, pool.logits[:200], atol=0.05
    )


def test_a_pairs_multiplier_grows_by_its_excess_overlap_and_never_falls_below_zero(pool):
    learner = learner_for(pool)
    masks = learner.gates().detach().numpy() > 0.5
    overlaps = jaccard(shared_costs(masks, pool.network.layout).sum(0))
    learner.gamma = float(np.median(overlaps[np.triu_indices(4, 1)]))
    for _ in range(3):
        learner.overlap_penalty(learner.gates())
    excess = np.triu(overlaps - learner.gamma + OVERLAP_MARGIN, 1).clip(min=0)
    assert 0 < np.count_nonzero(excess) < 6
    np.testing.assert_allclose(learner.multipliers, 3 * Recipe.multiplier_rate * excess, atol=1e-5)


def test_a_cold_start_ranks_the_last_layer_by_what_each_unit_adds_to_the_logit(pool):
    start = cold_start(pool, 32, Recipe(noise=0, probe_steps=40), np.random.default_rng(0))
    last = pool.network.layout.spans[-1]
    for index, weights in enumerate(start.heads.weight):
        luck = np.random.default_rng(1).exponential(size=len(pool.chances))
        entries = pool.entries_for(index, 200, luck)
        added = ((pool.features(pool.network, entries) * weights) ** 2).mean(0)
        assert spearmanr(start.scores[index, last], added).statistic > 0.9


@pytest.mark.parametrize(("pace", "steady"), [(1.0, False), (0.9, True)])
def test_a_small_gradient_moves_a_score_less_only_while_scores_are_steady(pool, pace, steady):
    start = cold_start(pool, 32, Recipe(), np.random.default_rng(0))
    learner = Learner(pool.inputs, start, 0.4, 0.5, Recipe(floor_below_pace=1))
    for _ in range(5):
        before = learner.scores.detach().clone()
        learner.scores.grad = torch.ones_like(before)
        learner.scores.grad[:, 0] = 0.01
        learner.update(pace)
    moved = (before - learner.scores.detach())[0]
    assert float(moved[0] / moved[1]) == pytest.approx(0.01 if steady else 1, rel=0.2)
