"""What is drawn is what the networks compute."""

import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image

from saved_engine.contract import margins
from saved_engine.figures.plane import outlines
from saved_engine.figures.theme import class_colours
from saved_engine.lesson import network_figures, plane_figures
from saved_engine.lesson.learning import network_of
from saved_engine.lesson.prepared import TICKS, over_plane
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.models.network import Batch
from saved_engine.pipeline.scoring import scores_of

CELL = TICKS[1] - TICKS[0]


def test_the_numpy_networks_match_the_engines_cut_ones(lesson):
    network, points = network_of(lesson), lesson.points[:200]
    batch, rng = Batch(torch.tensor(points)), np.random.default_rng(0)
    np.testing.assert_allclose(lesson.reference(points), network(batch), atol=1e-3)
    first_layer = range(lesson.reference.widths[0])
    for off in ([], first_layer, *rng.integers(lesson.layout.units, size=(4, 10))):
        split = lesson.learned.without(off)
        found = Decomposition(split.masks, Heads(split.head_weight, split.head_bias))
        components = found.components(network)
        np.testing.assert_allclose(split(points), scores_of(components, batch), atol=1e-3)
        counts = [sum(c.weights[n].numel() for n in network.unit_tensors()) for c in components]
        assert split.size == pytest.approx(max(counts) / network.layout.total)


def test_switching_a_neuron_off_changes_only_the_classes_that_keep_it(lesson):
    split, points = lesson.learned, lesson.points[:2000]
    before, moved = split(points), []
    for neuron in range(lesson.layout.units):
        moved.append(np.abs(split.without([neuron])(points) - before).max(0) > 1e-3)
    assert not (np.array(moved).T & ~split.masks).any()
    assert np.sum(moved) > split.masks.sum() / 2


def drawn(classifier):
    return outlines(TICKS, over_plane(classifier))


def test_a_straight_boundary_is_drawn_exactly():
    line = drawn(lambda p: np.column_stack([p @ [0.6, -1.0], np.full(len(p), 0.35)]))
    assert np.nanmax(np.abs(line @ [0.6, -1.0] - 0.35)) < 1e-5
    length = np.nansum(np.linalg.norm(np.diff(line, axis=0), axis=1))
    assert length == pytest.approx(2 * 6 * np.hypot(1, 0.6), rel=1e-4)  # once for each class


def test_three_classes_meet_without_a_gap():
    directions = np.exp(2j * np.pi * (np.arange(3) / 3 + 0.03))
    line = drawn(lambda p: (p - 0.1) @ [directions.real, directions.imag])
    gaps = np.flatnonzero(np.isnan(line[:, 0]))
    assert len(gaps) == 3
    for outline in np.split(line, gaps + 1)[:-1]:
        assert (np.abs(outline[[0, -2]]).max(1) == 3).all()  # it ends only at the frame
        assert np.nanmin(np.linalg.norm(outline - 0.1, axis=1)) < CELL


def test_the_references_line_has_no_margin(lesson):
    assert np.nanmedian(margins(lesson.reference(drawn(lesson.reference)))) < 1e-3


def test_the_shading_lies_where_the_answers_differ(lesson):
    twin = lesson.network(1)
    (image,) = plane_figures.overlaid(lesson, twin, ("one", "two")).layout.images
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(image.source.split(",")[1]))))
    points = np.stack(np.meshgrid(TICKS, TICKS[::-1]), -1).reshape(
        -1, 2
    )  # an image starts at the top
    differs = twin(points).argmax(1) != lesson.reference(points).argmax(1)
    assert differs.any()
    np.testing.assert_array_equal(pixels.ravel() == lesson.toy.classes, differs)


def test_the_neurons_drawn_are_the_masks_applied(lesson):
    off = np.flatnonzero(lesson.learned.masks[0])[:2]
    figure = network_figures.neurons(lesson.learned, lesson.toy.names, off)
    targets = figure.data[-1]
    for mask, colour in zip(lesson.learned.without(off).masks, class_colours(3), strict=True):
        (wedges,) = figure.select_traces({"fillcolor": colour})
        tips = np.roll(np.isnan(wedges.x), 1)  # a wedge starts at its neuron's centre
        centres = (wedges.x + 1j * wedges.y)[tips]
        np.testing.assert_allclose(centres, (targets.x + 1j * targets.y)[mask], atol=1e-5)
