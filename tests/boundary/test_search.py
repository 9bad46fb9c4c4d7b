import numpy as np
import pytest
import torch
from torch import nn

from saved_engine.boundary.ball import Ball
from saved_engine.boundary.points import Points, default_ball, generate
from saved_engine.boundary.search import displace, search
from saved_engine.contract import margins
from saved_engine.data import Dataset, read_data
from saved_engine.explaining.word_edits import word_edits
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.network import Batch
from saved_engine.models.options import ModelOptions
from saved_engine.progress import silent
from tests import tiny


@pytest.fixture
def linear(store):
    """A two-class linear model, the gradient of its gap, and some inputs."""
    module = tiny.shaken(lambda: nn.Sequential(nn.Linear(6, 5), nn.Linear(5, 2)))
    weight = (module[1].weight @ module[0].weight).detach()
    network = load_model(module, tiny.blobs(20), store).network
    return network, weight[0] - weight[1], Batch(torch.tensor(tiny.blobs(20).items))


def to_boundary(network, batch, ball):
    own, zeros = network(batch).argmax(1), torch.zeros(len(batch))
    return search(
        network, batch, own=own, rival=1 - own, target=zeros, tolerance=zeros + 1e-4, ball=ball
    )


@pytest.mark.parametrize(("norm", "order", "dual"), [("linf", torch.inf, 1), ("l2", 2, 2)])
def test_the_distance_on_a_linear_model_is_the_closed_form(linear, norm, order, dual):
    network, slope, batch = linear
    found = to_boundary(network, batch, Ball(50, norm))
    moved = displace(batch, found.direction, found.weight).points - batch.points
    expected = network(batch).diff().abs()[:, 0] / slope.norm(dual)
    assert found.reached.all()
    torch.testing.assert_close(moved.norm(order, 1), expected, rtol=0.01, atol=1e-3)


def test_a_search_fails_exactly_when_the_boundary_is_outside_the_ball(linear):
    network, slope, batch = linear
    distances = network(batch).diff().abs()[:, 0] / slope.norm(1)
    radius = float(distances.sort().values[9:11].mean())
    assert torch.equal(to_boundary(network, batch, Ball(radius)).reached, distances < radius)


def points_for(model, data, tau, norm="linf"):
    inputs, rows = Inputs(model, data), np.arange(len(data))
    ball, rng = default_ball(inputs, rows, norm), np.random.default_rng(0)
    points = generate(
        inputs, rows, inputs.logits(rows), tau=tau, ball=ball, rng=rng, progress=silent, stage=""
    )
    assert len(points) + points.failed == len(data)
    assert len(points) > len(data) / 4
    sources = inputs.batch(points.sources)
    return points, sources, points.displace(sources, np.arange(len(points)))


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_image_points_hold_when_the_original_is_asked_again(store, norm):
    module = tiny.shaken(
        lambda: nn.Sequential(nn.Conv2d(3, 8, 3, 2), nn.Tanh(), nn.Flatten(), nn.Linear(392, 3))
    )
    data = tiny.images(60)
    model = load_model(module, data, store, ModelOptions(mean=[0.5], std=[0.1]))
    points, sources, moved = points_for(model, data, 0.5, norm)
    with torch.no_grad():
        logits, before = (module((batch.points - 0.5) / 0.1).numpy() for batch in (moved, sources))
    np.testing.assert_allclose(logits, points.logits, atol=1e-4)
    assert 0 < margins(logits).min() < 0.1 < 0.4 < margins(logits).max() <= 0.501
    assert 0.2 < (logits.argmax(1) != before.argmax(1)).mean() < 0.8  # both sides
    # The radius and the clipping are in pixels, although the model magnifies them tenfold.
    distances = (
        (moved.points - sources.points).flatten(1).norm(torch.inf if norm == "linf" else 2, 1)
    )
    assert points.ball.radius / 5 < distances.max() <= points.ball.radius * 1.0001
    assert -1e-6 <= moved.points.min() <= moved.points.max() <= 1 + 1e-6


@pytest.fixture
def text_model(store):
    """Its logits are centred, so that a boundary runs through the sentences."""
    module, tokenizer, table = tiny.encoder(), tiny.tokenizer(), tiny.sentences(40)
    logits = module(**tokenizer(table["text"].tolist(), padding=True, return_tensors="pt")).logits
    module.classifier.bias.data -= logits.mean(0)
    return load_model(module, read_data(table), store, ModelOptions(tokenizer=tokenizer))


def test_text_points_leave_padding_and_special_tokens_alone_and_survive_storing(text_model, store):
    points, sources, moved = points_for(text_model, read_data(tiny.sentences(40)), 0.3)
    changed = (moved.points != sources.points).any(-1)
    for row, length in zip(changed, sources.present.sum(1), strict=True):
        assert row.nonzero()[:, 0].tolist() == list(range(1, length - 1))
    again = Points.read(
        store.ensure("stages", "0" * 16, lambda folder: points.write(folder, "subject"))
    )
    assert torch.equal(again.displace(sources, np.arange(len(again))).points, moved.points)


def test_word_edits_are_real_sentences_that_narrow_the_lead(text_model):
    sentence = "the cat and the dog near bread"
    edits = word_edits(text_model, sentence)
    texts = [sentence, *(edit.sentence for edit in edits)]
    logits = Inputs(text_model, Dataset.from_texts(texts)).logits(np.arange(len(texts)))
    own = logits[0].argmax()
    assert edits
    assert (np.diff(logits[:, own] - np.delete(logits, own, 1).max(1)) < 0).all()
    assert all(e.removed in before.split() for e, before in zip(edits, texts, strict=False))
