"""What the plane and the class card must satisfy, on every kind of input."""

import numpy as np
import torch

from saved_engine.analysis.plane import PLANE, Plane
from saved_engine.explaining.specimen import Specimen
from saved_engine.pipeline.loaded_run import LoadedRun


def stored_plane(run, row, generated=False):
    run.stored.ensure(PLANE, row, generated)
    return Plane.find(run.stored, row, generated)


def true_plane(run):
    """Through a held-out input, and checked against the networks at its centre and its edge."""
    one = run.nearest[len(run.nearest) // 2 :][:1]
    plane, start = (
        stored_plane(run, int(one.rows[0])),
        Specimen.at(LoadedRun.of(run), one.rows[0], False),
    )
    middle, way = len(plane.axis) // 2, plane.ends[1] - plane.ends[0]
    for drawn, stored in ((plane.logits, one.logits), (plane.scores, one.scores)):
        np.testing.assert_allclose(drawn[middle, middle], stored[0, plane.classes], atol=2e-3)

    def gaps_at(points):
        moved = start.batch.moved(torch.tensor(points[None], dtype=torch.float32))
        return [float(gap(moved)) for gap in start.gaps.values()]

    assert abs(gaps_at(plane.ends[1])[0]) <= 0.02 * abs(gaps_at(plane.ends[0])[0])
    edge = [own[middle, -1, 0] - own[middle, -1, 1] for own in (plane.logits, plane.scores)]
    far = plane.ends[0] + way * plane.axis[-1] / np.linalg.norm(way)
    np.testing.assert_allclose(gaps_at(far), edge, atol=2e-3)
    return plane


def drawn_card(run, index):
    """Its top units are its own, and each has something beside it."""
    card = run.class_card(index)
    figure = card.figures()["top_units"]
    units = list(figure.data[0].customdata)
    assert run.masks[index, units].all() and (np.diff(figure.data[0].x) <= 0).all()
    beside = figure.layout.images if run.kind.is_drawn else figure.layout.annotations
    assert {one.y for one in beside} == set(range(len(units)))
    return card
