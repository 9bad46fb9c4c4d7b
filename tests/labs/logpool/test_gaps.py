import math

import numpy as np
import pytest
import torch

from saved_engine.labs.logpool import gaps
from saved_engine.labs.logpool.components import Components
from saved_engine.labs.logpool.gaps import GapScorer, top_tokens
from saved_engine.labs.logpool.partitions import group_weights, uniform

LN2, LN3 = math.log(2), math.log(3)
THREE = [(2, 0, 0), (-1, 1, 0), (1, 0, -1)]
# Member logits, labels, cap, unit gaps, normalised gaps.
TOYS = [
    ([(LN2, 0), (LN2, 0)], [0, 1], None, [2 / 15 * LN2] * 2, [0, 0]),
    ([(LN3, 0), (-LN3, 0)], [0, 1], None, [-LN3 / 4] * 2, [-4 / 5 * LN3] * 2),
    ([(1, 0, -1), (5, 5, 5)], [0, 1], None, [0, 0], [-0.551453, 0]),
    ([(1, 0, -3), (1, -3, 0)], [0, 1], None, [0.284998] * 2, [0.174215] * 2),
    (THREE, [0, 1, 2], None, [-0.163203, -1.021098, 0.095055], [-1.738095, -4.181588, -0.833127]),
    (THREE, [0, 0, 1], None, [0.120243, 0.095055], [0.056520, -0.361343]),
    ([(3, 1, -1), (1, -1, 0)], [0, 1], 2.0, [0.124870, 0.141611], [-0.048323, -0.041211]),
]


def from_logits(logits, cap=None):
    vectors = torch.as_tensor(logits, dtype=torch.float64)
    identity = torch.eye(vectors.shape[-1], dtype=torch.float64)
    return Components(vectors, identity, cap, torch.ones(vectors.shape[1]))


def random_components(cap=None, scale=1.0):
    """More positions than a chunk and more tokens than a tile."""
    generator = torch.Generator().manual_seed(0)
    vectors = scale * 0.2 * torch.randn(70, 9, 24, generator=generator)
    return Components(vectors, torch.randn(2100, 24, generator=generator), cap, torch.ones(9))


def plain_distributions(components, weights):
    parts = components.vectors.double() @ components.unembedding.double().T
    if components.cap:
        total = parts.sum(1, keepdim=True)
        parts = parts * components.cap * torch.tanh(total / components.cap) / total
    return parts.sum(1, keepdim=True).log_softmax(-1), (torch.tensor(weights) @ parts).log_softmax(
        -1
    )


def plain_gaps(components, weights):
    """H(Q) − H(P) − KL(P‖Q) in float64, with every logit held at once."""
    log_p, log_q = plain_distributions(components, weights)
    entropy_p, entropy_q = (-(each.exp() * each).sum(-1) for each in (log_p, log_q))
    return (entropy_q - entropy_p - (log_p.exp() * (log_p - log_q)).sum(-1)).T.numpy()


@pytest.mark.parametrize(("members", "labels", "cap", "unit", "normalised"), TOYS)
def test_toy_reference_table(members, labels, cap, unit, normalised):
    scorer = GapScorer(from_logits([members], cap))
    for convention, expected in (("unit", unit), ("normalised", normalised)):
        found = scorer.gaps(group_weights(np.array(labels), convention))
        assert found[:, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("draws", [1, 8])
@pytest.mark.parametrize(("cap", "scale"), [(None, 1), (None, 40), (3.0, 1)])
@pytest.mark.parametrize("convention", ["unit", "normalised"])
def test_batched_gaps_match_the_entropy_form(convention, cap, scale, draws):
    components = random_components(cap, scale)
    weights = group_weights(uniform(np.random.default_rng(1), 9, 3, draws), convention)
    expected = plain_gaps(components, weights)
    assert GapScorer(components).gaps(weights) == pytest.approx(expected, abs=1e-4 * scale)


def test_a_group_is_scored_once_whatever_its_number(monkeypatch):
    batches, original = [], gaps._own_expectations
    monkeypatch.setattr(
        gaps, "_own_expectations", lambda *args: batches.append(len(args[1])) or original(*args)
    )
    scorer, labels = GapScorer(random_components()), np.arange(9) % 3
    first = scorer.gaps(group_weights(np.stack([labels, labels]), "unit"))
    renumbered = scorer.gaps(group_weights(2 - labels, "unit"))
    scorer.gaps(group_weights(labels, "normalised"))
    assert batches == [3, 3]
    assert np.array_equal(renumbered, first[:3][::-1])


def test_with_two_outcomes_normalised_members_cannot_all_gain():
    logits = np.random.default_rng(0).normal(size=(500, 3, 2))
    scorer = GapScorer(from_logits(logits))
    assert scorer.gaps(group_weights(np.arange(3), "normalised")).min(0).max() <= 1e-9
    assert scorer.gaps(group_weights(np.arange(3), "unit")).min(0).max() > 0.01


def test_a_constant_added_to_a_member_changes_nothing():
    rng = np.random.default_rng(0)
    logits, weights = rng.normal(size=(20, 4, 6)), group_weights(np.arange(4), "unit")
    shifted = logits + 30 * rng.normal(size=(20, 4, 1))
    before, after = (GapScorer(from_logits(each)).gaps(weights) for each in (logits, shifted))
    assert after == pytest.approx(before, abs=1e-9)


@pytest.mark.parametrize("cap", [None, 3.0])
def test_top_tokens_are_those_of_each_group_and_of_the_model(cap):
    components, weights = random_components(cap), group_weights(np.arange(9) % 2, "normalised")
    log_p, log_q = plain_distributions(components, weights)
    expected = torch.cat([log_q, log_p], dim=1).exp().topk(3)
    ids, probabilities = top_tokens(components, weights, 3)
    assert probabilities == pytest.approx(expected.values.numpy(), rel=1e-4)
    assert np.array_equal(ids[..., 0], expected.indices[..., 0])
